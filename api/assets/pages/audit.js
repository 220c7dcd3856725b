// The audit log: who deployed, changed a setting, paused, purged or redacted.

import { details } from "../case/history.js";
import { sentence } from "../core/format.js";
import { filterBar, filterOf } from "../ui/form.js";
import { paged, table } from "../ui/table.js";
import { shown } from "../ui/values.js";
import { card, caseLink, empty, heading } from "../ui/widgets.js";

const EVENTS = [
  "deployed",
  "setting_changed",
  "paused",
  "resumed",
  "rate_changed",
  "person_changed",
  "person_removed",
  "purged",
  "redacted",
];

/** @param {HistoryEntry[]} entries */
const list = (entries) =>
  table(entries, (_, at) => String(at), [
    ["Event", ({ event }) => sentence(event), "name"],
    ["Case", ({ event, case: id }) => typeof id === "string" && (event === "purged" ? id : caseLink(id))],
    ["Details", (entry) => details(entry, ["case"]), "wide"],
    ["By", ({ actor }) => actor],
    ["When", ({ at }) => shown(at), "number"],
  ]);

export function auditPage() {
  const inputs = [{ name: "event", choices: EVENTS }];
  return [
    heading("Audit log", "Deploys, settings, pauses, rates, people, purges and redactions. No entry is ever removed."),
    filterBar(inputs),
    card("Newest first", paged("cursor", "audit", filterOf(inputs), list, empty("No entries"))),
  ];
}
