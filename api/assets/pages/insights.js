// The reports: how much work comes and goes, where its time is spent, and how often it is late.

import { download, withQuery } from "../core/api.js";
import { read, readItems } from "../core/live.js";
import { route } from "../core/route.js";
import { slaOutcomes, stageTimes, taskTimes } from "../insights/bars.js";
import { heatCard } from "../insights/heat.js";
import { volume } from "../insights/volume.js";
import { filterBar, filterOf } from "../ui/form.js";
import { WHERE, dataFields, faultyParameter, lagNotice, refusal } from "../ui/search.js";
import { button, card, empty, failure, heading, loaded } from "../ui/widgets.js";

/** A report may read every case. */
const EVERY_MS = 60_000;
const CASE_GROUPS = ["case.type", "case.status", "case.created_by", "case.version"];

/** Each one's title, its view, and what it says when it has no items.
 * @type {Record<string, [string, (items: any[]) => import("../core/dom.js").Child, string]>} */
const REPORTS = {
  volume: ["Volume", volume, "No case was created, resolved or open in this period"],
  stages: ["Time in each stage", stageTimes, "No case left a stage in this period"],
  tasks: ["Time on each task", taskTimes, "No task ended in this period"],
  slas: ["SLAs", slaOutcomes, "No SLA started in this period"],
};

export function insightsPage() {
  const { query } = route();
  /** @type {CaseType[]} */
  const types = readItems("app/types");
  // The address may hold a time, which a date's control could not show.
  const bound = (/** @type {string} */ name) =>
    /^(\d{4}-\d\d-\d\d)?$/.test(query[name] ?? "") ? { name, type: /** @type {const} */ ("date") } : { name };
  const fields = dataFields(types.filter((type) => !query.type || type.name === query.type));
  const inputs = [
    WHERE,
    { name: "type", suggestions: types.map((type) => type.name) },
    { name: "by", label: "Group by", example: "data.team", suggestions: [...fields, ...CASE_GROUPS] },
    bound("from"),
    bound("to"),
  ];
  const filter = filterOf(inputs);
  /** @type {Record<string, import("../core/live.js").Reading<ReportOf<any>>>} */
  const readings = Object.fromEntries(
    Object.keys(REPORTS).map((name) => [name, read(withQuery(`reports/${name}`, filter), EVERY_MS)]),
  );
  const all = Object.values(readings);
  // What stops them all is said once. Any other error shows in its report's place.
  const isShared = all.every((each) => each.error?.message === all[0].error?.message);
  const error = (isShared ? all[0] : all.find((each) => refusal(each.error, filter)))?.error;
  const zone = all.find(({ data }) => data)?.data?.time_zone;

  const report = (/** @type {string} */ name) => {
    const [[title, show, none], reading] = [REPORTS[name], readings[name]];
    const save = () => download(withQuery(`reports/${name}`, { ...filter, format: "csv" }), `${name}.csv`);
    return card(
      title,
      loaded(reading, ({ items }) => (items.length ? show(items) : empty(none))),
      Boolean(reading.data?.items.length) &&
        button("Export", save, { "aria-label": `Export ${name}`, title: "As CSV" }),
    );
  };
  const period = filter.from || filter.to ? "Of the chosen period" : "Of all time";
  return [
    heading("Insights", zone ? `${period}. Days are in ${zone} time.` : period),
    filterBar(inputs, {}, faultyParameter(error)),
    error && (refusal(error, filter) ?? failure(error.message)),
    lagNotice(Math.max(...all.map(({ data }) => data?.lag_ms ?? 0))),
    (!error || zone) && [
      report("volume"),
      heatCard(readings.stages.data?.items),
      ["stages", "tasks", "slas"].map(report),
    ],
  ];
}
