// What all charts share: a uPlot over time that follows its box and the theme, marks of events, and a readout of exact figures.

import { capitalised, isMidnight, secondsOf } from "../core/format.js";
import { theme } from "../core/theme.js";
import { html, useLayoutEffect, useRef, useState, useStore } from "../core/ui.js";
import uPlot from "../lib/uplot.js";

/**
 * @typedef {object} Spot where a pointer is
 * @property {number} time in Unix seconds
 * @property {number} value on the vertical axis
 * @property {number} left as a share of the chart's width
 * @property {boolean} isPinned by a tap, so that the readout's links can be reached
 *
 * @typedef {object} Props
 * @property {string} title for those who cannot see it
 * @property {number} height
 * @property {number} from in Unix seconds
 * @property {number} to
 * @property {number} top of the vertical axis
 * @property {(value: number) => string} format of the vertical axis
 * @property {FeedEvent[]} events
 * @property {(plot: uPlot) => void} paint
 * @property {(spot: Spot) => import("../core/ui.js").Content} readout
 * @property {(spot: Spot) => void} [onPick]
 * @property {(from: number, to: number) => void} [onZoom]
 */

const DAY = 86_400;
const LEAST_DRAG = 8; // pixels

export const ink = () => (theme.isDark ? "#9ba8b4" : "#56626d");
const gridColour = () => (theme.isDark ? "#2b343d" : "#e6eaee");

/** @param {number[]} ticks in Unix seconds @param {number} step between them */
function timeTicks(ticks, step) {
  return ticks.map((tick) => {
    const date = new Date(1000 * tick);
    if (step >= 28 * DAY) return date.toLocaleDateString(undefined, { month: "short", year: "numeric" });
    if (step >= DAY || isMidnight(date)) return date.toLocaleDateString(undefined, { month: "short", day: "numeric" });
    return date.toLocaleTimeString(undefined, { timeStyle: step < 60 ? "medium" : "short", hourCycle: "h23" });
  });
}

/** Each event is a triangle above the plot. @param {uPlot} plot @param {Props} props */
function markEvents(plot, { events, from, to }) {
  const { ctx, bbox } = plot;
  const size = 5 * devicePixelRatio;
  ctx.fillStyle = theme.isDark ? "#e2e8ee" : "#1c252d";
  for (const time of events.map((event) => secondsOf(event.time)).filter((time) => time >= from && time <= to)) {
    const x = plot.valToPos(time, "x", true);
    ctx.beginPath();
    ctx.moveTo(x, bbox.top - 1);
    ctx.lineTo(x - size, bbox.top - 2 * size);
    ctx.lineTo(x + size, bbox.top - 2 * size);
    ctx.fill();
  }
}

/** @param {{current: Props}} latest @param {number} width @returns {uPlot.Options} */
function optionsOf(latest, width) {
  const axis = { stroke: ink, font: "12px system-ui, sans-serif", ticks: { show: false } };
  /** @param {uPlot} plot */
  function draw(plot) {
    plot.ctx.save();
    latest.current.paint(plot);
    markEvents(plot, latest.current);
    plot.ctx.restore();
  }
  /** @param {uPlot} plot */
  function zoom(plot) {
    const { left, width } = plot.select;
    if (width >= LEAST_DRAG) latest.current.onZoom?.(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  }
  return {
    width,
    height: latest.current.height,
    padding: [14, 26, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: Boolean(latest.current.onZoom), setScale: false, dist: LEAST_DRAG } },
    scales: { x: { range: () => [latest.current.from, latest.current.to] }, y: { range: () => [0, latest.current.top] } },
    series: [{}, { paths: () => null, points: { show: false } }],
    axes: [
      { ...axis, size: 30, space: 70, grid: { show: false }, ticks: { stroke: ink, width: 1, size: 4 },
        values: (_plot, ticks, _axis, _space, step) => timeTicks(ticks, step) },
      { ...axis, size: 44, gap: 4, grid: { stroke: gridColour, width: 1 }, values: (_plot, ticks) => ticks.map(latest.current.format) },
    ],
    hooks: { draw: [draw], setSelect: [zoom] },
  };
}

/** @param {Props} props */
export function Plot(props) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const plot = useRef(/** @type {uPlot | null} */ (null));
  const latest = useRef(props);
  latest.current = props;
  const [spot, setSpot] = useState(/** @type {Spot | null} */ (null));
  const { isDark } = useStore(theme);

  useLayoutEffect(() => {
    const element = /** @type {HTMLElement} */ (box.current);
    const made = new uPlot(optionsOf(latest, element.clientWidth), [[], []], element);
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: props.height }));
    observer.observe(element);
    plot.current = made;

    /** @param {MouseEvent} event @param {boolean} isPinned @returns {Spot} */
    function spotOf(event, isPinned) {
      const { left, top } = made.over.getBoundingClientRect();
      const time = made.posToVal(event.clientX - left, "x");
      const value = made.posToVal(event.clientY - top, "y");
      return { time, value, left: (event.clientX - element.getBoundingClientRect().left) / element.clientWidth, isPinned };
    }
    let isTouch = false;
    made.over.addEventListener("pointerdown", (event) => (isTouch = event.pointerType === "touch"));
    made.over.addEventListener("pointermove", (event) => event.pointerType !== "touch" && setSpot(spotOf(event, false)));
    made.over.addEventListener("pointerleave", (event) => event.pointerType !== "touch" && setSpot(null));
    made.over.addEventListener("click", (event) => (isTouch ? setSpot(spotOf(event, true)) : latest.current.onPick?.(spotOf(event, false))));
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, []);

  // uPlot draws the axes, and needs only the corners for that.
  useLayoutEffect(() => plot.current?.setData([[props.from, props.to], [0, props.top]]), [props.paint, isDark]);

  const readout = spot && props.readout(spot);
  const side = spot && (spot.left < 0.5 ? { left: `calc(${100 * spot.left}% + 14px)` } : { right: `calc(${100 - 100 * spot.left}% + 14px)` });
  return html`
    <figure class=${props.onPick ? "pickable" : ""}>
      <div ref=${box} role="img" aria-label=${props.title}></div>
      ${readout && html`<div class="readout ${spot.isPinned ? "pinned" : ""}" style=${side}>${readout}</div>`}
    </figure>`;
}

/** Lists the events from a time up to another, for a readout. @param {FeedEvent[]} events @param {number} from @param {number} to */
export function eventsIn(events, from, to) {
  const most = 3;
  const found = events.filter(({ time }) => secondsOf(time) >= from && secondsOf(time) < to);
  return html`
    ${found.slice(0, most).map(({ message }) => html`<p class="note">▼ ${capitalised(message)}</p>`)}
    ${found.length > most && html`<p class="note">and ${found.length - most} more</p>`}`;
}
