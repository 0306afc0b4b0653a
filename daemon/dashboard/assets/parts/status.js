// A feed's status in words.

import { count, percent, rounded } from "../core/format.js";
import { addressOf } from "../core/route.js";
import { html } from "../core/ui.js";
import { EstimateFact, Fact } from "./basics.js";

const FIRST_MEASURE = 1000; // texts: a window, and one to compare it with

/** @param {{status: FeedStatus}} props */
export function State({ status }) {
  if (status.problems.length > 0) return html`<span class="badge bad">in trouble</span>`;
  return status.frozen ? html`<span class="badge">frozen</span>` : html`<span class="badge good">learning</span>`;
}

/** @param {FeedStatus} status */
function driftOf({ drift, drift_threshold: threshold, learned }) {
  const share = Math.max(0, drift / threshold);
  if (drift === 0 && learned < FIRST_MEASURE) return { word: "Not measured yet", detail: `it takes ${count(FIRST_MEASURE)} texts` };
  if (drift === 0) return { word: "Being measured anew", detail: "as after each drift" };
  if (share > 1) return { word: "Drifted", detail: `${rounded(share)} times the threshold` };
  return { word: share > 0.5 ? "Shifting" : "Steady", detail: `${percent(share)} of the drift threshold` };
}

/** @param {{status: FeedStatus}} props */
export function StatusFacts({ status }) {
  const drift = driftOf(status);
  const measure = html`<a href=${addressOf(status.name, "labelling", { sample: 50 })}>label 50 random texts</a>`;
  return html`
    ${status.accuracy_interval
      ? html`<${EstimateFact} name=${status.accuracy_source === "held_out" ? "Accuracy, held out" : "Accuracy, on a random sample"}
          estimate=${status.accuracy_interval} />`
      : html`<${Fact} name="Accuracy" detail=${measure}>Not measured yet<//>`}
    <${Fact} name="Language" detail=${drift.detail}>${drift.word}<//>
    <${Fact} name="Texts learned">${count(status.learned)}<//>
    <${Fact} name="Labels taught">${count(status.true_labels)}<//>
    <${Fact} name="Messages waiting">${status.backlog === null ? "Unknown" : count(status.backlog)}<//>`;
}
