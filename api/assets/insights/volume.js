// The report on volume: cases created, resolved and open, by day and by group.

import { h } from "../core/dom.js";
import { clip, compact, number, plain, sum } from "../core/format.js";
import { route } from "../core/route.js";
import { chart } from "../ui/chart.js";
import { sliced, table } from "../ui/table.js";
import { count, figure } from "../ui/widgets.js";
import { barColumn, groupName } from "./bars.js";

/** @typedef {"created" | "resolved" | "open"} Measure */
/** @typedef {{key: string, group: Group, days: DayVolume[]} & Record<Measure, number>} Totals */

const DAY_MS = 86_400_000;
const GROUPS_DRAWN = 5;
const GROUPS_LISTED = 10;
/** A day of the report is a date in the application's zone, and is read as if in UTC so that no zone shifts it. */
const date = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });

/** @param {DayVolume[]} items @returns {Totals[]} the group with the most cases first */
function byGroup(items) {
  const totals = [...Map.groupBy(items, (item) => JSON.stringify(item.group))].map(([key, days]) => {
    const [created, resolved] = [sum(days, (day) => day.created), sum(days, (day) => day.resolved)];
    return { key, days, group: days[0].group, created, resolved, open: days[days.length - 1].open };
  });
  return totals.sort((one, other) => other.resolved + other.open - one.resolved - one.open);
}

/** @param {Totals[]} groups each of which has every day */
function charts(groups) {
  const times = groups[0].days.map(({ day }) => Date.parse(day));
  if (times.length < 2) return null;
  const axis = { times, from: times[0], to: times[times.length - 1], gap: 2 * DAY_MS, label: date.format };
  /** @type {(name: string, colour: number, measure: Measure, some?: Totals[]) => import("../ui/chart.js").Series} */
  const series = (name, colour, measure, some = groups) => ({
    name,
    colour,
    values: times.map((_, at) => sum(some, ({ days }) => days[at][measure])),
  });
  const largest = groups
    .slice(0, GROUPS_DRAWN)
    .map((each, at) => series(each.group === null ? "No value" : clip(plain(each.group), 30), at, "open", [each]));
  const which = groups.length > GROUPS_DRAWN ? `in the ${GROUPS_DRAWN} largest groups` : "by group";
  return h(
    "div.charts",
    {},
    chart("Cases each day", axis, [series("Created", 0, "created"), series("Resolved", 1, "resolved")], compact),
    chart("Open at the day's end", axis, [series("Open", 3, "open")], compact),
    groups.length > 1 && chart(`Open ${which}`, axis, largest, compact),
  );
}

/** @param {Totals[]} groups @param {string} by */
function groupTable(groups, by) {
  const size = (/** @type {Totals} */ { resolved, open }) => resolved + open;
  const page = (/** @type {Totals[]} */ some) =>
    table(some, ({ key }) => key, [
      [by, ({ group }) => groupName(group), "name"],
      barColumn("Resolved or open", [["", "series-0", size]], () => size(groups[0])),
      ["Created", (each) => count(each.created), "number"],
      ["Resolved", (each) => count(each.resolved), "number"],
      ["Open", (each) => count(each.open), "number"],
    ]);
  return sliced("volume-from", groups, page, GROUPS_LISTED);
}

/** @param {DayVolume[]} items */
export function volume(items) {
  const [groups, { by }] = [byGroup(items), route().query];
  const total = (/** @type {Measure} */ measure) => number(sum(groups, (each) => each[measure]));
  const [first, last] = [items[0], items[items.length - 1]].map(({ day }) => date.format(Date.parse(day)));
  const period = first === last ? `on ${last}` : `${first} to ${last}`;
  return [
    h(
      "dl.figures",
      {},
      figure("Created", total("created"), period),
      figure("Resolved", total("resolved"), period),
      figure("Open", total("open"), `on ${last}`),
    ),
    charts(groups),
    by && groupTable(groups, by),
  ];
}
