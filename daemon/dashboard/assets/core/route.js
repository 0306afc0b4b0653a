// The address holds all that a view shows: #/feeds/NAME/VIEW?FILTERS.

import { queryOf, session } from "./daemon.js";
import { Store } from "./ui.js";

/** @typedef {import("./daemon.js").Parameters} Parameters */

/** Stands for the results that have no label, as in the API. */
export const NO_LABEL = "%none";

/** @param {string} feed @param {string} [view] empty for the overview @param {Parameters} [parameters] */
export const addressOf = (feed, view = "", parameters = {}) => `#/feeds/${encodeURIComponent(feed)}${view && "/"}${view}${queryOf(parameters)}`;

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // It names no feed, which the page then says.
  }
}

class Route extends Store {
  /** Empty for the view of all feeds. */
  feed = "";
  view = "";
  query = new URLSearchParams();

  read() {
    // `labeltide token --link` puts the token there. It must not stay in an address that gets shared.
    const token = location.hash.match(/^#token=(.+)/)?.[1];
    if (token) {
      history.replaceState(null, "", location.pathname);
      session.signIn(decode(token));
    }
    const [, feed = "", view = "", query = ""] = location.hash.match(/^#\/feeds\/([^/?]+)\/?([^?]*)(.*)$/) ?? [];
    if (decode(feed) !== this.feed || view !== this.view) scrollTo(0, 0);
    this.feed = decode(feed);
    this.view = view;
    this.query = new URLSearchParams(query);
    this.changed();
  }

  /** @param {string} name */
  get(name) {
    return this.query.get(name) ?? "";
  }

  /** Returns this address with some parameters changed. @param {Parameters} changed */
  with(changed) {
    const present = Object.fromEntries([...this.query.keys()].map((name) => [name, this.query.getAll(name)]));
    return addressOf(this.feed, this.view, { ...present, ...changed });
  }

  /** @param {Parameters} changed */
  set(changed) {
    location.hash = this.with(changed);
  }
}

export const route = new Route();
