// Choosing a text's labels, by pointer or by keys. The queue and every correction use it.

import { session } from "../core/daemon.js";
import { percent } from "../core/format.js";
import { fold, keysOf, matches } from "../core/labels.js";
import { html, useId, useLayoutEffect, useRef, useState, valueOf } from "../core/ui.js";

const MOST_SHOWN = 9;

/** @typedef {{label: string, score?: number, isNew?: boolean}} Option */

/**
 * Of many labels the likeliest come first. A few keep the order of their digits, so that a hand finds them in the same place.
 * One that a search spells in full goes before all.
 * @param {Feed} feed
 * @param {Score[]} likeliest
 * @param {string[]} chosen
 * @param {string} typed
 * @returns {Option[]}
 */
function optionsOf(feed, likeliest, chosen, typed) {
  const scores = new Map(likeliest.map(({ label, score }) => [label, score]));
  const digits = keysOf(feed);
  const byDigit = [...digits].sort(([, a], [, b]) => Number(a) - Number(b)).map(([label]) => label);
  const first = digits.size === feed.labels.length ? byDigit : [...scores.keys()].filter((label) => feed.labels.includes(label));
  const known = [...new Set([...first, ...chosen, ...feed.labels])];
  const isExact = (/** @type {string} */ label) => fold(label) === fold(typed);
  const found = known.filter((label) => matches(label, typed)).sort((a, b) => Number(isExact(b)) - Number(isExact(a)));
  const options = found.map((label) => ({ label, score: scores.get(label) }));
  const mayAdd = session.role === "operator" && typed.trim() && !found.some(isExact);
  return mayAdd ? [...options, { label: typed.trim(), isNew: true }] : options;
}

/**
 * @typedef {object} Props
 * @property {Feed} feed
 * @property {Score[]} likeliest
 * @property {string[]} given the labels to start from
 * @property {(verdict: import("./outbox.js").Verdict) => void} onAnswer
 * @property {boolean} [mustJudgeAll] as for a text that measures accuracy
 * @property {{current: ((event: KeyboardEvent) => void) | null}} [keys] gets the handler of keys, for an owner that listens itself
 */

/** @param {Props} props */
export function Picker({ feed, likeliest, given, onAnswer, mustJudgeAll, keys }) {
  const [typed, setTyped] = useState("");
  const [chosen, setChosen] = useState(given.filter((label) => feed.labels.includes(label)));
  // The highlight is held by name, so that a change in the feed's labels cannot move it to another.
  const [pointedAt, pointAt] = useState(/** @type {string | undefined} */ (feed.multi_label ? undefined : given[0]));
  const [isWhole, setWhole] = useState(false);
  const search = useRef(/** @type {HTMLInputElement | null} */ (null));
  const id = useId();

  const mayJudgeOne = feed.multi_label && !mustJudgeAll;
  const digits = keysOf(feed);
  const options = optionsOf(feed, likeliest, feed.multi_label ? chosen : [], typed);
  const shown = options.filter(({ label, isNew }, i) => isWhole || i < MOST_SHOWN || isNew || chosen.includes(label));
  // Enter never adds a label unless the arrows have gone to it: what matches nothing is more often a slip.
  const firstFound = typed.trim() ? shown.find(({ isNew }) => !isNew) : undefined;
  const highlighted = shown.find(({ label }) => label === pointedAt) ?? firstFound;

  /** @param {string} text */
  function type(text) {
    setTyped(text);
    pointAt(undefined);
  }

  /** @param {string[]} yes @param {string[]} [no] */
  const answer = (yes, no) => onAnswer({ yes, no, isNew: yes.some((label) => !feed.labels.includes(label)) || undefined });

  /** @param {string} label */
  function pick(label) {
    if (!feed.multi_label) return answer([label]);
    setChosen(chosen.includes(label) ? chosen.filter((other) => other !== label) : [...chosen, label]);
    type("");
  }

  /** Focus leaves the button, so that Enter saves and does not press it again. @param {MouseEvent} event @param {string} label */
  function pickByClick(event, label) {
    if (keys && event.detail > 0) /** @type {HTMLElement} */ (event.currentTarget).blur();
    pick(label);
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const target = /** @type {Element} */ (event.target);
    const keyed = typed ? undefined : [...digits].find(([, digit]) => digit === event.key)?.[0];
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    if ((event.key === "ArrowDown" || event.key === "ArrowUp") && !target.matches("blockquote")) {
      const place = highlighted ? shown.indexOf(highlighted) : -1;
      pointAt(shown[Math.max(0, Math.min(shown.length - 1, place + (event.key === "ArrowDown" ? 1 : -1)))]?.label);
    } else if (event.key === "Escape" && typed) {
      type("");
      event.stopPropagation();
    } else if (event.key === "Enter" && !target.matches("button, a, summary")) {
      if (!event.repeat) enter();
    } else if (keyed) {
      if (!event.repeat) pick(keyed);
    } else {
      if (/^\S$/u.test(event.key)) search.current?.focus(); // The letter then lands there.
      return;
    }
    event.preventDefault();
  }

  function enter() {
    if (highlighted) pick(highlighted.label);
    else if (feed.multi_label && !typed) answer(chosen);
  }

  useLayoutEffect(() => {
    if (keys) keys.current = onKey;
  });
  useLayoutEffect(() => {
    if (!keys) search.current?.focus();
  }, []);

  /** @param {Option} option @param {number} place */
  const drawOption = (option, place) => html`
    <li key=${option.label} id="${id}-${place}" class=${option === highlighted ? "highlighted" : ""}>
      <button class="option" data-label=${option.label} aria-pressed=${feed.multi_label && String(chosen.includes(option.label))}
        style=${{ "--score": percent(option.score ?? 0) }} onClick=${(/** @type {MouseEvent} */ event) => pickByClick(event, option.label)}>
        ${digits.has(option.label) && html`<kbd>${digits.get(option.label)}</kbd>`}
        <span class="grow">${option.isNew ? `Add the label “${option.label}”` : option.label}</span>
        ${option.score !== undefined && html`<span class="note">${percent(option.score)}</span>`}
      </button>
      ${mayJudgeOne && html`
        <button class="yes" aria-label="Only say yes to ${option.label}" onClick=${() => answer([option.label], [])}>Yes</button>
        <button class="no" aria-label="Only say no to ${option.label}" disabled=${option.isNew} onClick=${() => answer([], [option.label])}>No</button>`}
    </li>`;

  return html`
    <div class="picker" onKeyDown=${keys ? undefined : onKey}>
      <input ref=${search} class="search" type="search" autocomplete="off" autocapitalize="off" spellcheck=${false} aria-label="Find a label"
        placeholder=${session.role === "operator" ? "Type to find or add a label" : "Type to find a label"}
        aria-activedescendant=${highlighted && `${id}-${shown.indexOf(highlighted)}`}
        value=${typed} onInput=${(/** @type {Event} */ event) => type(valueOf(event))} />
      <ul class="options">${shown.map(drawOption)}</ul>
      ${shown.length === 0 && html`<p class="note">No label has “${typed}” in it.</p>`}
      <div class="row">
        ${feed.multi_label && html`
          <button class="main save" disabled=${chosen.length === 0} onClick=${() => answer(chosen)}>Save ${chosen.join(", ")}</button>`}
        ${(feed.multi_label || feed.allow_none) && html`<button class="none" onClick=${() => answer([])}>None of these</button>`}
        ${shown.length < options.length && html`<button class="plain more" onClick=${() => setWhole(true)}>Show all ${options.length}</button>`}
      </div>
      ${feed.multi_label && html`
        <p class="note">Tick all that apply, and save. ${mayJudgeOne ? "Yes and No judge one label, and leave the others open." : ""}</p>`}
    </div>`;
}
