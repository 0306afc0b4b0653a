// How right a feed is, and on what that was measured.

import { Lines, spanInAddress, SpanPicker } from "../charts/lines.js";
import { pathOf, request } from "../core/daemon.js";
import { count, counted, interval, percent } from "../core/format.js";
import { colourOf, nameOf } from "../core/labels.js";
import { useGet, useLoad } from "../core/query.js";
import { addressOf, NO_LABEL, route } from "../core/route.js";
import { html } from "../core/ui.js";
import { Card, Choice, EstimateFact, Fold, Label, Loaded, Shortened } from "../parts/basics.js";
import { bounds, periodInAddress, PeriodPicker } from "../parts/period.js";
import { Correction, Quote } from "../parts/text.js";

const labelOf = (/** @type {{label: string}} */ { label }) => nameOf(label);
const listOf = (/** @type {string} */ label) => (label ? [label] : []);
const truthOf = (/** @type {TrueLabel} */ { label, also }) => [label ?? also ?? []].flat();

/** @param {Feed} feed @param {string} label */
function linkedLabel(feed, label) {
  const texts = addressOf(feed.name, "texts", { ...periodInAddress(), label: label || NO_LABEL });
  return html`<a class="quiet" href=${texts}><${Label} feed=${feed} label=${label} /></a>`;
}

/** @param {{estimate: Estimate | null, decimals?: number}} props */
function EstimateCell({ estimate, decimals = 0 }) {
  if (!estimate) return html`<td class="number note">–</td>`;
  return html`<td class="number">${percent(estimate.value, decimals)}<div class="note">${interval(estimate, decimals)} of ${count(estimate.count)}</div></td>`;
}

/** @param {{feed: Feed, quality: Quality}} props */
function Accuracy({ feed, quality: { sample, held_out: heldOut, unsampled } }) {
  const more = sample ? "Label 50 more to narrow these figures" : "Label 50 random texts";
  return html`
    <dl class="facts large">
      ${sample && html`<${EstimateFact} name="On the random sample" estimate=${sample.accuracy} />`}
      ${sample?.answered_accuracy && html`<${EstimateFact} name="Where it gave a label" estimate=${sample.answered_accuracy} />`}
      ${sample?.frozen_accuracy && html`<${EstimateFact} name="Had it not adapted" estimate=${sample.frozen_accuracy} />`}
      ${heldOut && html`<${EstimateFact} name="On the held-out file" estimate=${heldOut.accuracy} />`}
      ${heldOut?.frozen_accuracy && html`<${EstimateFact} name="Held out, had it not adapted" estimate=${heldOut.frozen_accuracy} />`}
    </dl>
    ${sample && unsampled >= 0.01 && html`
      <p class="note bad">${percent(unsampled)} of these texts lie in stretches with no labelled sample, which widens every range.</p>`}
    <div class="row">
      <a id="label-more" class="button main" href=${addressOf(feed.name, "labelling", { sample: 50, ...periodInAddress() })}>${more}</a>
      <span class="note grow">
        ${sample ? "Ranges are 95% intervals. " : "No text of this period's random sample has a true label yet. "}
        Only randomly drawn or held-out texts count. Corrections teach the feed, but say nothing of its accuracy.
      </span>
    </div>`;
}

/** @param {{feed: Feed, shares: LabelShare[]}} props */
function Shares({ feed, shares }) {
  if (shares.length === 0) return html`<p class="empty">No texts in this period.</p>`;
  const scale = Math.max(...shares.map((share) => Math.max(share.counted, share.true?.high ?? 0))) || 1;
  const at = (/** @type {number} */ share) => percent(share / scale, 1);
  /** @param {LabelShare[]} rows */
  const draw = (rows) => html`
    <table>
      <thead><tr><th>Label</th><th class="number">Counted</th><th class="number">True share</th></tr></thead>
      <tbody>${rows.map(({ label, counted, true: truth }) => html`
        <tr key=${label}>
          <td>
            ${linkedLabel(feed, label)}
            <div class="range">
              ${truth && html`<i style=${{ left: at(truth.low), width: at(truth.high - truth.low), background: colourOf(feed, label) }}></i>`}
              <b style=${{ left: at(counted) }}></b>
            </div>
          </td>
          <td class="number">${percent(counted, 1)}${truth && (counted < truth.low || counted > truth.high) && html`
            <div class="note bad">too ${counted < truth.low ? "low" : "high"}</div>`}</td>
          <td class="number">${truth ? html`${percent(truth.value, 1)}<div class="note">${interval(truth, 1)}</div>` : "–"}</td>
        </tr>`)}
      </tbody>
    </table>`;
  return html`<${Shortened} rows=${shares.toSorted((a, b) => b.counted - a.counted)} most=${8} nameOf=${labelOf}>${draw}<//>`;
}

/** The labels that are surest to be weak come first. @param {{feed: Feed, labels: LabelMarks[]}} props */
function ByLabel({ feed, labels }) {
  const bestCase = (/** @type {LabelMarks} */ { precision, recall }) => Math.min(precision?.high ?? 2, recall?.high ?? 2);
  /** @param {LabelMarks[]} rows */
  const draw = (rows) => html`
    <table>
      <thead><tr><th>Label</th><th class="number">Precision</th><th class="number">Recall</th></tr></thead>
      <tbody>${rows.map(({ label, precision, recall }) => html`
        <tr key=${label}><td>${linkedLabel(feed, label)}</td><${EstimateCell} estimate=${precision} /><${EstimateCell} estimate=${recall} /></tr>`)}
      </tbody>
    </table>`;
  return html`<${Shortened} rows=${labels.toSorted((a, b) => bestCase(a) - bestCase(b))} most=${8} nameOf=${labelOf}>${draw}<//>`;
}

/** @param {{feed: Feed, confusions: Confusion[], isHeldOut: boolean}} props */
function Confusions({ feed, confusions, isHeldOut }) {
  if (confusions.length === 0) return html`<p class="empty">It made no mistake on these texts.</p>`;
  /** A correction would teach the feed a held-out text. @param {string} given */
  const drawTexts = (given) => (/** @type {TrueLabel[]} */ texts) => html`
    <ul class="texts">${texts.map((text) => html`
      <li key=${text.text}>
        <${Quote} about=${text} />
        ${!isHeldOut && html`<${Correction} feed=${feed} about=${text} given=${listOf(given)} truth=${truthOf(text)} />`}
      </li>`)}
    </ul>`;
  /** @param {Confusion[]} rows */
  const draw = (rows) => rows.map((confusion) => html`
    <${Fold} key=${JSON.stringify([confusion.truth, confusion.given])}
      summary=${html`<b>${count(confusion.count)}</b> ${nameOf(confusion.truth)} <span class="note">taken for</span> ${nameOf(confusion.given)}`}>
      ${() => html`<${Shortened} rows=${confusion.texts ?? []} most=${5}>${drawTexts(confusion.given)}<//>`}
    <//>`);
  return html`<${Shortened} rows=${confusions} nameOf=${(/** @type {Confusion} */ { truth, given }) => `${truth} ${given}`}>${draw}<//>`;
}

/** @param {{feed: Feed, doubts: Doubt[]}} props */
function Doubts({ feed, doubts }) {
  if (doubts.length === 0) return html`<p class="empty">None does.</p>`;
  /** @param {Doubt[]} rows */
  const draw = (rows) => html`
    <ul class="texts">${rows.map((doubt) => html`
      <li key=${doubt.text}>
        <${Quote} about=${doubt} />
        <${Correction} feed=${feed} about=${doubt} given=${[doubt.likelier]} truth=${truthOf(doubt)}
          likeliest=${[{ label: doubt.likelier, score: doubt.confidence }]}>
          <span class="note">Looks like</span><${Label} feed=${feed} label=${doubt.likelier} /><span class="note">${percent(doubt.confidence)}</span>
        <//>
      </li>`)}
    </ul>`;
  return html`<${Shortened} rows=${doubts} most=${5}>${draw}<//>`;
}

/** @param {{feed: Feed}} props */
function Trend({ feed }) {
  const events = useGet(pathOf(feed.name, "events", { last: 200 }), 15_000).data ?? [];
  /** @type {import("../charts/lines.js").Measure[]} */
  const measures = [
    { name: "accuracy", of: ({ accuracy }) => accuracy && 100 * accuracy },
    { name: "without adapting", of: ({ frozen_accuracy: accuracy }) => accuracy && 100 * accuracy },
  ];
  const draw = (/** @type {Point[]} */ points) => html`
    <${Lines} points=${points} measures=${measures} events=${events} unit="%" top=${100} empty="No random text was labelled in this time." />`;
  return html`
    <${Card} id="trend" title="Accuracy on the random sample, as labels came in" tools=${html`<${SpanPicker} />`}>
      <${Loaded} query=${useGet(pathOf(feed.name, "history", { span: spanInAddress() }), 15_000)}>${draw}<//>
    <//>`;
}

/** @param {{feed: Feed, quality: Quality}} props */
function Details({ feed, quality }) {
  const isHeldOut = Boolean(quality.held_out) && (route.get("on") === "held-out" || !quality.sample);
  const marks = isHeldOut ? quality.held_out : quality.sample;
  const source = marks && `On ${counted(marks.accuracy.count, isHeldOut ? "held-out text" : "random text")}`;
  const choice = quality.sample && quality.held_out && html`
    <${Choice} name="Measured on" value=${route.get("on")} options=${[["", "Random sample"], ["held-out", "Held-out file"]]}
      onChoose=${(/** @type {string} */ on) => route.set({ on })} />`;
  return html`
    <div class="halves">
      <${Card} id="shares" title="Each label's true share"
        note="The model's count of ${counted(quality.records, "text")} (the tick), corrected by the random sample (the bar).">
        <${Shares} feed=${feed} shares=${quality.shares ?? []} />
      <//>
      ${marks && html`
        <${Card} id="by-label" title="Precision and recall" tools=${choice}
          note="${source}, weakest first. Precision is how often a label is right, and recall how much of it is found.">
          <${ByLabel} feed=${feed} labels=${marks.labels ?? []} />
        <//>
        <${Card} id="confusions" title="Most confused" note="${source}.">
          <${Confusions} feed=${feed} confusions=${marks.confusions ?? []} isHeldOut=${isHeldOut} />
        <//>`}
      <${Card} id="doubts" title="True labels that look mistaken"><${Doubts} feed=${feed} doubts=${quality.doubts ?? []} /><//>
    </div>`;
}

/** @param {{feed: Feed}} props */
export function QualityView({ feed }) {
  /** @type {import("../core/query.js").Query<Quality>} */
  const query = useLoad(JSON.stringify(periodInAddress()), (signal) => request(pathOf(feed.name, "quality", bounds()), { signal }), 15_000);
  return html`
    <${Card} id="accuracy" title="Accuracy" tools=${html`<${PeriodPicker} />`}>
      <${Loaded} query=${query}>${(/** @type {Quality} */ quality) => html`<${Accuracy} feed=${feed} quality=${quality} />`}<//>
    <//>
    ${query.data && html`<${Details} feed=${feed} quality=${query.data} />`}
    <${Trend} feed=${feed} />`;
}
