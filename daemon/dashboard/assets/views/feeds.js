// All feeds at a glance.

import { bandsOf, ranked, Strip } from "../charts/mix.js";
import { pathOf, session } from "../core/daemon.js";
import { capitalised, counted, moment, percent } from "../core/format.js";
import { useGet } from "../core/query.js";
import { addressOf } from "../core/route.js";
import { html } from "../core/ui.js";
import { Label, Loaded } from "../parts/basics.js";
import { State, StatusFacts } from "../parts/status.js";

/** @param {{feed: Feed}} props */
function Shares({ feed }) {
  /** @param {Summary} summary */
  function draw(summary) {
    if (!summary.records) return html`<p class="note">No texts yet.</p>`;
    const linkOf = (/** @type {import("../charts/mix.js").Band} */ { label }) => addressOf(feed.name, "texts", { label });
    return html`
      <${Strip} bands=${bandsOf(feed, summary)} counts=${summary} linkOf=${linkOf} />
      <p class="row note">${ranked(summary).slice(0, 3).map(({ label, records }) => html`
        <span><${Label} feed=${feed} label=${label} /> ${percent(records / summary.records)}</span>`)}
      </p>
      <p class="note">Of ${counted(summary.records, "text")}${summary.last && `, the latest from ${moment(summary.last)}`}.</p>`;
  }
  return html`<${Loaded} query=${useGet(pathOf(feed.name, "summary", { by: "month" }), 15_000)}>${draw}<//>`;
}

/** @param {{status: FeedStatus}} props */
function FeedCard({ status }) {
  const feed = session.feeds.find(({ name }) => name === status.name);
  return html`
    <section class="card feed">
      <div class="row heading">
        <h2 class="grow"><a href=${addressOf(status.name)}>${status.name}</a></h2>
        ${status.has_shadow && html`<a class="badge" href=${addressOf(status.name, "models")}>has a candidate</a>`}
        <${State} status=${status} />
      </div>
      ${status.problems.map((problem) => html`<p class="alarm">${capitalised(problem)}</p>`)}
      ${feed && html`<dl class="facts"><${StatusFacts} status=${status} /></dl><${Shares} feed=${feed} />`}
    </section>`;
}

/** @param {{status: Status}} props */
export function Feeds({ status }) {
  return html`
    ${status.unconfigured?.map(({ name, true_labels: labels, waiting }) => html`
      <p class="alarm">
        The config no longer names the feed ${name}, which has ${counted(labels, "true label")} and ${counted(waiting, "message")} waiting.
      </p>`)}
    <div id="feeds" class="columns">${status.feeds.map((feed) => html`<${FeedCard} key=${feed.name} status=${feed} />`)}</div>
    <p class="note">labeltide ${status.version}</p>`;
}
