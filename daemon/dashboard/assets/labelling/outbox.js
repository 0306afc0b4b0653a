// Labels on their way to the daemon. Each stays here, across a reload too, until it is saved or a person gives it up.

import { pathOf, request, RequestError, session } from "../core/daemon.js";
import { Store } from "../core/ui.js";

// A browser has six connections to a daemon, and saves that hang must leave some for the rest of the page.
const MOST_IN_FLIGHT = 3;
const PATIENCE_MS = 8000;
const RETRY_MS = 2000;

/**
 * What a person has said of a text. With `no`, it judges only the labels that it names. With neither, it says "none of these".
 * @typedef {{yes: string[], no?: string[], isNew?: boolean}} Verdict
 *
 * @typedef {object} Entry
 * @property {string} feed
 * @property {Written & {sample?: unknown}} about
 * @property {Verdict} verdict
 * @property {"waiting" | "sending" | "pausing" | "refused" | "saved"} state
 * @property {string} [error] of the last attempt
 * @property {boolean} [timedOut] at any attempt
 */

/** @param {string} feed @param {Written} about */
const keyOf = (feed, { text, target }) => JSON.stringify([feed, text, target ?? ""]);

/** @param {Entry} entry */
function bodyOf({ about, verdict: { yes, no, isNew } }) {
  if (no) return { ...about, also: yes.length ? yes : undefined, not: no.length ? no : undefined, new: isNew };
  return { ...about, label: yes.length === 1 ? yes[0] : yes, new: isNew };
}

/** @returns {Entry[]} */
function restore() {
  /** @type {Entry[]} */
  const entries = JSON.parse(sessionStorage.getItem("outbox") ?? "[]");
  return entries.map((entry) => (entry.state === "refused" ? entry : { ...entry, state: "waiting" }));
}

class Outbox extends Store {
  /** Oldest first. */
  unsaved = restore();
  /** The last that was saved of each text. @type {Map<string, Entry>} */
  saved = new Map();
  /** By feed. @type {Map<string, {labelled: number, corrected: number}>} */
  tallies = new Map();

  /** @param {string} feed @param {Entry["about"]} about @param {Verdict} verdict */
  add(feed, { text, target, sample }, verdict) {
    const key = keyOf(feed, { text, target });
    this.unsaved = this.unsaved.filter((entry) => entry.state !== "refused" || keyOf(entry.feed, entry.about) !== key);
    this.unsaved.push({ feed, about: { text, target, sample }, verdict, state: "waiting" });
    this.update();
  }

  /** Returns the last that was said of a text on this page. @param {string} feed @param {Written} about */
  latest(feed, about) {
    const key = keyOf(feed, about);
    return this.unsaved.findLast((entry) => keyOf(entry.feed, entry.about) === key) ?? this.saved.get(key);
  }

  /** @param {string} feed */
  tally(feed) {
    const tally = this.tallies.get(feed) ?? { labelled: 0, corrected: 0 };
    this.tallies.set(feed, tally);
    return tally;
  }

  /** @param {Entry} entry */
  retry(entry) {
    entry.state = "waiting";
    this.update();
  }

  /** @param {Entry} entry */
  remove(entry) {
    this.unsaved = this.unsaved.filter((other) => other !== entry);
    this.update();
  }

  update() {
    this.send();
    try {
      sessionStorage.setItem("outbox", JSON.stringify(this.unsaved));
    } catch {
      sessionStorage.removeItem("outbox"); // They are too long for it. The page still warns before it closes.
    }
    this.changed();
  }

  /** Labels of one text go in order, so that a correction comes last. Those of others do not wait for them. */
  send() {
    if (!session.role) return;
    let inFlight = this.unsaved.filter(({ state }) => state === "sending").length;
    const earlier = new Set();
    for (const entry of this.unsaved.filter(({ state }) => state !== "refused")) {
      const key = keyOf(entry.feed, entry.about);
      if (entry.state === "waiting" && !earlier.has(key) && inFlight < MOST_IN_FLIGHT) {
        inFlight++;
        this.deliver(entry);
      }
      earlier.add(key);
    }
  }

  /** @param {Entry} entry */
  async deliver(entry) {
    entry.state = "sending";
    // A learner that is behind gives no receipt in time. It is then enough that the label is in its stream.
    const path = pathOf(entry.feed, "labels", { wait: String(!entry.timedOut) });
    try {
      /** @type {Receipt | null} */
      const receipt = await request(path, { body: bodyOf(entry), patience: PATIENCE_MS });
      if (receipt?.refused.length) throw new RequestError(receipt.refused[0].cause, 400);
      this.noteSaved(entry, receipt);
    } catch (error) {
      this.noteFailure(entry, /** @type {RequestError} */ (error));
    }
  }

  /** @param {Entry} entry @param {Receipt | null} receipt */
  noteSaved(entry, receipt) {
    const key = keyOf(entry.feed, entry.about);
    // What a second attempt replaces may be the first.
    const isCorrection = this.saved.has(key) || (receipt?.corrected && !entry.error);
    this.tally(entry.feed)[isCorrection ? "corrected" : "labelled"]++;
    entry.state = "saved";
    this.saved.set(key, entry);
    this.remove(entry);
    if (entry.verdict.isNew) session.beat();
  }

  /** @param {Entry} entry @param {RequestError} error */
  noteFailure(entry, error) {
    entry.error = error.message;
    entry.timedOut ||= error.timedOut;
    entry.state = error.isPassing ? "pausing" : "refused";
    if (error.isPassing) setTimeout(() => this.retry(entry), RETRY_MS);
    this.update();
  }
}

export const outbox = new Outbox();
