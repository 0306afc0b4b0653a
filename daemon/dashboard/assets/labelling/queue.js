// The texts that a feed has handed to this labeller. Answered and skipped ones stay behind the place, so that a slip can be put right.

import { pathOf, request } from "../core/daemon.js";
import { Store } from "../core/ui.js";
import { outbox } from "./outbox.js";

const AHEAD = 3;
const RENEW_MS = 30_000;
// The daemon holds a text for two minutes. After that another labeller may have it.
const LEASE_MS = 100_000;

function labellerName() {
  const name = sessionStorage.getItem("labeller") ?? crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
  sessionStorage.setItem("labeller", name);
  return name;
}

export class Queue extends Store {
  /** @type {Ask[]} */
  asks = [];
  place = 0;
  /** How many of the asks have been passed, by an answer or a skip. */
  passed = 0;
  /** Ids that the daemon has yet to be told of. @type {string[]} */
  skipped = [];
  claimedAt = 0;
  isClaiming = false;
  error = "";

  /** @param {string} feed @param {boolean} isSample whether it has only randomly drawn texts */
  constructor(feed, isSample) {
    super();
    this.feed = feed;
    this.isSample = isSample;
  }

  get current() {
    return this.asks.at(this.place);
  }

  get answered() {
    return this.asks.filter((ask) => outbox.latest(this.feed, ask)).length;
  }

  /** @param {import("./outbox.js").Verdict} verdict */
  answer(verdict) {
    if (!this.current) return;
    outbox.add(this.feed, this.current, verdict);
    this.advance();
  }

  skip() {
    if (!this.current) return;
    if (!outbox.latest(this.feed, this.current)) this.skipped.push(this.current.id);
    this.advance();
  }

  back() {
    this.place = Math.max(0, this.place - 1);
    this.changed();
  }

  advance() {
    this.place++;
    this.passed = Math.max(this.passed, this.place);
    this.changed();
    this.claim();
  }

  dropIfLapsed() {
    if (Date.now() - this.claimedAt < LEASE_MS || this.asks.length === this.passed) return;
    this.asks.length = this.passed;
    this.changed();
  }

  /** Keeps a few texts ahead, and the claims on them alive. */
  async claim() {
    this.dropIfLapsed();
    const count = Math.max(0, AHEAD - (this.asks.length - this.passed));
    const isDue = count > 0 || Date.now() - this.claimedAt > RENEW_MS;
    if (this.isClaiming || !isDue) return;
    this.isClaiming = true;
    const skip = this.skipped.splice(0);
    const began = Date.now();
    try {
      const body = { labeller: labellerName(), count, skip, sample: this.isSample };
      /** @type {{asks: Ask[]}} */
      const { asks } = await request(pathOf(this.feed, "asks"), { body, patience: 8000 });
      this.take(asks);
      this.claimedAt = began;
      this.error = "";
    } catch (error) {
      this.skipped.push(...skip);
      this.error = /** @type {Error} */ (error).message;
    }
    this.isClaiming = false;
    this.changed();
  }

  /** @param {Ask[]} asks */
  take(asks) {
    for (const ask of asks) {
      const isKnown = this.asks.some(({ text, target }) => text === ask.text && target === ask.target);
      if (!isKnown && !outbox.latest(this.feed, ask)) this.asks.push(ask);
    }
  }
}

/** @type {Map<string, Queue>} */
const queues = new Map();

/** A queue outlives its view, so that a look at another loses nothing. @param {string} feed @param {boolean} isSample */
export function queueOf(feed, isSample) {
  const key = `${isSample} ${feed}`;
  const queue = queues.get(key) ?? new Queue(feed, isSample);
  queues.set(key, queue);
  return queue;
}
