// Small pieces that every view uses.

import { session } from "../core/daemon.js";
import { capitalised, count, counted, interval, moment, percent } from "../core/format.js";
import { colourOf, matches, nameOf } from "../core/labels.js";
import { NO_LABEL } from "../core/route.js";
import { html, useState, valueOf } from "../core/ui.js";

/** @typedef {import("../core/ui.js").Content} Content */

/** @param {{id?: string, title: string, note?: Content, tools?: Content, size?: string, children: Content}} props */
export function Card({ id, title, note, tools, size = "", children }) {
  return html`
    <section id=${id} class="card ${size}">
      <div class="row heading"><h2 class="grow">${title}</h2>${tools}</div>
      ${note && html`<p class="note">${note}</p>`}
      ${children}
    </section>`;
}

/**
 * Draws a query's data, and says so if that is missing or out of date.
 * @template Data
 * @param {{query: import("../core/query.js").Query<Data>, children: (data: Data) => Content}} props
 */
export function Loaded({ query: { data, error }, children: draw }) {
  const hasData = data !== undefined;
  const isToldAbove = hasData && session.trouble;
  return html`
    ${error && !isToldAbove && html`<p class="alarm" role="alert">${hasData && "This is out of date: "}${capitalised(error.message)}</p>`}
    ${hasData ? draw(data) : !error && html`<p class="empty">Loading…</p>`}`;
}

/** @param {{action: {message: string, hasFailed: boolean}}} props */
export function Outcome({ action: { message, hasFailed } }) {
  return html`<p class="outcome ${hasFailed ? "alarm" : "note"}" role="status">${capitalised(message)}</p>`;
}

/** @param {{name: string, detail?: Content, children: Content}} props */
export function Fact({ name, detail, children }) {
  return html`<div><dt>${name}</dt><dd>${children}</dd>${detail && html`<dd class="note">${detail}</dd>`}</div>`;
}

/** @param {{name: string, estimate: Estimate}} props */
export function EstimateFact({ name, estimate }) {
  return html`<${Fact} name=${name} detail="${interval(estimate)}, on ${counted(estimate.count, "text")}">${percent(estimate.value)}<//>`;
}

/** @param {{time: string}} props */
export const Time = ({ time }) => html`<time datetime=${time}>${moment(time)}</time>`;

/** @param {{colour: string}} props */
export const Swatch = ({ colour }) => html`<i class="swatch" style=${{ background: colour }}></i>`;

/** A long name may break after an underscore. @param {{feed: Feed, label: string}} props */
export function Label({ feed, label }) {
  const parts = nameOf(label).split(/(?<=_)/).map((part) => html`${part}<wbr />`);
  return html`<span class="label"><${Swatch} colour=${colourOf(feed, label || NO_LABEL)} /><span>${parts}</span></span>`;
}

/** @param {{name: string, value: string, options: string[][], onChoose: (value: string) => void}} props options are values and titles */
export function Choice({ name, value, options, onChoose }) {
  return html`
    <select aria-label=${name} value=${value} onChange=${(/** @type {Event} */ event) => onChoose(valueOf(event))}>
      ${options.map(([option, title]) => html`<option key=${option} value=${option}>${title}</option>`)}
    </select>`;
}

/** @param {{names?: string[]}} props */
export function Missing({ names }) {
  return names?.length ? html`<p class="alarm">This is incomplete: ${names.join(", ")} did not answer.</p>` : null;
}

/**
 * Shows the first rows of a long list, with a search and a way to see them all.
 * @template Row
 * @param {{rows: Row[], most?: number, nameOf?: (row: Row) => string, children: (rows: Row[]) => Content}} props
 */
export function Shortened({ rows, most = 10, nameOf, children: draw }) {
  const [typed, setTyped] = useState("");
  const [isWhole, setWhole] = useState(false);
  const found = nameOf ? rows.filter((row) => matches(nameOf(row), typed)) : rows;
  return html`
    ${nameOf && (rows.length > most || typed) && html`
      <input class="find" type="search" placeholder="Find a label" aria-label="Find a label"
        value=${typed} onInput=${(/** @type {Event} */ event) => setTyped(valueOf(event))} />`}
    ${draw(isWhole ? found : found.slice(0, most))}
    ${found.length > most && html`
      <button class="plain more" onClick=${() => setWhole(!isWhole)}>${isWhole ? "Show fewer" : `Show all ${count(found.length)}`}</button>`}`;
}

/** Draws its content only once it is open. @param {{summary: Content, children: () => Content}} props */
export function Fold({ summary, children: draw }) {
  const [isOpen, setOpen] = useState(false);
  const onToggle = (/** @type {Event} */ event) => setOpen(/** @type {HTMLDetailsElement} */ (event.target).open);
  return html`<details onToggle=${onToggle}><summary>${summary}</summary>${isOpen && draw()}</details>`;
}
