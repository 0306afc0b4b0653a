// Preact, with templates in place of JSX. A value in a template becomes a text node or an attribute, never markup.

import { useLayoutEffect, useState } from "../lib/hooks.js";
import htm from "../lib/htm.js";
import { h } from "../lib/preact.js";

export { useEffect, useId, useLayoutEffect, useRef, useState } from "../lib/hooks.js";
export { render } from "../lib/preact.js";

/** @typedef {import("../lib/preact.js").ComponentChildren} Content */

export const html = /** @type {(strings: TemplateStringsArray, ...values: unknown[]) => Content} */ (htm.bind(h));

/** State that outlives a view. Components that use it are drawn again when it changes. */
export class Store {
  /** @type {Set<() => void>} */
  listeners = new Set();
  version = 0;

  changed() {
    this.version++;
    for (const listener of this.listeners) listener();
  }
}

/**
 * @template {Store} Kind
 * @param {Kind} store
 */
export function useStore(store) {
  const [, setVersion] = useState(store.version);
  useLayoutEffect(() => {
    const listener = () => setVersion(store.version);
    store.listeners.add(listener);
    listener();
    return () => store.listeners.delete(listener);
  }, [store]);
  return store;
}

/** @param {Event} event of an input, a select or a textarea */
export const valueOf = (event) => /** @type {HTMLInputElement} */ (event.target).value;
