// A candidate beside the model that serves.

import { pathOf, request } from "../core/daemon.js";
import { capitalised, count, counted, moment, percent } from "../core/format.js";
import { nameOf } from "../core/labels.js";
import { useGet } from "../core/query.js";
import { addressOf } from "../core/route.js";
import { html, useState } from "../core/ui.js";
import { EstimateFact, Fact, Fold, Loaded, Shortened } from "./basics.js";
import { ResultList } from "./text.js";

/** @typedef {NonNullable<Shadow["pairs"]>} Pairs */

const PROMOTION_MS = 120_000;

/** @param {number} share */
const points = (share) => (100 * share).toLocaleString(undefined, { maximumFractionDigits: 1, signDisplay: "exceptZero" });

/** @param {Shadow} shadow */
function verdictOf({ training, better, gain }) {
  if (training) return "The candidate is still being trained.";
  if (better === "candidate") return "The candidate is better.";
  if (better === "serving") return "The model that serves is better.";
  return gain ? "It is too early to say which is better." : "Without true labels, nothing says which is better.";
}

/** It keeps the texts that it opened with, since newer ones would push them away while they are read. @param {{feed: Feed, texts: Result[]}} props */
function StillTexts({ feed, texts }) {
  const [results] = useState(texts);
  return html`<${ResultList} feed=${feed} results=${results} />`;
}

/** @param {{feed: Feed, action: ReturnType<typeof import("../core/query.js").useAction>}} props */
export function Candidate({ feed, action }) {
  /** @param {Shadow} shadow */
  function promote(shadow) {
    if (!confirm(`${verdictOf(shadow)} Let the candidate serve ${feed.name}?`)) return;
    const body = { force: shadow.better === "serving" }; // The question has just said so.
    action.run(() => request(pathOf(feed.name, "promote"), { body, patience: PROMOTION_MS }));
  }

  /** @param {Pairs} pairs */
  const drawPairs = (pairs) => pairs.map((pair) => html`
    <${Fold} key=${JSON.stringify([pair.serving, pair.candidate])}
      summary=${html`<b>${count(pair.count)}</b> ${nameOf(pair.serving)} <span class="note">would become</span> ${nameOf(pair.candidate)}`}>
      ${() => html`<${StillTexts} feed=${feed} texts=${pair.texts ?? []} />`}
    <//>`);

  /** @param {Shadow} shadow */
  const draw = (shadow) => html`
    <p class="note">Since ${moment(shadow.since)}, with ${shadow.changes?.map((change) => html`<code class="word">${change}</code>`)}</p>
    ${shadow.problem && html`<p class="alarm">${capitalised(shadow.problem)}</p>`}
    <dl class="facts large">
      ${shadow.serving && html`<${EstimateFact} name="Serving" estimate=${shadow.serving} />`}
      ${shadow.candidate && html`<${EstimateFact} name="Candidate" estimate=${shadow.candidate} />`}
      ${shadow.gain && html`
        <${Fact} name="Gain" detail="${points(shadow.gain.low)} to ${points(shadow.gain.high)}">${points(shadow.gain.value)} points<//>`}
      <${Fact} name="They disagree on" detail="${count(shadow.disagreements)} of ${counted(shadow.records, "text")}">
        ${percent(shadow.disagreements / (shadow.records || 1), 1)}
      <//>
    </dl>
    <p class="note">
      ${shadow.gain && `Judged on ${counted(shadow.sampled, "random text")} and ${count(shadow.held_out)} held out, with 95% intervals. `}
      ${shadow.waiting > 0 && `The candidate is ${counted(shadow.waiting, "text")} behind. `}
      ${shadow.skipped > 0 && `It was too slow for ${counted(shadow.skipped, "text")}.`}
    </p>
    <div class="row">
      <button id="promote" class=${shadow.better === "candidate" ? "main" : ""} disabled=${action.isBusy || shadow.training}
        onClick=${() => promote(shadow)}>Promote it</button>
      <b>${verdictOf(shadow)}</b>
      ${!shadow.better && html`<a href=${addressOf(feed.name, "labelling", { sample: 50 })}>Label 50 random texts</a>`}
    </div>
    <${Shortened} rows=${shadow.pairs ?? []}>${drawPairs}<//>`;
  return html`<${Loaded} query=${useGet(pathOf(feed.name, "shadow"))}>${draw}<//>`;
}
