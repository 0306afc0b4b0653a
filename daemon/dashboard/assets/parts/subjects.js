// New subjects: groups of texts that fit no label. Naming one makes it a label, taught from the examples that stay ticked.

import { pathOf, request, session } from "../core/daemon.js";
import { count, counted } from "../core/format.js";
import { useAction } from "../core/query.js";
import { html, useState, valueOf } from "../core/ui.js";
import { Card, Outcome } from "./basics.js";

/** @param {{feed: Feed, subject: Subject, action: ReturnType<typeof useAction>}} props */
function Naming({ feed, subject, action }) {
  const [label, setLabel] = useState(subject.words.slice(0, 2).join(" "));
  const [unticked, setUnticked] = useState(/** @type {number[]} */ ([]));
  const confirmed = subject.examples.map(({ number }) => number).filter((number) => !unticked.includes(number));

  /** @param {object} decision */
  function decide(decision) {
    action.run(async () => {
      const done = await request(pathOf(feed.name, "subjects"), { body: { id: subject.id, ...decision } });
      await session.beat();
      return done;
    });
  }

  /** @param {Event} event */
  function name(event) {
    event.preventDefault();
    decide({ action: "name", label: label.trim(), examples: confirmed });
  }

  /** @param {number} number */
  function toggle(number) {
    setUnticked(unticked.includes(number) ? unticked.filter((other) => other !== number) : [...unticked, number]);
  }

  const cannotTeach = action.isBusy || confirmed.length === 0;
  return html`
    <form class="subject" onSubmit=${name}>
      <p>${subject.words.map((word) => html`<span class="word">${word}</span>`)}
        <span class="note"> in ${count(subject.texts)} of ${counted(subject.among, "text")}</span></p>
      <ul>${subject.examples.map(({ number, text }) => html`
        <li key=${number}>
          <label dir="auto"><input type="checkbox" checked=${!unticked.includes(number)} onChange=${() => toggle(number)} /> ${text}</label>
        </li>`)}
      </ul>
      <div class="row">
        <input id="subject-${subject.id}" class="grow" aria-label="The new label" required
          value=${label} onInput=${(/** @type {Event} */ event) => setLabel(valueOf(event))} />
        <button class="main" disabled=${cannotTeach}>Make it a label, from ${counted(confirmed.length, "example")}</button>
        ${(feed.allow_none || feed.multi_label) && html`
          <button type="button" disabled=${cannotTeach} onClick=${() => decide({ action: "none", examples: confirmed })}>They have no label</button>`}
        <button type="button" disabled=${action.isBusy} onClick=${() => decide({ action: "dismiss" })}>Dismiss</button>
      </div>
    </form>`;
}

/** @param {{feed: Feed, subjects: Subject[]}} props */
export function Subjects({ feed, subjects }) {
  const action = useAction();
  if (subjects.length === 0 && !action.message) return null;
  return html`
    <${Card} id="subjects" title="New subjects" size="whole"
      note=${subjects.length > 0 && "These texts are alike, and fit no label. Untick those that do not belong."}>
      ${subjects.map((subject) => html`<${Naming} key=${subject.id} feed=${feed} subject=${subject} action=${action} />`)}
      <${Outcome} action=${action} />
    <//>`;
}
