// Charts of a feed's history, which goes by the daemon's clock.

import { compact, rounded, span, timeOf } from "../core/format.js";
import { route } from "../core/route.js";
import { html } from "../core/ui.js";
import { Choice, Swatch } from "../parts/basics.js";
import { eventsIn, ink, Plot } from "./plot.js";

/** @typedef {{name: string, of: (point: Point) => number | null}} Measure null leaves a gap */

const COLOURS = ["#2a85c2", "#8d99a5"];
const SPANS = [["5m", "Last 5 minutes"], ["1h", "Last hour"], ["24h", "Last 24 hours"], ["168h", "Last 7 days"], ["720h", "Last 30 days"]];

export const spanInAddress = () => route.get("span") || "1h";

export function SpanPicker() {
  return html`<${Choice} name="Span" value=${spanInAddress()} options=${SPANS} onChoose=${(/** @type {string} */ span) => route.set({ span })} />`;
}

/** @param {Point} point */
const middleOf = ({ start, seconds }) => start + seconds / 2;

/** @param {import("../lib/uplot.js").default} plot @param {Point[]} points @param {(number | null)[]} values @param {string} colour */
function paintLine(plot, points, values, colour) {
  const line = new Path2D();
  const dots = new Path2D();
  const radius = 2.5 * devicePixelRatio;
  values.forEach((value, i) => {
    if (value === null) return;
    const x = plot.valToPos(middleOf(points[i]), "x", true);
    const y = plot.valToPos(value, "y", true);
    const startsRun = (values[i - 1] ?? null) === null;
    if (startsRun) line.moveTo(x, y);
    else line.lineTo(x, y);
    if (startsRun && (values[i + 1] ?? null) === null) {
      dots.moveTo(x, y);
      dots.arc(x, y, radius, 0, 2 * Math.PI);
    }
  });
  Object.assign(plot.ctx, { strokeStyle: colour, fillStyle: colour, lineWidth: 1.5 * devicePixelRatio, lineJoin: "round" });
  plot.ctx.stroke(line);
  plot.ctx.fill(dots);
}

/** @param {import("../lib/uplot.js").default} plot @param {number} threshold */
function paintThreshold(plot, threshold) {
  const { ctx, bbox } = plot;
  const y = plot.valToPos(threshold, "y", true);
  Object.assign(ctx, { strokeStyle: ink(), fillStyle: ink(), lineWidth: devicePixelRatio, textAlign: "left", textBaseline: "bottom" });
  ctx.setLineDash([4 * devicePixelRatio]);
  ctx.stroke(new Path2D(`M ${bbox.left} ${y} h ${bbox.width}`));
  ctx.setLineDash([]);
  ctx.fillText("threshold", bbox.left + 4, y - 2);
}

/**
 * @param {object} props
 * @param {Point[]} props.points
 * @param {Measure[]} props.measures
 * @param {FeedEvent[]} props.events
 * @param {string} props.empty what to say if there is nothing to draw
 * @param {string} [props.unit]
 * @param {number} [props.threshold]
 * @param {number} [props.top]
 */
export function Lines({ points, measures, events, empty, unit = "", threshold = 0, top }) {
  const series = measures.map(({ name, of }, i) => ({ name, colour: COLOURS[i], values: points.map(of) }));
  const drawn = series.filter(({ values }) => values.some((value) => value !== null));
  if (drawn.length === 0) return html`<p class="empty">${empty}</p>`;
  const highest = Math.max(threshold, ...drawn.flatMap(({ values }) => values.map((value) => value ?? 0)));
  const noticed = events.map((event) => ({ ...event, time: event.noticed ?? event.time }));
  const last = points[points.length - 1];

  /** @param {import("../lib/uplot.js").default} plot */
  function paint(plot) {
    if (threshold) paintThreshold(plot, threshold);
    for (const { values, colour } of drawn.toReversed()) paintLine(plot, points, values, colour);
  }

  /** It goes to the nearest point that has a value, since one may be narrower than a pixel. @param {import("./plot.js").Spot} spot */
  function readout({ time }) {
    const distanceOf = (/** @type {number} */ i) => Math.abs(middleOf(points[i]) - time);
    const places = [...points.keys()].filter((i) => drawn.some(({ values }) => values[i] !== null));
    const place = places.reduce((best, i) => (distanceOf(i) < distanceOf(best) ? i : best));
    const { start, seconds } = points[place];
    const near = (last.start - points[0].start) / 50;
    return html`
      <b>${span(timeOf(start), timeOf(start + seconds))}</b>
      <table>${drawn.map(({ name, colour, values: { [place]: value } }) => html`
        <tr><td><${Swatch} colour=${colour} />${name}</td><td class="number">${value === null ? "–" : rounded(value) + unit}</td></tr>`)}
      </table>
      ${eventsIn(noticed, time - near, time + near)}`;
  }

  return html`
    <${Plot} title="${drawn.map(({ name }) => name).join(" and ")} over time" height=${170} from=${points[0].start} to=${last.start + last.seconds}
      top=${top ?? (1.15 * highest || 1)} format=${(/** @type {number} */ value) => compact(value) + (unit === "%" ? unit : "")}
      events=${noticed} paint=${paint} readout=${readout} />
    <p class="row note">${drawn.map(({ name, colour }) => html`<span><${Swatch} colour=${colour} />${name}</span>`)}</p>`;
}
