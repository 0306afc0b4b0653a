// Talking to the daemon: the token, requests that cannot hang, and whether it answers.

import { Store } from "./ui.js";

const PATIENCE_MS = 20_000;
const HEARTBEAT_MS = 3000;
const HEARTBEAT_PATIENCE_MS = 5000;

export class RequestError extends Error {
  /** @param {string} message @param {number} status 0 without an answer */
  constructor(message, status, timedOut = false) {
    super(message);
    this.status = status;
    this.timedOut = timedOut;
  }

  /** Whether the same request may yet succeed. */
  get isPassing() {
    return [0, 401, 408, 429].includes(this.status) || this.status >= 500;
  }
}

/** @typedef {{body?: unknown, patience?: number, signal?: AbortSignal}} Options */

/** @param {Response} response */
async function refusalOf(response) {
  const reply = await response.json().catch(() => ({}));
  return new RequestError(reply.error ?? `The answer was HTTP ${response.status}.`, response.status);
}

/**
 * The limit on time covers the reply's body too.
 * @template Reply
 * @param {string} path relative, so that the page also works below a proxy's prefix
 * @param {Options} options
 * @param {(response: Response) => Promise<Reply>} read
 */
async function exchange(path, { body, patience = PATIENCE_MS, signal }, read) {
  const deadline = AbortSignal.timeout(patience);
  const token = session.token;
  try {
    const response = await fetch(path, {
      method: body ? "POST" : "GET",
      body: body ? JSON.stringify(body) : undefined,
      headers: { Authorization: `Bearer ${token}`, "Labeltide-Shape": "default" },
      signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
    });
    if (response.status === 401 && token === session.token) session.signOut("That is not this daemon's token.");
    if (!response.ok) throw await refusalOf(response);
    return await read(response);
  } catch (error) {
    if (error instanceof RequestError) throw error;
    throw new RequestError(deadline.aborted ? "The daemon did not answer in time." : "The daemon does not answer.", 0, deadline.aborted);
  }
}

/** @type {(path: string, options?: Options) => Promise<any>} */
export const request = (path, options = {}) => exchange(path, options, async (response) => JSON.parse((await response.text()) || "null"));

/** Saves a reply as a file. A plain link cannot, since it would not send the token. @param {string} path @param {string} name */
export async function download(path, name) {
  const blob = await exchange(path, { patience: 600_000 }, (response) => response.blob());
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

/** @typedef {Record<string, string | number | string[] | undefined>} Parameters */

/** Writes a query, with its question mark, and without what is empty. @param {Parameters} parameters */
export function queryOf(parameters) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values ?? []].flat()) {
      if (value !== "") query.append(name, String(value));
    }
  }
  return query.size ? `?${query}` : "";
}

/** @param {string} feed @param {string} route @param {Parameters} [parameters] */
export const pathOf = (feed, route, parameters = {}) => `v1/feeds/${encodeURIComponent(feed)}/${route}${queryOf(parameters)}`;

class Session extends Store {
  token = sessionStorage.getItem("token") ?? "";
  /** Empty until the daemon has taken the token. */
  role = "";
  /** @type {Feed[]} */
  feeds = [];
  /** Why the last heartbeat or sign-in failed. */
  trouble = "";
  /** @type {Date | undefined} */
  lastHeard;

  /** @param {string} token */
  signIn(token) {
    sessionStorage.setItem("token", token);
    this.token = token;
    this.role = "";
    this.trouble = "";
    this.changed();
    this.beat();
  }

  signOut(why = "") {
    sessionStorage.removeItem("token");
    this.token = "";
    this.role = "";
    this.feeds = [];
    this.trouble = why;
    this.changed();
  }

  async beat() {
    const token = this.token;
    if (!token) return;
    try {
      const { role, feeds } = await request("v1/feeds", { patience: HEARTBEAT_PATIENCE_MS });
      if (token !== this.token) return;
      Object.assign(this, { role, feeds, trouble: "", lastHeard: new Date() });
    } catch (error) {
      if (token !== this.token) return;
      this.trouble = /** @type {Error} */ (error).message;
    }
    this.changed();
  }

  async keepBeating() {
    if (!document.hidden || !this.role) await this.beat();
    setTimeout(() => this.keepBeating(), HEARTBEAT_MS);
  }
}

export const session = new Session();
