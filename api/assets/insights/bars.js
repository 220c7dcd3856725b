// The reports on stages, tasks and SLAs, as tables with a bar in each row.

import { h } from "../core/dom.js";
import { duration, number, percent, sum } from "../core/format.js";
import { hrefWith, route } from "../core/route.js";
import { sliced, table } from "../ui/table.js";
import { brief } from "../ui/values.js";
import { count, link, nothing } from "../ui/widgets.js";

/** @import {Column} from "../ui/table.js" */
/** A part of a bar: its name, its class, and where it ends. @template T @typedef {[string, string, (item: T) => number]} Part */

/** Of each stage, task or SLA, until one is chosen. */
const GROUPS_SHOWN = 6;

/** @param {Group} group */
export const groupName = (group) => (group === null ? h("i.faint", {}, "No value") : brief(group));

/** Each part is drawn from the left edge, over those that end later. @template T
 * @param {string} title @param {Part<T>[]} parts @param {(item: T) => number} full @returns {Column<T>} */
export function barColumn(title, parts, full) {
  const bar = (/** @type {T} */ item) =>
    parts
      .toReversed()
      .map(([, look, end]) => h(`rect.${look}`, { width: `${(100 * end(item)) / (full(item) || 1)}%` }));
  return [title, (item) => h("svg", { "aria-hidden": "true" }, bar(item)), "bar"];
}

/** @template T @param {string} text @param {Part<T>[]} parts */
function legend(text, parts) {
  const keys = parts.map(([name, look]) => h("li", {}, h(`i.${look}`), name));
  return h("div.lead.toolbar", {}, h("p.faint", {}, text), h("ul.legend", {}, keys));
}

/**
 * The names with the most `weight` come first, each with its groups of the highest `rank`. The parameter `report` of
 * the address chooses one name, and then all its groups are listed.
 * @template {{group: Group, type?: string}} T
 * @param {T[]} items
 * @param {{report: string, title: string, name: (item: T) => string, weight: (item: T) => number, rank: (item: T) => number}} order
 * @param {(rows: T[]) => Column<T>[]} columns
 */
function ranked(items, { report, title, name, weight, rank }, columns) {
  const { query } = route();
  const keyOf = (/** @type {T} */ item) => [item.type, name(item)].filter(Boolean).join("/");
  const byName = Map.groupBy(items, keyOf);
  const only = byName.get(query[report]);
  const rows = (only ? [only] : [...byName.values()])
    .map((groups) => ({ groups, total: sum(groups, weight) }))
    .sort((one, other) => other.total - one.total)
    .flatMap(({ groups }) =>
      groups.sort((one, other) => rank(other) - rank(one)).slice(0, only ? Infinity : GROUPS_SHOWN),
    );

  const choose = (/** @type {string} */ text, /** @type {string | null} */ key) =>
    link(text, hrefWith({ [report]: key, [`${report}-from`]: null }));
  const label = (/** @type {T} */ item) => {
    const groups = byName.get(keyOf(item))?.length ?? 0;
    const more = only
      ? choose("Show the others", null)
      : groups > GROUPS_SHOWN && choose(`All ${number(groups)} groups`, keyOf(item));
    return h(
      "span.badges",
      {},
      h("b", {}, name(item)),
      !query.type && item.type && h("span.faint", {}, item.type),
      more,
    );
  };
  const page = (/** @type {T[]} */ some) => {
    const starts = new Set(some.filter((item, at) => at === 0 || keyOf(item) !== keyOf(some[at - 1])));
    return table(some, (item) => JSON.stringify([keyOf(item), item.group]), [
      [title, (item) => (starts.has(item) ? label(item) : h("span.unseen", {}, name(item))), "name"],
      Boolean(query.by) && [query.by, (item) => groupName(item.group), "group"],
      ...columns(rows),
    ]);
  };
  return h("div.ranked", {}, sliced(`${report}-from`, rows, page, 4 * GROUPS_SHOWN));
}

/** @param {Times} item */
export const timeSpent = (item) => item.visits * item.mean_ms;

/** @template {Times} T @param {string} noun @param {Part<T>[]} parts @returns {(rows: T[]) => Column<T>[]} */
const timeColumns = (noun, parts) => (rows) => {
  const longest = Math.max(...rows.map(parts[parts.length - 1][2]));
  const time = (/** @type {number} */ millis) => (millis ? duration(millis) : h("span.faint", {}, "0"));
  return [
    barColumn("", parts, () => longest),
    ["Median", (item) => time(item.median_ms), "number"],
    ["90% within", (item) => time(item.p90_ms), "number"],
    ["Mean", (item) => time(item.mean_ms), "number"],
    [noun, (item) => number(item.visits), "number"],
  ];
};

/** @param {StageTimes[]} items */
export function stageTimes(items) {
  /** @type {Part<StageTimes>[]} */
  const parts = [
    ["Median", "series-0", (item) => item.median_ms],
    ["90% within", "pale", (item) => item.p90_ms],
  ];
  return [
    legend("Visits that ended. The stage with the most time in all is first.", parts),
    ranked(
      items,
      {
        report: "stages",
        title: "Stage",
        name: (item) => item.stage,
        weight: timeSpent,
        rank: (item) => item.median_ms,
      },
      timeColumns("Visits", parts),
    ),
  ];
}

/** @param {TaskTimes[]} items */
export function taskTimes(items) {
  /** @type {Part<TaskTimes>[]} */
  const parts = [
    ["Unclaimed", "series-1", (item) => item.mean_unclaimed_ms],
    ["With an operator", "series-0", (item) => item.mean_ms],
  ];
  return [
    legend("Tasks that ended. A bar is the mean time.", parts),
    ranked(
      items,
      { report: "tasks", title: "Task", name: (item) => item.step, weight: timeSpent, rank: (item) => item.mean_ms },
      (rows) => [
        ...timeColumns("Tasks", parts)(rows),
        ["Unclaimed", (item) => (item.mean_ms ? percent(item.mean_unclaimed_ms / item.mean_ms) : nothing()), "number"],
      ],
    ),
  ];
}

/** @param {SlaOutcomes[]} items */
export function slaOutcomes(items) {
  const decided = (/** @type {SlaOutcomes} */ item) => item.breached + item.met;
  const started = (/** @type {SlaOutcomes} */ item) => decided(item) + item.running;
  const rate = (/** @type {SlaOutcomes} */ item) => item.breached / (decided(item) || 1);
  /** @type {Part<SlaOutcomes>[]} */
  const parts = [
    ["Breached", "ink-bad", (item) => item.breached],
    ["Met", "pale", decided],
    ["Running", "unknown", started],
  ];
  return [
    legend("SLAs that started. The breach rate leaves out those that are running and in time.", parts),
    ranked(
      items,
      { report: "slas", title: "SLA", name: (item) => item.sla, weight: (item) => item.breached, rank: rate },
      () => [
        barColumn("", parts, started),
        ["Breach rate", (item) => (decided(item) ? percent(rate(item)) : nothing()), "number"],
        ["Breached", (item) => count(item.breached, "bad"), "number"],
        ["Met", (item) => count(item.met), "number"],
        ["Running", (item) => count(item.running), "number"],
      ],
    ),
  ];
}
