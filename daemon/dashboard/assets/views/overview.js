// One feed: what its texts say over their own time, and how the daemon keeps up.

import { Lines, spanInAddress, SpanPicker } from "../charts/lines.js";
import { bandsOf, Mix, ranked, Strip } from "../charts/mix.js";
import { pathOf, request } from "../core/daemon.js";
import { count, counted, percent, span, zone } from "../core/format.js";
import { nameOf } from "../core/labels.js";
import { useGet, useLoad } from "../core/query.js";
import { addressOf, route } from "../core/route.js";
import { html } from "../core/ui.js";
import { Card, Choice, Fact, Label, Loaded, Missing, Shortened } from "../parts/basics.js";
import { EventList } from "../parts/events.js";
import { bounds, hasPeriod, periodInAddress, PeriodPicker } from "../parts/period.js";
import { State, StatusFacts } from "../parts/status.js";
import { Subjects } from "../parts/subjects.js";
import { ResultList } from "../parts/text.js";

/** @typedef {import("../core/daemon.js").Parameters} Parameters */

const STEPS = [["", "Bars to fit"], ["minute", "By minute"], ["quarter", "By 15 minutes"], ["hour", "By hour"], ["day", "By day"],
  ["week", "By week"], ["month", "By month"]];

/** @param {Feed} feed @param {Parameters} parameters @param {number} every @returns {import("../core/query.js").Query<Summary>} */
function useSummary(feed, parameters, every) {
  const key = JSON.stringify([periodInAddress(), parameters]);
  return useLoad(key, (signal) => request(pathOf(feed.name, "summary", { ...bounds(), zone, ...parameters }), { signal }), every);
}

/** @param {Feed} feed @param {Parameters} filter */
const textsOf = (feed, filter) => addressOf(feed.name, "texts", { ...periodInAddress(), ...filter });

/** @param {string} name @param {string} title @param {string[][]} options */
function choiceInAddress(name, title, options) {
  return html`<${Choice} name=${title} value=${route.get(name)} options=${options} onChoose=${(/** @type {string} */ value) => route.set({ [name]: value })} />`;
}

/** @param {{feed: Feed, status: FeedStatus, summary: Summary}} props */
function MixOrWhyNot({ feed, status, summary }) {
  if (summary.records > 0) {
    return html`
      <p class="note">
        ${counted(summary.records, "text")}, ${span(summary.start, summary.end)}, by their own time in ${zone}.
        ${feed.multi_label ? " A text may have several labels, so shares need not add up to 100%." : ""}
      </p>
      <${Missing} names=${summary.missing} />
      <${Mix} feed=${feed} summary=${summary} only=${route.get("label")} showsCounts=${route.get("show") === "counts"} />`;
  }
  if (summary.first) return html`<p class="empty">No texts in this period. <a href=${addressOf(feed.name)}>See all time.</a></p>`;
  return html`<p class="empty">No texts yet. Publish some to <code>${status.input?.join(", ")}</code>, or run <code>labeltide send FILE</code>.</p>`;
}

/** @param {{feed: Feed, summary: Summary}} props */
function LabelTable({ feed, summary }) {
  /** @param {ReturnType<typeof ranked>} rows */
  const draw = (rows) => html`
    <table>
      <thead><tr><th>Label</th><th class="number">Texts</th><th class="number">Share</th></tr></thead>
      <tbody>${rows.map(({ label, records }) => html`
        <tr key=${label} class=${label === route.get("label") ? "pointed" : ""}>
          <td><a class="quiet" title="Chart only this label" href=${route.with({ label })}><${Label} feed=${feed} label=${label} /></a></td>
          <td class="number"><a href=${textsOf(feed, { label })}>${count(records)}</a></td>
          <td class="number">${percent(records / summary.records, 1)}</td>
        </tr>`)}
      </tbody>
    </table>`;
  if (!summary.records) return html`<p class="empty">No texts in this period.</p>`;
  return html`
    <${Shortened} rows=${ranked(summary)} most=${8} nameOf=${(/** @type {{label: string}} */ { label }) => nameOf(label)}>${draw}<//>
    <p class="note">These are the model's counts. <a href=${addressOf(feed.name, "quality", periodInAddress())}>See the true shares.</a></p>`;
}

/** @param {{feed: Feed, field: string}} props */
function Groups({ feed, field }) {
  /** @param {Summary} summary */
  function draw(summary) {
    const bands = bandsOf(feed, summary);
    /** @param {NonNullable<Summary["groups"]>} groups */
    const table = (groups) => html`
      <table class="groups"><tbody>${groups.map((group) => {
        const linkOf = (/** @type {{label?: string}} */ { label }) => textsOf(feed, { label, field: `${field}=${group.value}` });
        return html`
          <tr>
            <td>${group.value || "(none)"}</td>
            <td class="number"><a href=${linkOf({})}>${count(group.records)}</a></td>
            <td><${Strip} bands=${bands} counts=${group} linkOf=${linkOf} /></td>
          </tr>`;
      })}</tbody></table>`;
    return html`<${Shortened} rows=${summary.groups ?? []}>${table}<//>`;
  }
  return html`<${Loaded} query=${useSummary(feed, { split: field }, 30_000)}>${draw}<//>`;
}

/** The texts stay as they are while they are read. @param {{feed: Feed, labels: string[]}} props */
function Typical({ feed, labels }) {
  /** @param {Summary} summary */
  function draw({ typical }) {
    const byLabel = new Map(Object.entries(typical ?? {}));
    const results = labels.flatMap((label) => byLabel.get(label)?.slice(0, Math.ceil(4 / labels.length)) ?? []);
    return results.length ? html`<${ResultList} feed=${feed} results=${results} />` : html`<p class="empty">None of these texts is stored.</p>`;
  }
  return html`<${Loaded} query=${useSummary(feed, { typical: 4 }, 0)}>${draw}<//>`;
}

/** @param {(point: Point) => number} of @returns {(point: Point) => number | null} */
const ifBusy = (of) => (point) => (point.messages ? of(point) : null);

/** The last period is not over. @param {Point} point */
const rateOf = ({ records, start, seconds }) => records / Math.min(seconds, Math.max(1, Date.now() / 1000 - start));

/** @param {{feed: Feed, status: FeedStatus, events: FeedEvent[]}} props */
function Running({ feed, status, events }) {
  const history = useGet(pathOf(feed.name, "history", { span: spanInAddress() }));
  const wasBusy = history.data?.some((/** @type {Point} */ { records }) => records > 0);
  /** @type {{id: string, title: string, measures: import("../charts/lines.js").Measure[], [option: string]: unknown}[]} */
  const charts = [
    { id: "throughput", title: "Throughput", measures: [{ name: "texts a second", of: wasBusy ? rateOf : () => null }] },
    { id: "latency", title: "Latency, ms", unit: " ms", measures: [
      { name: "mean", of: ifBusy((point) => (1000 * point.latency_sum) / point.messages) },
      { name: "longest", of: ifBusy((point) => 1000 * point.latency_max) },
    ] },
    { id: "waiting", title: "Waiting", measures: [
      { name: "messages to answer", of: ifBusy((point) => point.backlog) },
      { name: "texts to learn", of: ifBusy((point) => point.learner_lag) },
    ] },
    { id: "drift", title: "Drift", unit: "%", threshold: 100, empty: "No texts were compared in this time.", measures: [
      { name: "how the latest 500 texts differ from earlier ones", of: ({ drift }) => (drift ? Math.max(0, (100 * drift) / status.drift_threshold) : null) },
    ] },
  ];
  /** @param {Point[]} points */
  const draw = (points) => html`
    <div class="quarters">${charts.map(({ id, title, ...chart }) => html`
      <${Card} id=${id} title=${title}><${Lines} points=${points} events=${events} empty="No texts came in this time." ...${chart} /><//>`)}
    </div>`;
  return html`
    <div class="row section"><h2 class="grow">As the texts came in</h2><${SpanPicker} /></div>
    <${Loaded} query=${history}>${draw}<//>`;
}

/** @param {{feed: Feed, status: FeedStatus}} props */
export function Overview({ feed, status }) {
  const summary = useSummary(feed, { by: route.get("by") }, 5000);
  /** @type {import("../core/query.js").Query<FeedEvent[]>} */
  const allEvents = useGet(pathOf(feed.name, "events", { last: 200 }));
  const events = hasPeriod() ? { ...summary, data: summary.data?.events } : allEvents;
  const subjects = useGet(pathOf(feed.name, "subjects")).data ?? [];
  const field = route.get("split") || status.keep?.[0];
  const commonest = summary.data ? ranked({ ...summary.data, unlabelled: 0 }).slice(0, 4).map(({ label }) => label) : [];
  const typicalLabels = route.get("label") ? [route.get("label")] : commonest.sort();
  const hasTypical = status.keeps_results && typicalLabels.length > 0;
  const mixTools = html`
    <${PeriodPicker} />${choiceInAddress("by", "Bars", STEPS)}${choiceInAddress("show", "Height", [["", "Shares"], ["counts", "Counts"]])}`;
  const fields = (status.keep ?? []).map((name, i) => [i ? name : "", name]);

  return html`
    <dl id="facts" class="card facts"><${Fact} name="State"><${State} status=${status} /><//><${StatusFacts} status=${status} /></dl>
    <div class="columns">
      <${Subjects} feed=${feed} subjects=${subjects} />
      <${Card} id="mix" title="Mix of labels" size="wide" tools=${mixTools}>
        <${Loaded} query=${summary}>${(/** @type {Summary} */ data) => html`<${MixOrWhyNot} feed=${feed} status=${status} summary=${data} />`}<//>
      <//>
      <${Card} id="labels" title="Labels">
        <${Loaded} query=${summary}>${(/** @type {Summary} */ data) => html`<${LabelTable} feed=${feed} summary=${data} />`}<//>
      <//>
      ${hasTypical && html`
        <${Card} id="typical" title="Typical texts" size="wide"><${Typical} feed=${feed} labels=${typicalLabels} /><//>`}
      <${Card} id="events" title="Events" size=${hasTypical ? "" : "whole"}>
        <${Loaded} query=${events}>${(/** @type {FeedEvent[]} */ data) => html`<${EventList} feed=${feed} events=${data} subjects=${subjects} />`}<//>
      <//>
      ${status.keeps_results && field && html`
        <${Card} id="groups" title="By ${field}" size="whole" tools=${fields.length > 1 && choiceInAddress("split", "Field", fields)}>
          <${Groups} feed=${feed} field=${field} />
        <//>`}
    </div>
    <${Running} feed=${feed} status=${status} events=${allEvents.data ?? []} />`;
}
