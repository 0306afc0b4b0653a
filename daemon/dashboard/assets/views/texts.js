// Searching a feed's stored results. The list stays still while it is read, until the next search.

import { download, pathOf, request } from "../core/daemon.js";
import { count, counted } from "../core/format.js";
import { useAction, useLoad } from "../core/query.js";
import { addressOf, NO_LABEL, route } from "../core/route.js";
import { html, useState } from "../core/ui.js";
import { Choice, Loaded, Missing, Outcome } from "../parts/basics.js";
import { bounds, PeriodPicker } from "../parts/period.js";
import { ResultList } from "../parts/text.js";

/** @typedef {import("../core/daemon.js").Parameters} Parameters */

/** The address has the API's own names for the filters. @returns {Parameters} */
function filterInAddress() {
  const names = ["words", "label", "min_confidence", "max_confidence", "id", "field"];
  return { ...Object.fromEntries(names.map((name) => [name, route.query.getAll(name)])), ...bounds() };
}

/** @param {string} name of a confidence in the address */
const inPercent = (name) => route.get(name) && String(Math.round(1000 * Number(route.get(name))) / 10);

/** Shows the ids and fields that are filtered on, each as a link that drops it. */
function Chips() {
  const ids = route.query.getAll("id");
  const fields = route.query.getAll("field");
  /** @param {string} title @param {Parameters} without */
  const chip = (title, without) => html`<a class="badge" title="Drop this filter" href=${route.with(without)}>${title} ✕</a>`;
  return html`
    ${ids.length > 0 && chip(ids.length === 1 ? `id ${ids[0]}` : counted(ids.length, "id"), { id: "" })}
    ${fields.map((field) => chip(field, { field: fields.filter((other) => other !== field) }))}`;
}

/** @param {{feed: Feed, status: FeedStatus, onRepeat: () => void}} props */
function Filters({ feed, status, onRepeat }) {
  /** @param {Parameters} changed @param {HTMLFormElement} form */
  function search(changed, form) {
    const typed = (/** @type {string} */ name) => String(new FormData(form).get(name) ?? "").trim();
    const share = (/** @type {string} */ name) => typed(name) && String(Number(typed(name)) / 100);
    const filter = { words: typed("words"), min_confidence: share("least"), max_confidence: share("most"), ...changed };
    const added = typed("where") === "id" ? { id: typed("is") } : { field: [...route.query.getAll("field"), `${typed("where")}=${typed("is")}`] };
    const address = route.with(typed("is") ? { ...filter, ...added } : filter);
    if (address === location.hash) onRepeat();
    else location.hash = address;
  }
  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    search({}, /** @type {HTMLFormElement} */ (event.target));
  }
  const chooseLabel = (/** @type {string} */ label) => search({ label }, /** @type {HTMLFormElement} */ (document.getElementById("filters")));
  const labels = [...new Set([...feed.labels, route.get("label")])].filter((label) => label && label !== NO_LABEL);

  // The keys make the fields take their values anew when the address changes them.
  return html`
    <form id="filters" class="card" onSubmit=${submit}>
      <div class="row">
        <input key=${route.get("words")} id="words" class="grow" type="search" name="words" aria-label="Words" placeholder="Search for words"
          defaultValue=${route.get("words")} />
        <button class="main">Search</button>
      </div>
      <div class="row">
        <${Choice} name="Label" value=${route.get("label")} onChoose=${chooseLabel}
          options=${[["", "Any label"], [NO_LABEL, "No label"], ...labels.map((label) => [label, label])]} />
        <${PeriodPicker} />
        <span key="${route.get("min_confidence")} ${route.get("max_confidence")}" class="row">
          Confidence
          <input type="number" name="least" min="0" max="100" step="any" placeholder="0" aria-label="Least confidence"
            defaultValue=${inPercent("min_confidence")} />
          to
          <input type="number" name="most" min="0" max="100" step="any" placeholder="100" aria-label="Most confidence"
            defaultValue=${inPercent("max_confidence")} />
          %
        </span>
        <span key="${route.query.getAll("id")} ${route.query.getAll("field")}" class="row">
          <select name="where" aria-label="Field">${["id", ...(status.keep ?? [])].map((name) => html`<option>${name}</option>`)}</select>
          is <input name="is" size="10" aria-label="Its value" />
        </span>
        <${Chips} />
        ${route.query.size > 0 && html`<a href=${addressOf(feed.name, "texts")}>Clear</a>`}
      </div>
    </form>`;
}

/** @param {{feed: Feed, filter: Parameters, first: Results}} props */
function Pages({ feed, filter, first }) {
  const [pages, setPages] = useState([first]);
  const more = useAction();
  const exporting = useAction();
  const results = pages.flatMap((page) => page.results);
  const next = pages.at(-1)?.next;

  async function loadMore() {
    setPages([...pages, await request(pathOf(feed.name, "results", { ...filter, next }))]);
  }
  /** @param {string} format */
  const exportAs = (format) => () => exporting.run(() => download(pathOf(feed.name, "results", { ...filter, format }), `${feed.name}.${format}`));

  return html`
    <div class="row heading">
      <h2 id="total" class="grow">${counted(first.total, "text")} <span class="note">of ${count(first.stored)} stored</span></h2>
      ${first.total > 0 && html`
        <button id="csv" class="small" onClick=${exportAs("csv")}>Export CSV</button>
        <button class="small" onClick=${exportAs("jsonl")}>Export JSON Lines</button>`}
    </div>
    <${Outcome} action=${exporting} />
    <${Missing} names=${first.missing} />
    ${results.length === 0 && html`<p class="empty">No stored text matches. A feed keeps only its recent texts, though its charts count older ones.</p>`}
    <${ResultList} feed=${feed} results=${results} words=${route.get("words")} />
    ${next && html`<button id="more" onClick=${() => more.run(loadMore)}>Show more</button>`}
    <${Outcome} action=${more} />`;
}

/** @param {{feed: Feed, status: FeedStatus}} props */
export function Texts({ feed, status }) {
  const [repeats, setRepeats] = useState(0);
  const key = `${repeats} ${route.query}`;
  /** Later pages and exports must have the same period as the first page. @param {AbortSignal} signal */
  async function search(signal) {
    const filter = filterInAddress();
    return { filter, first: await request(pathOf(feed.name, "results", filter), { signal }) };
  }
  return html`
    <${Filters} feed=${feed} status=${status} onRepeat=${() => setRepeats(repeats + 1)} />
    <section id="results" class="card">
      <${Loaded} query=${useLoad(key, search, 0)}>${(/** @type {object} */ found) => html`<${Pages} key=${key} feed=${feed} ...${found} />`}<//>
    </section>`;
}
