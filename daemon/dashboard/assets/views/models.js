// The model that serves, a candidate beside it, and the checkpoints before it.

import { download, pathOf, request } from "../core/daemon.js";
import { counted, percent } from "../core/format.js";
import { useAction, useGet } from "../core/query.js";
import { addressOf } from "../core/route.js";
import { html } from "../core/ui.js";
import { Card, Fact, Label, Loaded, Outcome, Shortened, Time } from "../parts/basics.js";
import { Candidate } from "../parts/shadow.js";
import { State } from "../parts/status.js";

const REASONS = new Map([
  ["routine", "Taken in the usual course."],
  ["operation", "Taken after an operator's command."],
  ["update", "Taken after an update of the model."],
  ["promotion", "Taken when a candidate was promoted."],
  ["replaced", "Kept because another model replaced it."],
]);

/** @param {{feed: Feed, status: FeedStatus}} props */
function Serving({ feed, status }) {
  const action = useAction();
  const freeze = () => action.run(() => request(pathOf(feed.name, "freeze"), { body: { frozen: !status.frozen } }));
  /** @param {string} route @param {string} ending */
  const save = (route, ending) => () => action.run(() => download(pathOf(feed.name, route), feed.name + ending));
  return html`
    <${Card} id="serving" title="The model that serves">
      <dl class="facts">
        <${Fact} name="State"><${State} status=${status} /><//>
        <${Fact} name="Method" detail=${status.model}>${status.method}<//>
        ${status.encoder && html`<${Fact} name="Encoder">${status.encoder}<//>`}
        <${Fact} name="Device" detail=${status.why_cpu}>${status.device}<//>
        ${status.learner && html`<${Fact} name="Learns on">${status.learner}<//>`}
        <${Fact} name="Labels">${feed.labels.length}<//>
        ${status.precision && html`
          <${Fact} name="Holds a precision of" detail="by answering ${percent(status.precision.answered)} of texts">${percent(status.precision.target)}<//>`}
        ${status.teachers?.map(({ name, share, limit }) => html`
          <${Fact} name="Seen by the ${name}" detail="of at most ${percent(limit)}">${percent(share)}<//>`)}
      </dl>
      ${status.promoted && html`
        <p class="note">A promotion lays over the config: ${status.promoted.map((setting) => html`<code class="word">${setting}</code>`)}</p>`}
      <div class="row">
        <button id="freeze" disabled=${action.isBusy} onClick=${freeze}>${status.frozen ? "Resume learning" : "Freeze"}</button>
        <button disabled=${action.isBusy} onClick=${save("model-file", ".model")}>Download the model</button>
        <button id="log" disabled=${action.isBusy} onClick=${save("log", "-log.json")}>Export the log</button>
      </div>
      <${Outcome} action=${action} />
    <//>`;
}

/** @param {{feed: Feed}} props */
function Checkpoints({ feed }) {
  const action = useAction();
  /** @param {number} id */
  function rollBack(id) {
    const isMeant = confirm(`Take ${feed.name} back to the model of checkpoint ${id}? True labels are kept.`);
    if (isMeant) action.run(() => request(pathOf(feed.name, "rollback"), { body: { to: id } }));
  }
  /** @param {Checkpoint[]} checkpoints */
  const draw = (checkpoints) => html`
    <ul class="list">${checkpoints.map((checkpoint) => html`
      <li key=${checkpoint.id} class="row">
        <div class="grow">
          <div class="row">
            <b>Checkpoint ${checkpoint.id}</b>
            ${checkpoint.serves && html`<span class="badge good">serves, with what it has learned since</span>`}
            ${checkpoint.undone && html`<span class="badge">undone</span>`}
            <${Time} time=${checkpoint.time} />
          </div>
          <div class="note">
            ${REASONS.get(checkpoint.reason)} Holds ${counted(checkpoint.records, "text")}, ${counted(checkpoint.true_labels, "true label")} and${" "}
            <span title=${checkpoint.labels.join(", ")}>${counted(checkpoint.labels.length, "label")}</span>, by ${checkpoint.method}.
          </div>
        </div>
        <button class="small" disabled=${action.isBusy} onClick=${() => rollBack(checkpoint.id)}>Roll back</button>
      </li>`)}
    </ul>`;
  return html`
    <${Card} id="checkpoints" title="Checkpoints">
      <${Outcome} action=${action} />
      <${Loaded} query=${useGet(pathOf(feed.name, "checkpoints"))}>${(/** @type {Checkpoint[]} */ all) => html`<${Shortened} rows=${all}>${draw}<//>`}<//>
    <//>`;
}

/** @param {{feed: Feed}} props */
function Lexicon({ feed }) {
  const most = 24;
  /** @param {[string, LexiconWord[]]} group */
  function drawGroup([label, words]) {
    const distinct = [...new Map(words.map((each) => [each.word, each])).values()]; // A word may be both taught and learned.
    const seededLast = distinct.sort((a, b) => Number(a.origin === "seeded") - Number(b.origin === "seeded"));
    return html`
      <li key=${label}>
        <div>${label ? html`<${Label} feed=${feed} label=${label} />` : "Banned"}</div>
        ${seededLast.slice(0, most).map(({ word, origin }) => html`
          <a class="word ${origin}" title=${origin} href=${addressOf(feed.name, "texts", { words: word })}>${word}</a>`)}
        ${distinct.length > most && html`<span class="note">and ${distinct.length - most} more</span>`}
      </li>`;
  }
  /** @param {LexiconWord[]} words */
  function draw(words) {
    if (words.length === 0) return html`<p class="empty">No words yet. They come from seed words, true labels and the stream.</p>`;
    return html`
      <${Shortened} rows=${[...Map.groupBy(words, ({ label }) => label ?? "")]} most=${6} nameOf=${(/** @type {[string]} */ [label]) => label}>
        ${(/** @type {[string, LexiconWord[]][]} */ groups) => html`<ul class="list">${groups.map(drawGroup)}</ul>`}
      <//>`;
  }
  return html`
    <${Card} id="lexicon" title="Words that it goes by" note="Those in a blue frame were learned from the stream.">
      <${Loaded} query=${useGet(pathOf(feed.name, "lexicon"), 15_000)}>${draw}<//>
    <//>`;
}

/** @param {{feed: Feed, status: FeedStatus}} props */
export function Models({ feed, status }) {
  const promotion = useAction();
  return html`
    <${Serving} feed=${feed} status=${status} />
    <${Card} id="candidate" title="Candidate">
      ${status.has_shadow
        ? html`<${Candidate} feed=${feed} action=${promotion} />`
        : html`<p class="note">There is none. To try other settings on the same texts before switching, give the feed a <code>shadow</code> in its config.</p>`}
      <${Outcome} action=${promotion} />
    <//>
    <div class="halves"><${Checkpoints} feed=${feed} /><${Lexicon} feed=${feed} /></div>`;
}
