// A text as every view shows it: with what the feed and people have said of it, and the way to correct that.

import { labelList, percent } from "../core/format.js";
import { addressOf } from "../core/route.js";
import { html, useRef, useState, useStore } from "../core/ui.js";
import { outbox } from "../labelling/outbox.js";
import { Picker } from "../labelling/picker.js";
import { inWords } from "../labelling/unsaved.js";
import { Label, Time } from "./basics.js";

/** @typedef {import("../core/ui.js").Content} Content */

const FOLDED = 500; // characters

/**
 * @param {object} props
 * @param {Feed} props.feed
 * @param {Written} props.about
 * @param {string[]} props.given by the feed
 * @param {string[] | null} [props.truth]
 * @param {Score[]} [props.likeliest]
 * @param {Content} [props.children] go before the buttons
 */
export function Correction({ feed, about, given, truth, likeliest, children }) {
  const [isOpen, setOpen] = useState(false);
  const opener = useRef(/** @type {HTMLElement | null} */ (null));
  const entry = useStore(outbox).latest(feed.name, about);

  function close() {
    setOpen(false);
    opener.current?.focus();
  }

  /** @param {import("../labelling/outbox.js").Verdict} verdict */
  function answer(verdict) {
    outbox.add(feed.name, about, verdict);
    close();
  }

  function drawTruth() {
    if (!entry) return truth && html`<span class="truth">True label: ${labelList(truth)}</span>`;
    if (entry.state === "saved") return html`<span class="truth" role="status">Saved as ${inWords(entry.verdict)}</span>`;
    return html`<span class=${entry.error ? "bad" : "note"}>${entry.error ? "Not saved as" : "Saving as"} ${inWords(entry.verdict)}</span>`;
  }

  const mayConfirm = !entry && !truth && given.length > 0 && given.every((label) => feed.labels.includes(label));
  return html`
    <div class="correction" onKeyDown=${(/** @type {KeyboardEvent} */ event) => event.key === "Escape" && close()}>
      <div class="row">
        <div class="row grow about">${children}${drawTruth()}</div>
        <div class="row">
          ${mayConfirm && html`<button class="small confirm" onClick=${() => answer({ yes: given })}>Confirm</button>`}
          <button ref=${opener} class="small correct" aria-expanded=${String(isOpen)} onClick=${() => setOpen(!isOpen)}>
            ${isOpen ? "Cancel" : "Correct…"}
          </button>
        </div>
      </div>
      ${isOpen && html`
        <${Picker} feed=${feed} likeliest=${likeliest ?? given.map((label) => ({ label }))} given=${entry?.verdict.yes ?? truth ?? given} onAnswer=${answer} />`}
    </div>`;
}

/** @param {string} text @param {string} words */
function highlighted(text, words) {
  const sought = words.match(/[\p{L}\p{N}]+/gu);
  if (!sought) return text;
  return text.split(new RegExp(`(${sought.join("|")})`, "iu")).map((piece, i) => (i % 2 ? html`<mark>${piece}</mark>` : piece));
}

/** @param {{about: Written, words?: string}} props */
export function Quote({ about: { text, target }, words = "" }) {
  const [isWhole, setWhole] = useState(false);
  const isCut = !isWhole && text.length > FOLDED;
  return html`
    <p class="text" dir="auto">
      ${highlighted(isCut ? text.slice(0, FOLDED).toWellFormed() : text, words) || html`<span class="note">An empty text</span>`}
      ${isCut && html`… <button class="plain" onClick=${() => setWhole(true)}>Read all</button>`}
      ${target && html` <span class="note">About <b>${target}</b></span>`}
    </p>`;
}

/** @param {{feed: Feed, result: Result, words?: string}} props */
function ResultRow({ feed, result, words }) {
  const given = result.labels ?? [];
  const fields = Object.entries(result.fields ?? {}).map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  return html`
    <li>
      <${Quote} about=${result} words=${words} />
      <${Correction} feed=${feed} about=${result} given=${given} truth=${result.truth} likeliest=${result.scores ?? []}>
        ${(given.length ? given : [""]).map((label) => html`<${Label} feed=${feed} label=${label} />`)}
        <span class="note">${given.length ? percent(result.confidence) : result.reason}</span>
        <${Time} time=${result.time} />
        ${result.id && html`<a class="note" href=${addressOf(feed.name, "texts", { id: result.id })}>id ${result.id}</a>`}
        ${fields.map(([name, value]) => html`
          <a class="note" href=${addressOf(feed.name, "texts", { field: `${name}=${value}` })}>${name}: ${value.slice(0, 80)}</a>`)}
      <//>
    </li>`;
}

/** @param {{feed: Feed, results: Result[], words?: string}} props */
export function ResultList({ feed, results, words }) {
  /** Ids may repeat. A row keeps its key as the list changes, so that an open correction stays with its text. */
  const seen = new Map();
  /** @param {Result} result */
  function keyOf({ id, time, text }) {
    const key = `${id} ${time} ${text}`;
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return `${seen.get(key)} ${key}`;
  }
  return html`<ul class="texts">${results.map((result) => html`<${ResultRow} key=${keyOf(result)} feed=${feed} result=${result} words=${words} />`)}</ul>`;
}
