// The period of the records' own time that a view shows: one of the presets, or `from` and `to`.

import { timeOf } from "../core/format.js";
import { route } from "../core/route.js";
import { html, useLayoutEffect, useRef, useState, valueOf } from "../core/ui.js";
import { Choice } from "./basics.js";

const PRESETS = [["", "All time"], ["1h", "Last hour"], ["24h", "Last 24 hours"], ["7d", "Last 7 days"], ["30d", "Last 30 days"]];

export const periodInAddress = () => ({ period: route.get("period"), from: route.get("from"), to: route.get("to") });

export const hasPeriod = () => Object.values(periodInAddress()).some(Boolean);

/** Returns the period as the API takes it. A preset of days begins at a local midnight. */
export function bounds() {
  const [, amount, unit] = route.get("period").match(/^(\d{1,4})([hd])$/) ?? [];
  if (!unit) return { from: route.get("from"), to: route.get("to") };
  const to = 60 * Math.ceil(Date.now() / 60_000);
  if (unit === "h") return { from: timeOf(to - 3600 * Number(amount)), to: timeOf(to) };
  const now = new Date();
  const from = new Date(now.getFullYear(), now.getMonth(), now.getDate() - Number(amount) + 1);
  return { from: timeOf(from.getTime() / 1000), to: timeOf(to) };
}

/** Writes a time as an input of local times holds it. @param {string} time */
function local(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return "";
  return new Date(date.getTime() - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, 16);
}

/** @param {{name: "from" | "to", title: string}} props */
function Bound({ name, title }) {
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  const value = local(bounds()[name]);
  // It follows the address, except while someone types in it.
  useLayoutEffect(() => {
    if (input.current && input.current !== document.activeElement) input.current.value = value;
  }, [value]);

  /** @param {Event} event */
  function onChange(event) {
    const typed = Date.parse(valueOf(event));
    const isHalfTyped = typed < 0; // as the year 0020 is, on the way to 2026
    if (!isHalfTyped) route.set({ ...bounds(), period: "", [name]: Number.isNaN(typed) ? "" : timeOf(typed / 1000) });
  }
  return html`<label>${title} <input ref=${input} type="datetime-local" name=${name} onChange=${onChange} /></label>`;
}

export function PeriodPicker() {
  const [wantsDates, setWantsDates] = useState(false);
  const hasDates = wantsDates || Boolean(route.get("from") || route.get("to"));
  /** @param {string} period */
  function choose(period) {
    setWantsDates(period === "dates");
    if (period !== "dates") route.set({ period, from: "", to: "" });
  }
  return html`
    <div class="row period">
      <${Choice} name="Period" value=${hasDates ? "dates" : route.get("period")} options=${[...PRESETS, ["dates", "Between…"]]} onChoose=${choose} />
      ${hasDates && html`<${Bound} name="from" title="From" /><${Bound} name="to" title="to" />`}
    </div>`;
}
