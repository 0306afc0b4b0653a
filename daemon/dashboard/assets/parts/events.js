import { capitalised } from "../core/format.js";
import { addressOf } from "../core/route.js";
import { html } from "../core/ui.js";
import { Shortened, Time } from "./basics.js";

const MINUTE_MS = 60_000;

/** @param {{feed: Feed, title: string, words?: string[]}} props */
function Words({ feed, title, words }) {
  if (!words?.length) return null;
  return html`<div class="note">${title} ${words.map((word) => html`<a class="word" href=${addressOf(feed.name, "texts", { words: word })}>${word}</a>`)}</div>`;
}

/** @param {{feed: Feed, event: FeedEvent, subjects: Subject[]}} props */
function EventRow({ feed, event, subjects }) {
  const isOpen = subjects.some(({ id }) => id === event.subject);
  const { label, from, to, examples } = event;
  const upToIt = new Date(Date.parse(event.time) + MINUTE_MS).toISOString();
  const texts = (/** @type {import("../core/daemon.js").Parameters} */ filter) => addressOf(feed.name, "texts", filter);
  return html`
    <li>
      <div class="row"><span class="badge">${event.event}</span><${Time} time=${event.time} /></div>
      <div>${capitalised(event.message)}</div>
      <${Words} feed=${feed} title="Rising" words=${event.rose} />
      <${Words} feed=${feed} title="Falling" words=${event.fell} />
      <div class="row links">
        ${isOpen && html`<button class="small" onClick=${() => document.getElementById(`subject-${event.subject}`)?.focus()}>Name it</button>`}
        ${from ? html`<a href=${texts({ label, from, to })}>Read its texts</a>` : ""}
        ${examples?.length ? html`<a href=${texts({ id: examples })}>Read its examples</a>` : ""}
        ${event.event === "drift" && !from && !examples?.length && html`<a href=${texts({ to: upToIt })}>Read the texts that led to it</a>`}
      </div>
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
