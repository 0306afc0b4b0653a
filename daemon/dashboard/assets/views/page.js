// The frame of every view: signing in, navigation, and what must be seen wherever one has scrolled.

import { session } from "../core/daemon.js";
import { capitalised, counted, moment } from "../core/format.js";
import { useGet } from "../core/query.js";
import { addressOf, route } from "../core/route.js";
import { theme } from "../core/theme.js";
import { html, useEffect, useState, useStore, valueOf } from "../core/ui.js";
import { Unsaved } from "../labelling/unsaved.js";
import { Loaded } from "../parts/basics.js";
import { periodInAddress } from "../parts/period.js";
import { Feeds } from "./feeds.js";
import { Labelling } from "./labelling.js";
import { Models } from "./models.js";
import { Overview } from "./overview.js";
import { QualityView } from "./quality.js";
import { Texts } from "./texts.js";

const VIEWS = [
  { path: "", title: "Overview", component: Overview, hasPeriod: true },
  { path: "texts", title: "Texts", component: Texts, hasPeriod: true },
  { path: "labelling", title: "Labelling", component: Labelling },
  { path: "quality", title: "Quality", component: QualityView, hasPeriod: true },
  { path: "models", title: "Models", component: Models },
];

function SignIn() {
  const [token, setToken] = useState("");
  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    session.signIn(token.trim());
    setToken("");
  }
  return html`
    <form id="sign-in" class="card" onSubmit=${submit}>
      <h2>Sign in</h2>
      <p>Run <code>labeltide token</code> on the daemon's box, and paste what it prints.</p>
      <div class="row">
        <input id="token" class="grow" type="password" aria-label="Token" autocomplete="current-password" pattern="[ -~]+" required autofocus
          value=${token} onInput=${(/** @type {Event} */ event) => setToken(valueOf(event))} />
        <button class="main">Sign in</button>
      </div>
    </form>`;
}

function Header() {
  const { isDark } = useStore(theme);
  const names = session.feeds.map(({ name }) => name);
  /** @param {Event} event */
  function choose(event) {
    location.hash = valueOf(event) ? addressOf(valueOf(event), route.view, periodInAddress()) : "#/";
  }
  return html`
    <header>
      <h1><a href="#/">labeltide</a></h1>
      ${session.role && html`
        <select id="feed" aria-label="Feed" value=${route.feed} onChange=${choose}>
          ${session.role === "operator" && html`<option value="">All feeds</option>`}
          ${[...new Set([...names, route.feed])].filter(Boolean).map((name) => html`<option key=${name} value=${name}>${name}</option>`)}
        </select>`}
      ${session.role === "operator" && route.feed && html`
        <nav aria-label="Views">
          ${VIEWS.map(({ path, title, hasPeriod }) => html`
            <a href=${addressOf(route.feed, path, hasPeriod ? periodInAddress() : {})} aria-current=${path === route.view && "page"}>${title}</a>`)}
        </nav>`}
      <span class="grow"></span>
      <button id="theme" class="plain" onClick=${() => theme.toggle()}>${isDark ? "Light" : "Dark"}</button>
      ${session.token && html`<button id="sign-out" class="plain" onClick=${() => session.signOut()}>Sign out</button>`}
    </header>`;
}

function Trouble() {
  if (!session.trouble) return null;
  const age = session.role && session.lastHeard ? ` What you see is from ${moment(session.lastHeard)}.` : "";
  return html`<p id="trouble" class="alarm" role="alert">${session.trouble}${age}${session.token && " This page keeps trying."}</p>`;
}

/** @param {FeedStatus} status */
function problemsOf(status) {
  const unknown = (status.unknown_languages ?? []).slice(0, 1).map(
    ({ language, share }) => `${Math.round(100 * share)}% of recent texts are in ${language}, which the model does not know.`,
  );
  const { host, waiting = 0, problem } = status.webhook ?? {};
  const undelivered = problem ? [`The webhook at ${host} has yet to take ${counted(waiting, "event")}: ${problem}`] : [];
  return [...status.problems.map(capitalised), ...unknown, ...undelivered];
}

const noSuchFeed = () => html`<p class="empty">No feed named “${route.feed}” is running. <a href="#/">See those that are.</a></p>`;

/** The key makes a view start afresh on another feed, so that nothing in it can act on the one before. */
function ForOperator() {
  /** @type {import("../core/query.js").Query<Status>} */
  const query = useGet("v1/status", 3000);
  if (!route.feed) return html`<${Loaded} query=${query}>${(/** @type {Status} */ status) => html`<${Feeds} status=${status} />`}<//>`;
  const feed = session.feeds.find(({ name }) => name === route.feed);
  const status = query.data?.feeds.find(({ name }) => name === route.feed);
  const view = VIEWS.find(({ path }) => path === route.view);
  if (!view) return html`<p class="empty">There is no such view. <a href=${addressOf(route.feed)}>See the feed.</a></p>`;
  return html`
    <${Loaded} query=${query}>${() => html`
      ${status && problemsOf(status).map((problem) => html`<p class="alarm">${problem}</p>`)}
      ${feed && status ? html`<${view.component} key=${feed.name} feed=${feed} status=${status} />` : noSuchFeed()}`}
    <//>`;
}

function ForLabeller() {
  if (!route.feed) return html`<p class="empty">No feed is running.</p>`;
  const feed = session.feeds.find(({ name }) => name === route.feed);
  return feed ? html`<${Labelling} key=${feed.name} feed=${feed} />` : noSuchFeed();
}

/** A labeller has one view, and a daemon with one feed opens on it. */
function redirect() {
  const first = session.feeds.at(0)?.name;
  if (!first) return;
  if (session.role === "labeller" && route.view !== "labelling") {
    location.replace(addressOf(route.feed || first, "labelling"));
  } else if (!location.hash && session.feeds.length === 1) {
    location.replace(addressOf(first));
  }
}

export function Page() {
  useStore(session);
  useStore(route);
  useEffect(redirect);
  useEffect(() => {
    const view = route.feed && VIEWS.find(({ path }) => path === route.view)?.title;
    document.title = [view, route.feed, "labeltide"].filter(Boolean).join(" · ");
  }, [route.feed, route.view]);
  return html`
    <${Header} />
    <main class=${session.role && session.trouble ? "stale" : ""}>
      ${!session.token && html`<${SignIn} />`}
      ${session.role === "operator" && html`<${ForOperator} />`}
      ${session.role === "labeller" && html`<${ForLabeller} />`}
    </main>
    <div id="alerts"><${Trouble} />${session.role && html`<${Unsaved} />`}</div>`;
}
