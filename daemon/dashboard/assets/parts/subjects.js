// New subjects: groups of texts that fit no label. Naming one makes it a label, taught from the examples that stay ticked.

import { pathOf, request, session } from "../core/daemon.js";
import { count, counted } from "../core/format.js";
import { useAction, useGet } from "../core/query.js";
import { html, useState, valueOf } from "../core/ui.js";
import { Card, Outcome } from "./basics.js";

/** @param {{feed: Feed, subject: Subject, action: ReturnType<typeof useAction>}} props */
function Naming({ feed, subject, action }) {
  const [label, setLabel] = useState(subject.words.slice(0, 2).join(" "));
  const [unticked, setUnticked] = useState(/** @type {string[]} */ ([]));
  const confirmed = subject.examples.map(({ id }) => id).filter((id) => !unticked.includes(id));

  /** @param {object} decision */
  function decide(decision) {
    action.run(async () => {
      const done = await request(pathOf(feed.name, "subjects"), { body: { subject: subject.id, ...decision } });
      await session.beat();
      return done;
    });
  }

  /** @param {Event} event */
  function name(event) {
    event.preventDefault();
    decide({ label: label.trim(), examples: confirmed });
  }

  const toggle = (/** @type {string} */ id) => setUnticked(unticked.includes(id) ? unticked.filter((other) => other !== id) : [...unticked, id]);
  return html`
    <form class="subject" onSubmit=${name}>
      <p>${subject.words.map((word) => html`<span class="word">${word}</span>`)}
        <span class="note"> in ${count(subject.texts)} of ${counted(subject.among, "text")}</span></p>
      <ul class="scrolls">${subject.examples.map(({ id, text }) => html`
        <li key=${id}><label dir="auto"><input type="checkbox" checked=${!unticked.includes(id)} onChange=${() => toggle(id)} /> ${text}</label></li>`)}
      </ul>
      <div class="row">
        <input class="grow" aria-label="The new label" required value=${label} onInput=${(/** @type {Event} */ event) => setLabel(valueOf(event))} />
        <button class="main" disabled=${action.isBusy || confirmed.length === 0}>Make it a label, from ${counted(confirmed.length, "example")}</button>
        <button type="button" disabled=${action.isBusy} onClick=${() => decide({ dismiss: true })}>Dismiss</button>
      </div>
    </form>`;
}

/** @param {{feed: Feed}} props */
export function Subjects({ feed }) {
  /** @type {Subject[]} */
  const subjects = useGet(pathOf(feed.name, "subjects")).data ?? [];
  const action = useAction();
  if (subjects.length === 0 && !action.message) return null;
  return html`
    <${Card} id="subjects" title="New subjects" size="whole" note=${subjects.length > 0 && "These texts are alike, and fit no label. Untick those that do not belong."}>
      ${subjects.map((subject) => html`<${Naming} key=${subject.id} feed=${feed} subject=${subject} action=${action} />`)}
      <${Outcome} action=${action} />
    <//>`;
}
