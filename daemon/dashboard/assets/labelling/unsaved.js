import { capitalised, counted, labelList } from "../core/format.js";
import { html, useStore } from "../core/ui.js";
import { outbox } from "./outbox.js";

/** @param {import("./outbox.js").Verdict} verdict */
export function inWords({ yes, no }) {
  return no ? [...yes, ...no.map((label) => `not ${label}`)].join(", ") : labelList(yes);
}

/** @param {{entry: import("./outbox.js").Entry}} props */
function Failure({ entry }) {
  return html`
    <li>
      <div class="clipped" dir="auto">“${entry.about.text.slice(0, 200)}”</div>
      <div class="row">
        <span class="grow"><b>${inWords(entry.verdict)}</b> in ${entry.feed}. ${capitalised(entry.error ?? "")}</span>
        ${entry.state === "refused" ? html`
          <button onClick=${() => outbox.retry(entry)}>Try again</button>
          <button onClick=${() => outbox.remove(entry)}>Discard</button>` : "It is being tried again."}
      </div>
    </li>`;
}

/** Lists the labels whose saving has failed, for as long as they are not saved. */
export function Unsaved() {
  const { unsaved } = useStore(outbox);
  const failed = unsaved.filter(({ error }) => error);
  if (failed.length === 0) return null;
  return html`
    <div id="unsaved" class="alarm" role="alert">
      <b>${counted(failed.length, "label")} not saved</b>
      <ul>${failed.map((entry) => html`<${Failure} entry=${entry} />`)}</ul>
    </div>`;
}
