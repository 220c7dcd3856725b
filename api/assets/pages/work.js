// Worklists, most urgent first.

import { assignmentTable } from "../case/assignments.js";
import { latestForm } from "../case/task.js";
import { get } from "../core/api.js";
import { change, isUnanswered } from "../core/change.js";
import { h } from "../core/dom.js";
import { compact } from "../core/format.js";
import { read } from "../core/live.js";
import { tell } from "../core/messages.js";
import { href } from "../core/route.js";
import { may, me, whoami } from "../core/session.js";
import { askWhenReady } from "../ui/dialog.js";
import { filterBar } from "../ui/form.js";
import { paged } from "../ui/table.js";
import { button, card, empty, heading, tabs } from "../ui/widgets.js";

const WORKBASKETS = "workbaskets?limit=200";

/** Those that hold anything. @returns {import("../core/live.js").Reading<Page<Workbasket>>} */
export const readWorkbaskets = () => read(WORKBASKETS, 4000);

/** Takes a task, and prepares its form. @param {string} [workbasket] by default, any */
async function takeNext(workbasket) {
  /** @type {{name: string}[]} */
  const inUse = workbasket ? [{ name: workbasket }] : (await get(WORKBASKETS)).items;
  // The person's own may be past the first page.
  const own = workbasket ? [] : (whoami().data?.workbaskets ?? []);
  const from = [...new Set([...inUse.map(({ name }) => name), ...own])];
  const [path, body, name] = ["assignments/next", { workbaskets: from }, workbasket ?? ""];
  // A request that went unanswered may have taken the last task, and is repeated although no workbasket has work now.
  const assignment = (from.length > 0 || isUnanswered(path, name)) && (await change(path, body, "POST", name));
  if (!assignment) return void tell("No task there is ready, unlocked and open to you.", "info");
  tell(`You have taken ${assignment.name} of ${assignment.case}.`);
  return latestForm(assignment);
}

/** @param {string} text @param {string | undefined} workbasket @param {import("../core/dom.js").Props} props */
export const nextButton = (text, workbasket, props) => button(text, () => askWhenReady(takeNext(workbasket)), props);

/** @param {import("../core/route.js").Route} at */
export function workPage({ query: { workbasket, operator } }) {
  const workbaskets = readWorkbaskets().data?.items ?? [];
  /** @type {[import("../core/dom.js").Child, string, boolean][]} */
  const baskets = workbaskets.map(({ name, count }) => [
    [name, h("span.faint", {}, ` ${compact(count)}`)],
    href("work", { workbasket: name }),
    name === workbasket,
  ]);
  const lists = tabs("Worklist", [
    ["Everything", href("work"), !workbasket && !operator],
    ["Mine", href("work", { operator: me() }), operator === me()],
    ...baskets,
  ]);
  const next = nextButton(workbasket ? `Get next from ${workbasket}` : "Get next", workbasket, { class: "primary" });
  const none = empty(
    "No assignments here",
    operator === me() && may("operator") && "“Get next” takes the most urgent task from the workbaskets.",
  );
  const list = paged("cursor", "assignments", { workbasket, operator }, (items) => assignmentTable(items), none);
  return [
    heading("Worklists", "Most urgent first, then oldest", may("operator") && next),
    h("div.worklists", {}, h("div.stack", {}, lists, filterBar([{ name: "operator" }])), card("Assignments", list)),
  ];
}
