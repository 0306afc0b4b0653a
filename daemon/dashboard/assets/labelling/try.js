// The box to try a text.

import { pathOf, request } from "../core/daemon.js";
import { percent } from "../core/format.js";
import { useLoad } from "../core/query.js";
import { html, useState, valueOf } from "../core/ui.js";
import { Card, Label, Loaded } from "../parts/basics.js";
import { Correction } from "../parts/text.js";

const NEGATION = /^(not|no|never|nor|neither|none|nothing|nobody|without|hardly|barely|scarcely|cannot|\p{L}+n['’]t|(do|does|did|is|was|ca|wo)nt)$/iu;
const MOST_MARKED = 20_000; // characters
const TYPING_PAUSE_MS = 150;

/** Returns where the negation is that reaches a piece, or -1. @param {string[]} pieces @param {number} place */
function negationBefore(pieces, place) {
  const reach = 12; // pieces, of which half are spaces
  for (let i = place - 1; i >= Math.max(0, place - reach) && !/[.,;:!?]/.test(pieces[i]); i--) {
    if (NEGATION.test(pieces[i])) return i;
  }
  return -1;
}

/**
 * Marks the words that weighed most. One that weighed as "not happy" is marked from its negation on.
 * @param {string} text
 * @param {NonNullable<Answer["why"]>} why heaviest first
 */
function marked(text, why) {
  const weighty = new Set(why.filter(({ weight }) => weight >= why[0].weight / 3).map(({ word }) => word.toLowerCase()));
  const pieces = Array.from(new Intl.Segmenter(undefined, { granularity: "word" }).segment(text.slice(0, MOST_MARKED)), ({ segment }) => segment);
  const isMarked = pieces.map((piece) => weighty.has(piece.toLowerCase()));
  pieces.forEach((piece, place) => {
    if (!weighty.has(`not ${piece.toLowerCase()}`)) return;
    const negation = negationBefore(pieces, place);
    isMarked.fill(true, negation < 0 ? place : negation, place + 1);
  });
  /** @type {{text: string, isMarked: boolean}[]} */
  const runs = [];
  pieces.forEach((piece, place) => {
    const last = runs.at(-1);
    if (last?.isMarked === isMarked[place]) last.text += piece;
    else runs.push({ text: piece, isMarked: isMarked[place] });
  });
  return runs.map((run) => (run.isMarked ? html`<mark>${run.text}</mark>` : run.text));
}

/** @param {{feed: Feed, text: string}} props */
function Trial({ feed, text }) {
  /** @param {AbortSignal} signal @returns {Promise<Answer>} */
  async function classify(signal) {
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
    return request(pathOf(feed.name, "classify"), { body: { text, explain: true }, signal });
  }
  // It is asked again and again, since the model learns.
  const query = useLoad(text, classify, 4000);

  /** @param {Answer} answer */
  function draw({ label, labels = label ? [label] : [], reason, scores = {}, why = [] }) {
    const ranked = Object.entries(scores).map(([label, score]) => ({ label, score })).sort((a, b) => b.score - a.score);
    return html`
      <p id="verdict" role="status">
        ${labels.map((given) => html`<b><${Label} feed=${feed} label=${given} /></b> `)}
        ${labels.length === 0 && html`<b>No label.</b> The feed abstains${reason && `: ${reason}`}.`}
      </p>
      ${why.length > 0 && html`<p id="marked" dir="auto">${marked(text, why)}</p>`}
      <div id="scores">
        ${ranked.slice(0, 5).map(({ label, score }) => html`<label><span>${label}</span><progress value=${score} />${percent(score)}</label>`)}
      </div>
      <${Correction} feed=${feed} about=${{ text }} given=${labels} likeliest=${ranked.slice(0, 5)} />`;
  }
  return html`<${Loaded} query=${query}>${draw}<//>`;
}

/** @param {{feed: Feed}} props */
export function TryBox({ feed }) {
  const [text, setText] = useState("");
  return html`
    <${Card} id="try" title="Try a text">
      <textarea id="trial" rows="3" dir="auto" aria-label="A text to try" placeholder="Type or paste a text. It is not stored unless you label it."
        value=${text} onInput=${(/** @type {Event} */ event) => setText(valueOf(event))}></textarea>
      ${text.trim() && html`<${Trial} feed=${feed} text=${text} />`}
    <//>`;
}
