// A line chart over time. Only the lines are SVG, so that they stretch to any width and the labels do not.

import { h } from "../core/dom.js";
import { redraw } from "../core/live.js";

/** @typedef {{name: string, values: (number | null)[], colour: number}} Series */
/** Across a longer silence than `gap` no line is drawn, as nothing is known.
 * @typedef {{times: number[], from: number, to: number, gap: number, label: (time: number) => string}} Axis */

const [WIDTH, HEIGHT] = [600, 100];
const COLOURS = 10;

/** The time that every chart reads out; the latest if null. @type {number | null} */
let pointedAt = null;

/** @param {number | null | undefined} at */
function point(at) {
  pointedAt = at ?? null;
  redraw();
}

/** When the colours run out they are used again, dashed. @param {number} colour */
const look = (colour) => `series-${colour % COLOURS}${Math.floor(colour / COLOURS) % 2 ? ".dashed" : ""}`;

/** A round number no smaller than `most`, whose half is round too. @param {number} most */
function roundUp(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([1, 2, 4, 6, 8].find((multiple) => multiple * power >= most) ?? 10);
}

/** @param {string} title @param {Axis} axis @param {Series[]} series @param {(value: number) => string} format */
export function chart(title, { times, from, to, gap, label }, series, format) {
  const top = roundUp(Math.max(2, ...series.map(({ values }) => Math.max(0, ...values.map(Number)))));
  const x = (/** @type {number} */ time) => (((time - from) / (to - from)) * WIDTH).toFixed(1);
  const nearest = (/** @type {number} */ time) =>
    times.reduce((best, each, at) => (Math.abs(each - time) < Math.abs(times[best] - time) ? at : best), 0);
  const shown = pointedAt === null ? times.length - 1 : nearest(pointedAt);
  const isKnown = pointedAt !== null || to - times[shown] < gap;

  const line = (/** @type {Series} */ { values, colour }) => {
    const steps = values.map((value, at) => {
      if (value === null) return "";
      const place = `${x(times[at])} ${(HEIGHT * (1 - value / top)).toFixed(1)}`;
      return at > 0 && values[at - 1] !== null && times[at] - times[at - 1] < gap ? `L${place}` : `M${place}h0`;
    });
    return h(`path.line.${look(colour)}`, { key: colour, d: steps.join("") });
  };
  const key = (/** @type {Series} */ { name, values, colour }) => {
    const value = isKnown ? values[shown] : null;
    return h("li", { key: colour }, h(`i.${look(colour)}`), name, h("b", {}, value === null ? "–" : format(value)));
  };
  const onpointermove = (/** @type {PointerEvent & {currentTarget: Element}} */ event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const time = times[nearest(from + ((event.clientX - left) / width) * (to - from))];
    if (time !== pointedAt) point(time);
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) point(times[Math.max(0, shown + step)]);
  };
  const help = `${title}. The left and right arrow keys choose the time that the legend shows.`;
  const rest = () => point(null);
  const plot = h(
    "div.plot",
    { tabindex: 0, role: "img", "aria-label": help, onpointermove, onkeydown, onpointerleave: rest, onblur: rest },
    h(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" },
      h("path.grid", { d: [0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${WIDTH}`).join("") }),
      series.map(line),
      pointedAt !== null && h("path.pointer", { d: `M${x(times[shown])} 0V${HEIGHT}` }),
    ),
  );
  const labels = (/** @type {string[]} */ texts) => texts.map((text) => h("span", {}, text));
  return h(
    "figure.chart",
    {},
    h("figcaption", {}, title, pointedAt !== null && h("span.faint", {}, `, ${label(times[shown])}`)),
    h("div.y", { "aria-hidden": "true" }, labels([format(top), format(top / 2), "0"])),
    plot,
    h("div.x", { "aria-hidden": "true" }, labels([from, to].map((time) => label(time)))),
    h("ul.legend", {}, series.map(key)),
  );
}
