// Each label's key and colour. The browser remembers them, so that they stay when labels are added, renamed or deleted.

import { NO_LABEL } from "./route.js";

const MOST_KEYS = 9;
export const GREY = "#8d99a5";
export const PALE = "#8d99a555";

// The first six are Okabe and Ito's, which people with colour blindness can tell apart.
const PALETTE = ["#2a85c2", "#e69f00", "#009e73", "#cc79a7", "#7cc7f0", "#d55e00", "#7b61c9", "#b5bd3c", "#96603f", "#e8747c"];
const CUSTOMARY = new Map([["positive", 0], ["negative", 5]]);

/**
 * Numbers of one feed's labels. A number that has been used is never given to another label.
 * @typedef {{numbers: Map<string, number>, used: number[]}} Numbering
 */

/** @type {Map<string, Numbering>} */
const loaded = new Map();

/** @param {string} label */
export const fold = (label) => label.normalize("NFKC").trim().toLowerCase();

/** @param {string} place @param {Numbering} numbering */
function save(place, { numbers, used }) {
  localStorage.setItem(place, JSON.stringify({ numbers: [...numbers], used }));
}

/** @param {string} place @param {Feed} feed */
function load(place, feed) {
  let numbering = loaded.get(place);
  if (!numbering) {
    const { numbers = [], used = [] } = JSON.parse(localStorage.getItem(place) ?? "{}");
    numbering = { numbers: new Map(numbers), used };
    loaded.set(place, numbering);
  }
  for (const [label, number] of numbering.numbers) {
    if (feed.labels.includes(label)) continue;
    const renamed = Object.entries(feed.renamed ?? {}).find(([old]) => old === label)?.[1];
    if (renamed && !numbering.numbers.has(renamed)) numbering.numbers.set(renamed, number);
    numbering.numbers.delete(label);
    save(place, numbering);
  }
  return numbering;
}

/** @param {string} place @param {Numbering} numbering @param {string} label */
function numberOf(place, numbering, label, preferred = 0) {
  let number = numbering.numbers.get(label);
  if (number !== undefined) return number;
  number = numbering.used.includes(preferred) ? 0 : preferred;
  while (numbering.used.includes(number)) number++;
  numbering.numbers.set(label, number);
  numbering.used.push(number);
  save(place, numbering);
  return number;
}

/**
 * Returns the digits of the labels that have one. A feed that starts with more labels than digits has none.
 * @param {Feed} feed
 */
export function keysOf(feed) {
  const place = `keys ${feed.name}`;
  const numbering = load(place, feed);
  /** @type {Map<string, string>} */
  const keys = new Map();
  if (numbering.used.length === 0 && feed.labels.length > MOST_KEYS) return keys;
  for (const label of feed.labels) {
    const number = numberOf(place, numbering, label);
    if (number < MOST_KEYS) keys.set(label, String(number + 1));
  }
  return keys;
}

/**
 * Of many labels, those that are drawn first get the most distinct colours.
 * @param {Feed} feed
 * @param {string} label
 */
export function colourOf(feed, label) {
  if (label === NO_LABEL) return PALE;
  if (!feed.labels.includes(label)) return GREY;
  const place = `colours ${feed.name}`;
  const numbering = load(place, feed);
  if (numbering.used.length === 0 && feed.labels.length <= PALETTE.length) {
    const customaryFirst = feed.labels.toSorted((a, b) => Number(CUSTOMARY.has(b)) - Number(CUSTOMARY.has(a)));
    for (const each of customaryFirst) numberOf(place, numbering, each, CUSTOMARY.get(each));
  }
  const number = numberOf(place, numbering, label);
  const goldenAngle = 137.5;
  return PALETTE[number] ?? `hsl(${(number * goldenAngle) % 360} 55% ${42 + 11 * (number % 3)}%)`;
}

/** @param {string} label empty or NO_LABEL for none */
export const nameOf = (label) => (label && label !== NO_LABEL ? label : "no label");

/** Reports whether a label has every word that was typed. @param {string} label @param {string} typed */
export const matches = (label, typed) => fold(typed).split(/\s+/).every((word) => fold(label).includes(word));
