// The dashboard. A feed's text reaches the page only as text nodes, and the charts only as images.

/**
 * @typedef {{name: string, labels: string[]}} Feed
 * @typedef {{id: string, text: string, target?: string, guess: string, confidence: number}} Ask
 * @typedef {{event: string, time: string, message: string, rose?: string[], fell?: string[]}} FeedEvent
 * @typedef {{id: number, time: string, records: number}} Checkpoint
 * @typedef {{word: string, label?: string, origin: string}} Word
 * @typedef {{label: string | null, reason?: string, scores?: Record<string, number>, why?: {word: string, weight: number}[]}} Result
 * @typedef {object} Status
 * @property {string} name
 * @property {string} method
 * @property {string} device
 * @property {string} [why_cpu]
 * @property {string} [learner]
 * @property {boolean} frozen
 * @property {string[] | null} input
 * @property {string[]} problems
 * @property {{language: string, share: number}[]} [unknown_languages]
 * @property {number | null} backlog
 * @property {number} learned
 * @property {number} true_labels
 * @property {number | null} accuracy
 * @property {number | null} frozen_accuracy
 * @property {{name: string, share: number}[]} [teachers]
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @type {Map<string, string>} */
const shown = new Map();

/**
 * Fills an element if its data has changed, so that a refresh leaves focus and selection alone.
 * @template Item
 * @param {string} id
 * @param {Item[]} items
 * @param {(item: Item, index: number) => Node} draw
 */
function fill(id, items, draw) {
  const key = JSON.stringify(items);
  if (shown.get(id) !== key) {
    shown.set(id, key);
    byId(id).replaceChildren(...items.map(draw));
  }
}

/** @param {number} share */
const percent = (share) => `${(100 * share).toFixed(0)}%`;
/** @param {string} time */
const when = (time) => make("time", { dateTime: time }, new Date(time).toLocaleString());

// Talking to the daemon.

/** @type {Feed} */
let feed = { name: "", labels: [] };

class Superseded extends Error {}

/**
 * @param {string} path within the feed, or from the root if it starts with a slash
 * @param {object} [body]
 */
async function call(path, body) {
  const name = feed.name;
  const response = await fetch(path.startsWith("/") ? `.${path}` : `v1/feeds/${encodeURIComponent(name)}/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { Authorization: `Bearer ${sessionStorage.token}`, "Labeltide-Shape": "default" },
  }).catch(() => Promise.reject(new Error("The daemon does not answer. This page keeps trying.")));
  if (response.status === 401) {
    signOut();
    throw new Error("That is not this daemon's token.");
  }
  if (!response.ok) throw new Error((await response.json()).error);
  if (name !== feed.name) throw new Superseded();
  return response;
}

/** @param {string} path @param {object} [body] */
const json = async (path, body) => (await call(path, body)).json();

/** @param {string} message */
function trouble(message) {
  byId("trouble").textContent = message;
  byId("trouble").hidden = !message;
}

/** @param {() => Promise<unknown>} action @param {(message: string) => void} [report] */
function attempt(action, report = trouble) {
  return action().catch((error) => error instanceof Superseded || report(error.message));
}

function signOut() {
  sessionStorage.removeItem("token");
  delete document.body.dataset.role;
  byId("sign-in").hidden = false;
  field("token").value = "";
  field("token").focus();
}

// What the feed does.

let frozen = false;

async function showStatus() {
  /** @type {Status[]} */
  const feeds = (await json("/v1/status")).feeds;
  const status = feeds.find(({ name }) => name === feed.name);
  if (!status) return [];
  const facts = [
    ["State", status.problems.length ? "in trouble" : status.frozen ? "frozen" : "learning"],
    ["Method", status.method],
    ...(status.learner ? [["Learner", status.learner]] : []),
    ["Device", status.device, status.why_cpu ?? ""],
    ["Records learned", status.learned.toLocaleString()],
    ["Backlog", status.backlog?.toLocaleString() ?? "unknown"],
    ["True labels", status.true_labels.toLocaleString()],
    ["Live accuracy", status.accuracy === null ? "no labels yet" : percent(status.accuracy)],
    ...(status.frozen_accuracy === null ? [] : [["Without adapting", percent(status.frozen_accuracy)]]),
    ...(status.teachers ?? []).map(({ name, share }) => [`Seen by the ${name}`, percent(share)]),
  ];
  fill("facts", facts, ([name, value, title = ""]) => make("div", { title }, make("dt", {}, name), make("dd", {}, value)));
  frozen = status.frozen;
  byId("freeze").textContent = frozen ? "Resume learning" : "Freeze";
  byId("input").textContent = status.input?.join(", ") ?? "its subject";
  const unknown = (status.unknown_languages ?? []).slice(0, 1).map(
    ({ language, share }) => `${Math.round(100 * share)}% of recent texts are in ${language}, which the model does not know.`,
  );
  return [...status.problems, ...unknown];
}

const isDark = () => (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";

/** @param {HTMLElement} figure */
async function showChart(figure) {
  const image = /** @type {HTMLImageElement} */ (figure.firstElementChild);
  const query = new URLSearchParams({
    span: field("span").value,
    width: String(figure.clientWidth),
    theme: isDark() ? "dark" : "light",
    utc_offset: String(-new Date().getTimezoneOffset()),
  });
  const svg = await (await call(`charts/${figure.dataset.chart}?${query}`)).blob();
  URL.revokeObjectURL(image.src);
  image.hidden = svg.size === 0;
  if (svg.size > 0) image.src = URL.createObjectURL(svg);
}

/** @param {string} title @param {string[] | undefined} words */
function wordList(title, words) {
  return words?.length ? make("div", { className: "note" }, title, ...words.map((word) => make("span", { className: "word" }, word))) : "";
}

async function showEvents() {
  /** @type {FeedEvent[]} */
  const events = await json("events?last=50");
  fill("events", events.reverse(), ({ time, message, rose, fell }) =>
    make("li", {}, when(time), make("div", {}, message), wordList("Rising ", rose), wordList("Falling ", fell)));
}

async function showLexicon() {
  /** @type {Word[]} */
  const words = await json("lexicon");
  fill("lexicon", [...Map.groupBy(words, ({ label }) => label ?? "")], ([label, own]) => {
    const most = 30;
    const seededLast = own.toSorted((a, b) => Number(a.origin === "seeded") - Number(b.origin === "seeded"));
    const tags = seededLast.slice(0, most).map(({ word, origin }) => make("span", { className: `word ${origin}`, title: origin }, word));
    return make("li", {}, make("b", {}, label || "Banned"), " ", ...tags, own.length > most ? `and ${own.length - most} more` : "");
  });
}

/** @param {string} operation @param {object} request */
function operate(operation, request) {
  const say = (/** @type {string} */ message) => (byId("done").textContent = message);
  attempt(async () => say((await json(operation, request)).message), say).then(refresh);
}

async function showCheckpoints() {
  /** @type {Checkpoint[]} */
  const checkpoints = await json("checkpoints");
  fill("checkpoints", checkpoints, ({ id, time, records }) => {
    const onclick = () => confirm(`Go back to the model of checkpoint ${id}? True labels are kept.`) && operate("rollback", { to: id });
    return make("li", {}, make("div", {}, `${id}: ${records.toLocaleString()} records `, when(time)), make("button", { onclick }, "Roll back"));
  });
}

async function exportLog() {
  const href = URL.createObjectURL(await (await call("log")).blob());
  make("a", { href, download: `${feed.name}-log.json` }).click();
  URL.revokeObjectURL(href);
}

// Trying a text.

async function tryText() {
  const text = field("trial").value;
  /** @type {Result} */
  const result = text.trim() ? await json("classify", { text, explain: true }) : { label: null };
  if (text !== field("trial").value) return;
  const why = result.why ?? [];
  const weighty = new Set(why.filter(({ weight }) => weight >= why[0].weight / 3).map(({ word }) => word.replace(/^not /, "").toLowerCase()));
  const pieces = Array.from(new Intl.Segmenter(undefined, { granularity: "word" }).segment(text.slice(0, 20000)), ({ segment }) => segment);
  byId("marked").replaceChildren(...pieces.map((piece) => (weighty.has(piece.toLowerCase()) ? make("mark", {}, piece) : piece)));
  if (result.reason) byId("marked").append(` (no label: ${result.reason})`);
  const best = Object.entries(result.scores ?? {}).sort(([, a], [, b]) => b - a).slice(0, 5);
  fill("scores", best, ([label, value]) =>
    make("label", {}, label === result.label ? make("b", {}, label) : make("span", {}, label), make("progress", { value }), percent(value)));
}

// The queue. Answered and skipped texts stay behind the place, so that a slip can be put right.

/** @type {Ask[]} */
let asks = [];
let place = 0;
let taught = 0;
let typed = ""; // the digits so far of a label's number

async function fetchAsks() {
  for (let before = "", pages = 0; asks.length - place < 3 && before !== "1" && pages < 10; pages++) {
    /** @type {{asks: Ask[], before: number}} */
    const page = await json(`asks?before=${before}`);
    asks.push(...page.asks.filter((ask) => !asks.some(({ text, target }) => text === ask.text && target === ask.target)));
    before = String(page.before);
  }
  showAsk();
}

function showAsk() {
  const ask = asks.at(place);
  byId("question").hidden = !ask;
  byId("no-question").hidden = Boolean(ask);
  if (!ask) return;
  fill("asked", [ask.text], (text) => new Text(text));
  byId("guess").textContent = `${ask.target ? `About: ${ask.target}. ` : ""}Its guess: ${ask.guess}, ${percent(ask.confidence)}.`;
  const digits = String(feed.labels.length).length;
  fill("answers", feed.labels, (label, i) =>
    make("button", { onclick: () => answer(label) }, make("kbd", {}, String(i + 1).padStart(digits, "0")), " ", label));
}

/** @param {number} steps */
function move(steps) {
  place = Math.max(0, Math.min(asks.length, place + steps));
  typed = "";
  showAsk();
  attempt(fetchAsks);
}

let sending = Promise.resolve(); // Labels go in order, so that a correction comes last.

/** @param {string} label */
function answer(label) {
  const ask = asks.at(place);
  if (!ask) return;
  const [path, queue] = [`/v1/feeds/${encodeURIComponent(feed.name)}/labels`, asks];
  byId("queue").focus({ preventScroll: true });
  move(1);
  sending = sending.then(async () => {
    await attempt(async () => {
      await call(path, { text: ask.text, target: ask.target, label });
      byId("taught").textContent = `Saved as ${label}. ${++taught} so far.`;
    }, (message) => {
      byId("taught").textContent = `Not saved, so the text comes again: ${message}`;
      queue.push(ask);
      showAsk();
    });
  });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {Element} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || !document.body.dataset.role || target.matches("input, textarea, select")) return;
  const key = event.key.toLowerCase();
  const ask = asks.at(place);
  if (key === "s" || key === "b") {
    move(key === "s" ? 1 : -1);
  } else if (key === "enter" && ask && feed.labels.includes(ask.guess) && !target.matches("button")) {
    answer(ask.guess);
  } else if (/^\d$/.test(key) && (typed += key).length === String(feed.labels.length).length) {
    const label = feed.labels[Number(typed) - 1];
    typed = "";
    if (label) answer(label);
  }
}

// Keeping it all current.

async function load() {
  /** @type {{role: string, feeds: Feed[]}} */
  const { role, feeds } = await json("/v1/feeds");
  const chosen = feeds.find(({ name }) => name === sessionStorage.feed) ?? feeds[0];
  const changed = chosen.name !== feed.name;
  feed = chosen;
  if (changed) [asks, place] = [[], 0];
  fill("feed", feeds.map(({ name }) => name), (name) => new Option(name));
  field("feed").value = feed.name;
  document.body.dataset.role = role;
  byId("sign-in").hidden = true;
  const work = [fetchAsks(), changed && tryText()];
  if (role === "operator") {
    work.push(showEvents(), showLexicon(), showCheckpoints(), ...Array.from(document.querySelectorAll("figure"), showChart));
  }
  const [problems] = await Promise.all([role === "operator" ? showStatus() : [], Promise.all(work)]);
  trouble(problems.join("\n"));
}

let timer = 0;

/** @param {number} delay in milliseconds */
function refreshIn(delay) {
  clearTimeout(timer);
  timer = setTimeout(async () => {
    const mine = timer;
    if (sessionStorage.token && !document.hidden) await attempt(load);
    if (timer === mine) refreshIn(3000);
  }, delay);
}

const refresh = () => refreshIn(0);

function applyTheme() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  byId("theme").textContent = isDark() ? "Light" : "Dark";
}

function takeLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.token = token;
    history.replaceState(null, "", location.pathname);
  }
  if (sessionStorage.token) refresh();
  else signOut();
}

/** @param {string} id @param {string} type @param {(event: Event) => unknown} act */
function on(id, type, act) {
  byId(id).addEventListener(type, (event) => {
    act(event);
    refresh();
  });
}

on("sign-in", "submit", (event) => {
  event.preventDefault();
  sessionStorage.token = field("token").value.trim();
});
on("sign-out", "click", signOut);
on("feed", "change", () => (sessionStorage.feed = field("feed").value));
on("span", "change", () => (localStorage.span = field("span").value));
on("theme", "click", () => {
  localStorage.theme = isDark() ? "light" : "dark";
  applyTheme();
});
byId("freeze").onclick = () => operate("freeze", { frozen: !frozen });
byId("export").onclick = () => attempt(exportLog);
byId("trial").oninput = () => attempt(tryText);
document.addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", refresh);
addEventListener("resize", () => refreshIn(200));
addEventListener("hashchange", takeLink);

field("span").value = localStorage.span ?? "1h";
applyTheme();
takeLink();
