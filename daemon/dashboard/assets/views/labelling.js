import { session } from "../core/daemon.js";
import { capitalised, count, counted } from "../core/format.js";
import { keysOf } from "../core/labels.js";
import { addressOf, route } from "../core/route.js";
import { html, useEffect, useStore } from "../core/ui.js";
import { outbox } from "../labelling/outbox.js";
import { isForQueue, Question } from "../labelling/question.js";
import { queueOf } from "../labelling/queue.js";
import { TryBox } from "../labelling/try.js";
import { Card } from "../parts/basics.js";
import { bounds, periodInAddress } from "../parts/period.js";

/** @typedef {import("../labelling/queue.js").Queue} Queue */

const CLAIM_MS = 2000;

/** @param {{feed: Feed}} props */
function Tally({ feed }) {
  const { labelled, corrected } = outbox.tally(feed.name);
  const saving = outbox.unsaved.filter((entry) => entry.feed === feed.name && !entry.error).length;
  const parts = [`${count(labelled)} labelled`, corrected && `${count(corrected)} corrected`, saving && `${count(saving)} saving…`];
  return html`<span id="tally" class="note" role="status">${parts.filter(Boolean).join(", ")}</span>`;
}

/** @param {{feed: Feed, queue: Queue, goal: number}} props */
function Goal({ feed, queue, goal }) {
  return html`
    <p id="goal" class="row note">
      <progress class="grow" max=${goal} value=${queue.answered.size} />
      <span>${count(Math.min(goal, queue.answered.size))} of ${counted(goal, "random text")}</span>
      ${queue.answered.size >= goal && session.role === "operator" && html`<a href=${addressOf(feed.name, "quality", periodInAddress())}>See the new figures</a>`}
    </p>`;
}

/** @param {Queue} queue */
function whyEmpty(queue) {
  if (queue.error) return `No texts could be fetched. ${capitalised(queue.error)}`;
  if (!queue.hasClaimed) return "Loading…";
  if (queue.draw.sample) return "Nothing to label now: the random sample has no more texts that are free.";
  return "Nothing to label now. As texts come, the feed picks those that it is least sure of, and some at random.";
}

/** @param {{feed: Feed}} props */
export function Labelling({ feed }) {
  const goal = Math.max(0, Number(route.get("sample")) || 0);
  const { from, to } = bounds();
  const draw = goal > 0 ? { sample: true, from: from || undefined, to: to || undefined } : {};
  const queue = useStore(queueOf(feed.name, String(route.query), draw));
  useStore(outbox);

  useEffect(() => {
    // A tab that is out of sight lets its texts go to others.
    const claim = () => document.hidden || queue.refill();
    /** @param {KeyboardEvent} event */
    function onKey(event) {
      const isTyping = Boolean(/** @type {HTMLInputElement} */ (event.target).value);
      if (event.key === "ArrowLeft" && !event.altKey && !event.metaKey && !isTyping && isForQueue(event)) queue.back();
    }
    const timer = setInterval(claim, CLAIM_MS);
    document.addEventListener("keydown", onKey);
    claim();
    return () => {
      clearInterval(timer);
      document.removeEventListener("keydown", onKey);
    };
  }, [queue]);

  const ask = queue.current;
  /** Focus leaves the button, or else Enter would press it again. @param {() => void} step */
  const moving = (step) => (/** @type {MouseEvent} */ event) => {
    if (event.detail > 0) /** @type {HTMLElement} */ (event.currentTarget).blur();
    step();
  };
  const tools = html`
    <${Tally} feed=${feed} />
    <button id="back" disabled=${queue.place === 0} onClick=${moving(() => queue.back())}>← Back</button>
    <button id="skip" disabled=${!ask} onClick=${moving(() => queue.skip())}>Skip →</button>`;
  return html`
    <div class="columns">
      <${Card} id="queue" title="Label" size="wide" tools=${tools}>
        ${goal > 0 && html`<${Goal} feed=${feed} queue=${queue} goal=${goal} />`}
        ${ask ? html`<${Question} key=${`${queue.place} ${ask.id}`} feed=${feed} queue=${queue} ask=${ask} />` : html`<p class="empty">${whyEmpty(queue)}</p>`}
        <p class="note keys">
          <kbd>Enter</kbd> ${feed.multi_label ? "saves, or ticks a highlighted label" : "takes the highlighted label"},${" "}
          ${keysOf(feed).size > 0 && `a digit ${feed.multi_label ? "ticks" : "takes"} its own, `}letters search, <kbd>↑</kbd> <kbd>↓</kbd> choose,${" "}
          <kbd>→</kbd> skips, <kbd>←</kbd> goes back.
        </p>
      <//>
      <${TryBox} feed=${feed} />
    </div>`;
}
