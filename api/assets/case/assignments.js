// Lists of assignments.

import { h } from "../core/dom.js";
import { clip, plain } from "../core/format.js";
import { member } from "../core/json.js";
import { href } from "../core/route.js";
import { may } from "../core/session.js";
import { askWhenReady } from "../ui/dialog.js";
import { table } from "../ui/table.js";
import { long } from "../ui/values.js";
import { badge, button, caseLink, link, nothing, time, urgency } from "../ui/widgets.js";
import { draftOf, latestForm } from "./task.js";
import { assignmentVerbs, readOptions } from "./verbs.js";

/** The column "With" already says whom an assignment is with. */
const OBSTACLES = { locked: "Locked", not_allowed: "Not open to you", assigned: null };

/** @param {Assignment[]} assignments @param {Case} [item] the case, on its own page */
export function assignmentTable(assignments, item) {
  const what = (/** @type {Assignment} */ assignment) => {
    const { name, kind, key, instructions, due_at: dueAt, signal, signal_key: signalKey } = assignment;
    return [
      h(
        "span.badges",
        {},
        h("b", {}, name),
        key !== null && badge(clip(plain(key), 40)),
        kind === "wait" && badge("Wait"),
        draftOf(assignment).read() && badge("Draft", "info"),
      ),
      instructions && h("small.faint", {}, long(instructions, 200)),
      signalKey &&
        h(
          "small.faint",
          {},
          `Waits for ${signal} with the key `,
          link(clip(signalKey, 80), href("signals", { signal, key: signalKey })),
        ),
      dueAt && h("small.faint", {}, "Ends ", time(dueAt)),
    ];
  };
  const work = (/** @type {Assignment} */ assignment) => {
    const { id, name, kind, local_actions: local, allow_continue: mayContinue } = assignment;
    const options = item && readOptions(item);
    if ((item && !options) || (kind === "wait" && !mayContinue && !local.length)) return null;
    const obstacle = options ? /** @type {Obstacle} */ (member(options.obstacles, id)) : assignment.obstacle;
    if (obstacle) return h("span.faint", {}, OBSTACLES[obstacle]);
    return button("Work on it", () => askWhenReady(latestForm(assignment)), {
      class: item && kind === "task" && "primary",
      "aria-label": `Work on ${name} of ${assignment.case}`,
    });
  };
  const controls = (/** @type {Assignment} */ assignment) => [
    work(assignment),
    item && assignmentVerbs(item, assignment),
  ];
  return table(assignments, (assignment) => `${assignment.case} ${assignment.id}`, [
    ["Urgency", (assignment) => urgency(assignment.urgency), "number"],
    !item && ["Case", (assignment) => caseLink(assignment.case), "name"],
    ["Assignment", what, "wide"],
    ["With", (assignment) => assignment.operator ?? assignment.workbasket ?? nothing()],
    ["Opened", (assignment) => time(assignment.created_at)],
    may("operator") && ["Actions", controls, "actions"],
  ]);
}
