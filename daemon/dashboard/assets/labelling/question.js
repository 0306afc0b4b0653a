// One text of the queue, and the ways to answer it.

import { labelList, percent } from "../core/format.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../core/ui.js";
import { outbox } from "./outbox.js";
import { Picker } from "./picker.js";
import { inWords } from "./unsaved.js";

// Nobody has read a text in this time, so what comes in it was meant for the text before.
const GLANCE_MS = 300;

/** Reports whether a text's first line is on the screen, and not under the alerts. @param {Element} text */
function isInView(text) {
  const firstLine = 24;
  const { top } = text.getBoundingClientRect();
  const covered = document.getElementById("alerts")?.getBoundingClientRect().top ?? innerHeight;
  return top >= -firstLine / 2 && top + firstLine <= Math.min(innerHeight, covered);
}

/** @param {Event} event */
export function isForQueue(event) {
  const field = /** @type {Element} */ (event.target).closest("input, textarea, select, .picker");
  return !field || Boolean(field.closest("#queue"));
}

/** @param {{feed: Feed, queue: import("./queue.js").Queue, ask: Ask}} props */
export function Question({ feed, queue, ask }) {
  const text = useRef(/** @type {HTMLElement | null} */ (null));
  const pickerKeys = useRef(/** @type {((event: KeyboardEvent) => void) | null} */ (null));
  const [isSeen, setSeen] = useState(false);
  const said = outbox.latest(feed.name, ask)?.verdict;
  const likeliest = ask.likeliest ?? [];
  const guesses = feed.multi_label ? (ask.guesses ?? []) : [ask.guess];

  /** Brings the text into view, and reports whether it was there. */
  function reveal() {
    if (!text.current || isInView(text.current)) return true;
    scrollTo(0, 0);
    return false;
  }

  /** @param {import("./outbox.js").Verdict} verdict */
  function answer(verdict) {
    queue.dropIfLapsed();
    if (isSeen && queue.current === ask) queue.answer(verdict);
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey;
    const acts = /^(\S|Enter|ArrowRight)$/u.test(event.key);
    const isTyping = Boolean(/** @type {HTMLInputElement} */ (event.target).value);
    if (!isForQueue(event) || !isPlain) return;
    if (acts && !isTyping && !reveal()) {
      event.preventDefault();
    } else if (event.key === "ArrowRight" && !isTyping) {
      if (!event.repeat) queue.skip();
    } else {
      pickerKeys.current?.(event);
    }
  }

  /** The second click of a double click would land on the next text. @param {MouseEvent} event */
  function dropRepeatedClick(event) {
    const onlyTicks = /** @type {Element} */ (event.target).closest("[aria-pressed], input");
    if (event.detail > 1 && !onlyTicks) event.stopPropagation();
  }

  useLayoutEffect(() => {
    document.addEventListener("keydown", onKey);
    return () => document.removeEventListener("keydown", onKey);
  });
  useEffect(() => {
    if (document.activeElement === document.body) reveal();
    const timer = setTimeout(() => setSeen(true), GLANCE_MS);
    return () => clearTimeout(timer);
  }, []);

  const guess = feed.multi_label || !ask.guess ? labelList(guesses) : `${ask.guess}, ${percent(ask.confidence)}`;
  return html`
    <div id="question" aria-busy=${String(!isSeen)} onClickCapture=${dropRepeatedClick}>
      <blockquote id="asked" ref=${text} dir="auto" tabindex="0">${ask.text}</blockquote>
      <p id="guess" class="note">
        ${ask.target && html`About <b>${ask.target}</b>. `}Its guess: ${guess}.
        ${ask.sample ? " Drawn at random, to measure accuracy." : ""}
        ${said && html` You said <b>${inWords(said)}</b>.`}
      </p>
      <${Picker} feed=${feed} likeliest=${likeliest} given=${said?.yes ?? guesses} onAnswer=${answer} keys=${pickerKeys}
        mustJudgeAll=${Boolean(ask.sample)} />
    </div>`;
}
