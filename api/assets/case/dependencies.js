// What a case waits for, as a graph: its own dependencies, and beyond them whatever `why` followed.

import { casePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { href } from "../core/route.js";
import { sliced, table } from "../ui/table.js";
import { badge, card, caseLink } from "../ui/widgets.js";
import { offer, verbButton } from "./verbs.js";
import { readWhy } from "./why.js";

/** @typedef {[string, import("../core/messages.js").Tone]} State */

const [WIDTH, HEIGHT, COLUMN, ROW] = [148, 42, 184, 52];
const [MOST_COLUMNS, MOST_ROWS] = [6, 7];

/** @param {Dependency} dependency @returns {State} */
const stateOf = ({ satisfied, failed }) =>
  failed ? ["Failed", "bad"] : satisfied ? ["Satisfied", "good"] : ["Waiting", "plain"];

/** @param {Case} item */
export function dependencies(item) {
  const reasons = readWhy(item.id).data?.reasons ?? [];
  const own = item.dependencies.toSorted((a, b) => Number(a.satisfied) - Number(b.satisfied));
  const waitsFor = new Map([[item.id, new Set(own.map((dependency) => dependency.case))]]);
  const states = new Map(own.map((dependency) => [dependency.case, stateOf(dependency)]));
  for (const { case: id, blockers, stuck, kind } of reasons) {
    waitsFor.set(id, new Set([...(waitsFor.get(id) ?? []), ...blockers]));
    if (kind === "broken" || stuck) states.set(id, [stuck ? "Stuck" : "Broken", "bad"]);
  }
  if (!waitsFor.get(item.id)?.size) return null;
  states.set(item.id, ["This case", "info"]);

  const remove = (/** @type {Dependency} */ { case: id, satisfied }) =>
    offer(item, "dependencies", {
      text: "Remove",
      effect: `It no longer waits for ${id}.`,
      body: () => ({ remove: [id] }),
      isHidden: satisfied || item.resolved_at !== null,
    });
  const list = (/** @type {Dependency[]} */ shown) =>
    table(shown, (dependency) => dependency.case, [
      ["Depends on", (dependency) => caseLink(dependency.case), "name"],
      ["State", (dependency) => badge(...stateOf(dependency))],
      ["Actions", remove, "actions"],
    ]);
  const body = [graph(item.id, waitsFor, states, reasons), own.length > 0 && sliced("dependencies", own, list)];
  return card("Waits for", body, own.some((dependency) => !dependency.satisfied) && verbButton(item, "dependencies"));
}

/**
 * Counts the cases of a column that are not drawn. A reason names only its first few blockers, and two reasons may
 * share the rest, so with several the count is only a lower bound.
 * @param {number} named @param {number} shown @param {Reason[]} reasons those that lead to the column
 */
function remainder(named, shown, reasons) {
  const waits = reasons.filter((reason) => reason.blocker_count > 0);
  const left = Math.max(named, ...waits.map((reason) => reason.blocker_count)) - shown;
  const isCut = waits.some((reason) => reason.blocker_count > reason.blockers.length);
  if (!isCut) return named > shown && `and ${number(named - shown)} more`;
  return `and ${waits.length > 1 ? "at least " : ""}${number(left)} more`;
}

/**
 * A column for each step away from the case.
 * @param {string} id @param {Map<string, Set<string>>} waitsFor @param {Map<string, State>} states @param {Reason[]} reasons
 */
function graph(id, waitsFor, states, reasons) {
  /** @type {Map<string, {x: number, y: number}>} */
  const places = new Map();
  const notes = [];
  let [column, leading, x, rows] = [[id], /** @type {Reason[]} */ ([]), 1, 1];
  for (; column.length; x += COLUMN) {
    const shown = x > MOST_COLUMNS * COLUMN ? [] : column.slice(0, MOST_ROWS);
    for (const [row, each] of shown.entries()) places.set(each, { x, y: 1 + row * ROW });
    const note = remainder(column.length, shown.length, leading);
    if (note) notes.push(h("text.note", { x: x + 10, y: shown.length * ROW + 26 }, note));
    rows = Math.max(rows, shown.length + (note ? 1 : 0));
    leading = reasons.filter((reason) => shown.includes(reason.case));
    column = [...new Set(shown.flatMap((each) => [...(waitsFor.get(each) ?? [])]))].filter((each) => !places.has(each));
  }
  const edges = [...places].flatMap(([each, from]) =>
    [...(waitsFor.get(each) ?? [])].flatMap((blocker) => {
      const to = places.get(blocker);
      if (!to) return [];
      // An edge within a column, or back to an earlier one, arrives from the right.
      const side = to.x > from.x ? -1 : 1;
      const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, side < 0 ? to.x : to.x + WIDTH, to.y + HEIGHT / 2];
      return h("path.edge", {
        d: `M${x1} ${y1}C${x1 + 22} ${y1} ${x2 + 26 * side} ${y2} ${x2} ${y2}m${6 * side} -4L${x2} ${y2}l${6 * side} 4`,
      });
    }),
  );
  const nodes = [...places].map(([each, { x, y }]) => {
    const [state, tone] = states.get(each) ?? ["Waiting", "plain"];
    const name = each.length > 19 ? `…${each.slice(-18)}` : each;
    return h(
      `a.${tone}`,
      { key: each, href: href(casePath(each)) },
      h("title", {}, each),
      h("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 6 }),
      h("text", { x: x + 10, y: y + 18 }, name),
      h("text.note", { x: x + 10, y: y + 33 }, state),
    );
  });
  const size = { width: x, height: rows * ROW - (ROW - HEIGHT) + 2 };
  return h(
    "div.scroll.padded",
    {},
    h("svg.graph", { ...size, role: "group", "aria-label": "Dependency graph" }, edges, nodes, notes),
  );
}
