// The mix of labels over the records' own time. Each bar opens its texts.

import { compact, count, counted, percent, secondsOf, span, timeOf } from "../core/format.js";
import { colourOf, GREY, nameOf } from "../core/labels.js";
import { addressOf, NO_LABEL, route } from "../core/route.js";
import { html } from "../core/ui.js";
import { Fold, Swatch } from "../parts/basics.js";
import { eventsIn, Plot } from "./plot.js";

const MOST_BANDS = 8;

/** @typedef {{name: string, colour: string, label?: string, of: (counts: Counts) => number}} Band label is unset for several */

/** Returns each label with its count, the commonest first, and last the unlabelled. @param {Counts} counts */
export function ranked({ labels, unlabelled }) {
  const rows = Object.entries(labels ?? {}).map(([label, records]) => ({ label, records })).sort((a, b) => b.records - a.records);
  return unlabelled ? [...rows, { label: NO_LABEL, records: unlabelled }] : rows;
}

/** @param {Feed} feed @param {string} label @returns {Band} */
function bandOf(feed, label) {
  /** @param {Counts} counts */
  function of({ labels, unlabelled }) {
    if (label === NO_LABEL) return unlabelled;
    return labels && Object.hasOwn(labels, label) ? labels[label] : 0;
  }
  return { name: nameOf(label), colour: colourOf(feed, label), label, of };
}

/** The rarest labels share one band. @param {Feed} feed @param {Counts} all */
export function bandsOf(feed, all) {
  const labels = ranked({ ...all, unlabelled: 0 }).map(({ label }) => label);
  const own = labels.length > MOST_BANDS ? labels.slice(0, MOST_BANDS - 1) : labels;
  const bands = own.toSorted().map((label) => bandOf(feed, label));
  if (own.length < labels.length) {
    const of = (/** @type {Counts} */ counts) => Object.entries(counts.labels ?? {}).reduce((sum, [label, n]) => sum + (own.includes(label) ? 0 : n), 0);
    bands.push({ name: `${labels.length - own.length} other labels`, colour: GREY, of });
  }
  return all.unlabelled ? [...bands, bandOf(feed, NO_LABEL)] : bands;
}

/** One bar of shares. @param {{bands: Band[], counts: Counts, linkOf?: (band: Band) => string}} props */
export function Strip({ bands, counts, linkOf }) {
  return html`
    <div class="strip">${bands.filter((band) => band.of(counts) > 0).map((band) => html`
      <a href=${linkOf?.(band)} style=${{ flexGrow: String(band.of(counts)), background: band.colour }}
        title="${band.name}: ${count(band.of(counts))}, ${percent(band.of(counts) / counts.records, 1)}"></a>`)}
    </div>`;
}

/** @param {{feed: Feed, summary: Summary, only: string, showsCounts: boolean}} props only is a label, or empty */
export function Mix({ feed, summary, only, showsCounts }) {
  const { periods, events } = summary;
  const bands = only ? [bandOf(feed, only)] : bandsOf(feed, summary);
  // Of very many labels the rare ones together would fill the chart, and leave the others too thin to see.
  const leftOut = bands.find((band) => !band.label && band.of(summary) > summary.records / 2);
  const drawn = bands.filter((band) => band !== leftOut);

  /** Returns where each band of a bar ends. @param {Period} period */
  function topsOf(period) {
    let sum = 0;
    return drawn.map((band) => (sum += band.of(period)) / (showsCounts ? 1 : period.records || 1));
  }
  const highest = Math.max(...periods.map((period) => topsOf(period).at(-1) ?? 0));
  const isFull = !showsCounts && !only && !leftOut && !feed.multi_label;

  /** @param {Period} period @param {Band} [band] */
  const textsOf = (period, band) => addressOf(feed.name, "texts", { label: band?.label, from: period.start, to: period.end });
  const periodAt = (/** @type {number} */ time) => periods.find(({ start, end }) => secondsOf(start) <= time && time < secondsOf(end));
  /** @param {Period} period @param {number} value */
  const bandAt = (period, value) => (only ? drawn[0] : drawn[topsOf(period).findIndex((top) => value <= top)]);

  /** @param {import("../lib/uplot.js").default} plot */
  function paint(plot) {
    for (const period of periods) {
      const left = Math.round(plot.valToPos(secondsOf(period.start), "x", true));
      const width = Math.round(plot.valToPos(secondsOf(period.end), "x", true)) - left;
      const gap = width < 4 ? 0 : Math.min(3 * devicePixelRatio, Math.round(width / 7));
      let below = plot.bbox.top + plot.bbox.height;
      topsOf(period).forEach((top, i) => {
        const above = Math.round(plot.valToPos(top, "y", true));
        plot.ctx.fillStyle = drawn[i].colour;
        plot.ctx.fillRect(left, above, Math.max(1, width - gap), below - above);
        below = above;
      });
    }
  }

  /** @param {import("./plot.js").Spot} spot */
  function readout({ time, value }) {
    const period = periodAt(time);
    if (!period) return null;
    const pointed = bandAt(period, value);
    return html`
      <b>${span(period.start, period.end)}</b>
      <div><a href=${textsOf(period)}>${counted(period.records, "text")}</a></div>
      <table>${bands.toReversed().filter((band) => band.of(period) > 0).map((band) => html`
        <tr class=${band === pointed ? "pointed" : ""}>
          <td><${Swatch} colour=${band.colour} /><a href=${textsOf(period, band)}>${band.name}</a></td>
          <td class="number">${count(band.of(period))}</td>
          <td class="number">${percent(band.of(period) / period.records, 1)}</td>
        </tr>`)}
      </table>
      ${eventsIn(events, secondsOf(period.start), secondsOf(period.end))}`;
  }

  /** @param {import("./plot.js").Spot} spot */
  function open({ time, value }) {
    const period = periodAt(time);
    if (period?.records) location.hash = textsOf(period, bandAt(period, value));
  }

  /** @param {number} from @param {number} to */
  function zoom(from, to) {
    route.set({ period: "", by: "", from: periodAt(from)?.start ?? timeOf(Math.round(from)), to: periodAt(to)?.end ?? summary.end });
  }

  const figures = () => html`
    <div class="scrolls">
      <table id="figures">
        <thead><tr><th>Period</th><th class="number">Texts</th>${bands.map(({ name }) => html`<th class="number">${name}</th>`)}</tr></thead>
        <tbody>${periods.filter(({ records }) => records > 0).map((period) => html`
          <tr>
            <td>${span(period.start, period.end)}</td>
            <td class="number"><a href=${textsOf(period)}>${count(period.records)}</a></td>
            ${bands.map((band) => html`<td class="number"><a href=${textsOf(period, band)}>${count(band.of(period))}</a></td>`)}
          </tr>`)}
        </tbody>
      </table>
    </div>`;

  return html`
    <${Plot} title="The mix of labels over time" height=${260} from=${secondsOf(periods[0].start)} to=${secondsOf(periods[periods.length - 1].end)}
      top=${isFull ? 1 : 1.05 * highest || 1} format=${showsCounts ? compact : (/** @type {number} */ share) => `${compact(100 * share)}%`}
      events=${events} paint=${paint} readout=${readout} onPick=${open} onZoom=${zoom} />
    <p id="legend" class="row note">
      ${drawn.map(({ name, colour }) => html`<span><${Swatch} colour=${colour} />${name}</span>`)}
      ${leftOut && html`<span>Not drawn: ${leftOut.name}, with ${percent(leftOut.of(summary) / summary.records)}.</span>`}
      ${events.length > 0 && html`<span>▼ event</span>`}
      ${only && html`<a href=${route.with({ label: "" })}>Show all labels</a>`}
    </p>
    <${Fold} summary="As a table">${figures}<//>`;
}
