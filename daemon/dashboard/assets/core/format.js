// Numbers and times, as the browser's locale writes them.

/** @param {number} n */
export const count = (n) => n.toLocaleString();

/** @param {number} n @param {string} noun that takes an s */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} share */
export const percent = (share, decimals = 0) => `${(100 * share).toFixed(decimals)}%`;

/** @param {number} n */
export const rounded = (n) => n.toLocaleString(undefined, Math.abs(n) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

/** @param {number} n */
export const compact = (n) => n.toLocaleString(undefined, { notation: "compact", maximumSignificantDigits: 3 });

/** @param {Estimate} estimate */
export const interval = ({ low, high }, decimals = 0) => `${(100 * low).toFixed(decimals)}–${percent(high, decimals)}`;

/** @param {string} sentence */
export const capitalised = (sentence) => sentence.charAt(0).toUpperCase() + sentence.slice(1);

/** @param {string} time */
export const secondsOf = (time) => Date.parse(time) / 1000;

/** @param {number} seconds */
export const timeOf = (seconds) => new Date(1000 * seconds).toISOString().replace(".000", "");

const days = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const minutes = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });
const seconds = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
const zones = new Intl.DateTimeFormat(undefined, { timeZoneName: "short" });

export const zone = days.resolvedOptions().timeZone;

/** @param {string | Date} time */
export const moment = (time) => seconds.format(new Date(time));

/** @param {Date} date */
export const isMidnight = (date) => date.getHours() + date.getMinutes() + date.getSeconds() === 0;

/** @param {Date} date */
function isNearClockChange(date) {
  const offsetAt = (/** @type {number} */ hours) => new Date(date.getTime() + hours * 3_600_000).getTimezoneOffset();
  return offsetAt(-2) !== offsetAt(2);
}

/** Names the span from a time up to another. An hour that a clock change repeats gets its zone. @param {string} from @param {string} to */
export function span(from, to) {
  const start = new Date(from);
  const end = new Date(to);
  if (!(start < end)) return "an empty period";
  if (isMidnight(start) && isMidnight(end)) return days.formatRange(start, new Date(end.getTime() - 1));
  const format = start.getSeconds() || end.getSeconds() ? seconds : minutes;
  if (!isNearClockChange(start) && !isNearClockChange(end)) return format.formatRange(start, end);
  const zoned = (/** @type {Date} */ date) => `${format.format(date)} ${zones.formatToParts(date).at(-1)?.value}`;
  return `${zoned(start)} – ${zoned(end)}`;
}

/** @param {string[]} labels */
export const labelList = (labels) => labels.join(", ") || "none of these";
