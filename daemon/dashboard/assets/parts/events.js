import { capitalised } from "../core/format.js";
import { addressOf } from "../core/route.js";
import { html } from "../core/ui.js";
import { Shortened, Time } from "./basics.js";

const MOST_WORDS = 6;

/** @param {{feed: Feed, event: FeedEvent, subjects: Subject[]}} props */
function EventRow({ feed, event, subjects }) {
  const { label, from, to, examples } = event;
  const upToIt = new Date(Date.parse(event.time) + 1).toISOString();
  const texts = (/** @type {import("../core/daemon.js").Parameters} */ filter) => addressOf(feed.name, "texts", filter);

  /** @param {string} title @param {string[] | undefined} words */
  function drawWords(title, words) {
    const links = (words ?? []).slice(0, MOST_WORDS).map((word) => html`<a class="word" href=${texts({ words: word, to: upToIt })}>${word}</a>`);
    return links.length > 0 && html`<div class="note">${title} ${links}</div>`;
  }

  function drawLink() {
    if (from) return html`<a href=${texts({ label, from, to })}>Read its texts</a>`;
    if (examples?.length) return html`<a href=${texts({ id: examples })}>Read its examples</a>`;
    return event.event === "drift" && html`<a href=${texts({ to: upToIt })}>Read the texts that led to it</a>`;
  }

  const isOpen = subjects.some(({ id }) => id === event.subject);
  const goToSubject = () => document.getElementById(`subject-${event.subject}`)?.focus();
  return html`
    <li>
      <div class="row"><span class="badge">${event.event}</span><${Time} time=${event.time} /></div>
      <div>${capitalised(event.message)}</div>
      ${drawWords("Rising", event.rose)}
      ${drawWords("Falling", event.fell)}
      <div class="row links">${isOpen && html`<button class="small" onClick=${goToSubject}>Name it</button>`}${drawLink()}</div>
    </li>`;
}

/** @param {{feed: Feed, events: FeedEvent[], subjects: Subject[]}} props events are oldest first */
export function EventList({ feed, events, subjects }) {
  if (events.length === 0) return html`<p class="empty">None in this period. Surges, drift, new subjects and rollbacks show here.</p>`;
  return html`
    <${Shortened} rows=${events.toReversed()} most=${4}>
      ${(/** @type {FeedEvent[]} */ shown) => html`
        <ul class="list">${shown.map((event) => html`<${EventRow} feed=${feed} event=${event} subjects=${subjects} />`)}</ul>`}
    <//>`;
}
