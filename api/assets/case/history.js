// A case's events, newest first.

import { casePath, download } from "../core/api.js";
import { h } from "../core/dom.js";
import { dateTime, localised, plain, sentence } from "../core/format.js";
import { paged, table } from "../ui/table.js";
import { long } from "../ui/values.js";
import { button, card, empty } from "../ui/widgets.js";

const IN_COLUMNS = ["at", "event", "actor"];
const FAILURES = ["step_broke", "call_failed", "dependency_failed", "signal_refused"];

/** @param {[string, unknown]} member */
function detail([name, value]) {
  return `${name.replaceAll("_", " ")}: ${localised([value].flat().map(plain).join(", "))}`;
}

/** @param {HistoryEntry} entry */
function event(entry) {
  const details = Object.entries(entry).filter(([name, value]) => value !== null && !IN_COLUMNS.includes(name));
  return [
    h("b", { class: FAILURES.includes(entry.event) && "ink-bad" }, sentence(entry.event).replace(/^Sla/, "SLA")),
    h("small.faint", {}, long(details.map(detail).join(" · "), 400)),
  ];
}

/** @param {string} id */
export function history(id) {
  const path = `${casePath(id)}/history`;
  const list = (/** @type {HistoryEntry[]} */ entries) =>
    table(entries, (_, at) => String(at), [
      ["Event", event, "wide"],
      [
        "When and by whom",
        ({ at, actor }) => [h("time", { datetime: at }, dateTime(at)), h("small.faint", {}, actor)],
        "number",
      ],
    ]);
  const save = button("Export", () => download(`${path}?format=csv`, `${id}-history.csv`), {
    title: "The whole history, as CSV",
  });
  return card("History", paged("history", path, { order: "newest" }, list, empty("No events")), save);
}
