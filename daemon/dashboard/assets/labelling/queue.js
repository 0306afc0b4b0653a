// The texts that a feed has handed to this labeller. Answered and skipped ones stay behind the place, so that a slip can be put right.

import { pathOf, request } from "../core/daemon.js";
import { Store } from "../core/ui.js";
import { outbox } from "./outbox.js";

const AHEAD = 3;
const PATIENCE_MS = 8000;
const RENEW_MS = 30_000;
// The daemon holds a text for two minutes. After that another labeller may have it.
const LEASE_MS = 100_000;

function labellerName() {
  const name = sessionStorage.getItem("labeller") ?? crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
  sessionStorage.setItem("labeller", name);
  return name;
}

/** @typedef {{sample?: boolean, from?: string, to?: string}} Draw which texts a queue has: any, or the random ones of a period */

/** Of the random sample, several records may have one text. @param {Ask} ask */
const keyOf = ({ id, text, target, sample }) => JSON.stringify([text, target, sample ? id : null]);

export class Queue extends Store {
  /** @type {Ask[]} */
  asks = [];
  place = 0;
  /** How many of the asks have been passed, by an answer or a skip. */
  passed = 0;
  /** @type {Set<Ask>} */
  answered = new Set();
  /** Ids that the daemon has yet to be told of. @type {string[]} */
  skipped = [];
  renewedAt = 0;
  isClaiming = false;
  hasClaimed = false;
  error = "";

  /** @param {string} feed @param {string} labeller @param {Draw} draw */
  constructor(feed, labeller, draw) {
    super();
    this.feed = feed;
    this.labeller = labeller;
    this.draw = draw;
  }

  get current() {
    return this.asks.at(this.place);
  }

  /** @param {import("./outbox.js").Verdict} verdict */
  answer(verdict) {
    if (!this.current) return;
    outbox.add(this.feed, this.current, verdict);
    this.answered.add(this.current);
    this.advance();
  }

  skip() {
    if (!this.current) return;
    if (!this.answered.has(this.current)) this.skipped.push(this.current.id);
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
    this.refill();
  }

  dropIfLapsed() {
    if (Date.now() - this.renewedAt < LEASE_MS || this.asks.length === this.passed) return;
    this.asks.length = this.passed;
    this.changed();
  }

  /** Keeps a few texts ahead, and the claims on them alive. */
  async refill() {
    this.dropIfLapsed();
    if (this.isClaiming) return;
    this.isClaiming = true;
    try {
      // After a reload or a lost reply, the daemon holds texts for this labeller that are not here.
      if (this.error || Date.now() - this.renewedAt > RENEW_MS) await this.renew();
      const wanted = AHEAD - (this.asks.length - this.passed);
      if (wanted > 0) this.take(await this.claim(wanted));
      this.error = "";
    } catch (error) {
      this.error = /** @type {Error} */ (error).message;
    }
    this.isClaiming = false;
    this.hasClaimed = true;
    this.changed();
  }

  /** Brings the texts ahead into line with those that the daemon holds for this labeller. */
  async renew() {
    const began = Date.now();
    const held = await this.claim(0);
    const keys = new Set(held.map(keyOf));
    this.asks = this.asks.filter((ask, i) => i < this.passed || keys.has(keyOf(ask)));
    this.take(held);
    this.renewedAt = began;
  }

  /** @param {number} count @returns {Promise<Ask[]>} */
  async claim(count) {
    const skip = [...this.skipped];
    const body = { labeller: this.labeller, count, skip, ...this.draw };
    const { asks } = await request(pathOf(this.feed, "asks"), { body, patience: PATIENCE_MS });
    this.skipped.splice(0, skip.length);
    return asks;
  }

  /** @param {Ask[]} asks */
  take(asks) {
    const known = new Set(this.asks.map(keyOf));
    const isOnItsWay = (/** @type {Ask} */ ask) => outbox.unsaved.some((entry) => entry.feed === this.feed && entry.about.text === ask.text);
    this.asks.push(...asks.filter((ask) => !known.has(keyOf(ask)) && !isOnItsWay(ask)));
  }
}

/** @type {Map<string, Queue>} */
const queues = new Map();

/**
 * A queue outlives its view, so that a look at another loses nothing. Each is a labeller of its own to the daemon.
 * @param {string} feed
 * @param {string} kind names the draw
 * @param {Draw} draw
 */
export function queueOf(feed, kind, draw) {
  const key = JSON.stringify([feed, kind]);
  const queue = queues.get(key) ?? new Queue(feed, `${labellerName()} ${kind}`, draw);
  queues.set(key, queue);
  return queue;
}
