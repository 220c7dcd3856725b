// A case's events, newest first.

import { casePath, download } from "../core/api.js";
import { h } from "../core/dom.js";
import { dateTime, localised, plain, sentence } from "../core/format.js";
import { isObject } from "../core/json.js";
import { paged, table } from "../ui/table.js";
import { long, shown } from "../ui/values.js";
import { button, card, empty } from "../ui/widgets.js";

const IN_COLUMNS = ["at", "event", "actor", "changes"];
const CHANGES_SHOWN = 10;
const FAILURES = ["step_broke", "call_failed", "dependency_failed", "signal_refused"];

/** @param {[string, unknown]} member */
function detail([name, value]) {
  return `${name.replaceAll("_", " ")}: ${localised([value].flat().map(plain).join(", "))}`;
}

/** @param {DataChange} change */
function change({ path, from, to, omitted = [] }) {
  const side = (/** @type {string} */ name, /** @type {unknown} */ value) =>
    omitted.includes(name) ? h("i", {}, "not kept") : value === null ? h("i", {}, "blank") : shown(value);
  return h("li", {}, h("code", {}, long(path, 100)), " ", side("from", from), " → ", side("to", to));
}

/** @param {DataChange[]} all */
function changes(all) {
  const list = (/** @type {DataChange[]} */ some) => h("ul.changes", {}, some.map(change));
  const rest = all.slice(CHANGES_SHOWN);
  return [
    list(all.slice(0, CHANGES_SHOWN)),
    rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more`), list(rest)),
  ];
}

/** What else an event says, on one line. @param {HistoryEntry} entry @param {string[]} hidden */
export function details(entry, hidden) {
  const members = Object.entries(entry).filter(
    ([name, value]) => value !== null && ![...IN_COLUMNS, ...hidden].includes(name),
  );
  return long(members.map(detail).join(" · "), 400);
}

/** The events whose details are what a person wrote or chose, which is shown as they gave it.
 * @param {HistoryEntry} entry @returns {import("../core/dom.js").Child} */
function given({ event, action, params, text, name, workbasket, holder }) {
  const line = (/** @type {string} */ words) => h("small.faint", {}, words);
  const value = (/** @type {[string, unknown]} */ [field, part]) => h("li", {}, h("code", {}, field), " ", shown(part));
  switch (event) {
    case "note_added":
      return h("div.text", {}, long(String(text), 400));
    case "action_taken":
      return [
        line(sentence(String(action))),
        isObject(params) && h("ul.changes", {}, Object.entries(params).map(value)),
      ];
    case "released":
      return line(`${name}, from ${holder} back to ${workbasket}`);
    case "attached":
    case "file_deleted":
      return line(String(name));
    default:
      return null;
  }
}

/** @param {HistoryEntry} entry */
function event(entry) {
  return [
    h("b", { class: FAILURES.includes(entry.event) && "ink-bad" }, sentence(entry.event).replace(/^Sla/, "SLA")),
    given(entry) ?? h("small.faint", {}, details(entry, entry.changes ? ["fields"] : [])),
    entry.changes && changes(entry.changes),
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
