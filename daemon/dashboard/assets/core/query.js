// Hooks that load data and run actions.

import { request, session } from "./daemon.js";
import { Store, useEffect, useRef, useState, useStore } from "./ui.js";

/**
 * @template Data
 * @typedef {{data?: Data, error?: import("./daemon.js").RequestError}} Query
 */

/** Changes when an action has changed a feed, so that every query is made again. */
export const changes = new Store();

const RETRY_MS = 3000;

/**
 * Loads data, and keeps it current. What was loaded for another key is never returned, so a view cannot show one feed's data
 * under another's name. After a failure the last data stays, beside the error.
 * @template Data
 * @param {string} key says what is loaded
 * @param {(signal: AbortSignal) => Promise<Data>} load
 * @param {number} every milliseconds between loads, or 0 to load once
 * @returns {Query<Data>}
 */
export function useLoad(key, load, every) {
  const [state, setState] = useState(/** @type {Query<Data> & {key?: string}} */ ({}));
  const { version } = useStore(changes);
  const latestLoad = useRef(load);
  latestLoad.current = load;

  useEffect(() => {
    const abandon = new AbortController();
    let timer = 0;
    async function run() {
      let pause = every;
      try {
        const data = await latestLoad.current(abandon.signal);
        if (abandon.signal.aborted) return;
        setState({ key, data });
      } catch (thrown) {
        if (abandon.signal.aborted) return;
        const error = /** @type {import("./daemon.js").RequestError} */ (thrown);
        setState((old) => ({ key, error, data: old.key === key ? old.data : undefined }));
        if (error.isPassing) pause = RETRY_MS;
      }
      if (pause) runAfter(pause);
    }
    /** @param {number} pause */
    function runAfter(pause) {
      timer = setTimeout(() => (document.hidden || session.trouble ? runAfter(500) : run()), pause);
    }
    run();
    return () => {
      abandon.abort();
      clearTimeout(timer);
    };
  }, [key, every && version]);

  return state.key === key ? state : {};
}

/** @type {(path: string, every?: number) => Query<any>} */
export const useGet = (path, every = 5000) => useLoad(path, (signal) => request(path, { signal }), every);

/** Runs one action at a time, and keeps what came of the last. */
export function useAction() {
  const [outcome, setOutcome] = useState({ isBusy: false, message: "", hasFailed: false });
  const isRunning = useRef(false);

  /** @param {() => Promise<{message: string} | void>} action */
  async function run(action) {
    if (isRunning.current) return;
    isRunning.current = true;
    setOutcome({ isBusy: true, message: "Working…", hasFailed: false });
    try {
      const done = await action();
      setOutcome({ isBusy: false, message: done?.message ?? "", hasFailed: false });
    } catch (thrown) {
      const error = /** @type {import("./daemon.js").RequestError} */ (thrown);
      const doubt = error.timedOut ? " It may still carry this out." : "";
      setOutcome({ isBusy: false, message: error.message + doubt, hasFailed: true });
    }
    isRunning.current = false;
    changes.changed();
  }
  return { ...outcome, run };
}
