// One verb for all the cases that a search lists.

import { commonForms } from "../case/forms.js";
import { h } from "../core/dom.js";
import { distinct } from "../core/format.js";
import { readItems } from "../core/live.js";
import { ask } from "../ui/dialog.js";
import { button } from "../ui/widgets.js";
import { preview, scope } from "./operations.js";

/** @import {Form} from "../case/forms.js" */

/** What is done, as it reads before "3 cases". @type {Record<string, string>} */
const DEEDS = {
  update: "Update",
  "set-status": "Set the status of",
  "change-stage": "Change the stage of",
  reassign: "Reassign in",
  reschedule: "Move an SLA of",
  signal: "Signal",
  "raise-ticket": "Raise a ticket on",
  attach: "Attach to",
  dependencies: "Add a dependency to",
  resolve: "Resolve",
  reopen: "Reopen",
};

/** The list's filters as one condition, which is all that a bulk verb takes. @param {Record<string, string>} filter */
function conditionOf({ where, type, status, stage, parent, version, open }) {
  const texts = Object.entries({ type, status: status?.trim().normalize(), stage, parent });
  const parts = [
    ...texts.map(([name, text]) => text !== undefined && `case.${name} == ${JSON.stringify(text)}`),
    version && `case.version == ${Number(version)}`,
    open && `case.resolved_at ${open === "true" ? "==" : "!="} null`,
  ].filter(Boolean);
  // A comment would take the closing bracket with it.
  return parts.length ? [...parts, `(${where}${where.includes("//") ? "\n" : ""})`].join(" && ") : where;
}

/** @param {CaseType[]} types @param {string[]} workbaskets @returns {Record<string, Form>} */
const formsFor = (types, workbaskets) => ({
  ...commonForms(distinct(types.flatMap((type) => type.stages.map((stage) => stage.name)))),
  reassign: {
    text: "Reassign",
    effect: "All that one operator has in it goes to a workbasket, or to another operator.",
    inputs: [
      { name: "from", label: "From operator", required: true },
      { name: "workbasket", label: "To workbasket", suggestions: workbaskets },
      { name: "operator", label: "To operator" },
    ],
  },
  reschedule: {
    text: "Move an SLA",
    effect: "Its SLAs of this name get new times. Leave one blank to keep it.",
    inputs: [
      { name: "sla", label: "SLA", required: true },
      { name: "goal_at", label: "Goal", type: "time" },
      { name: "deadline_at", label: "Deadline", type: "time" },
    ],
    body(values) {
      if (!values.goal_at && !values.deadline_at) throw new Error("Enter a new time.");
      return values;
    },
  },
});

/** @param {string} where @param {string} verb @param {Form} form @returns {import("../ui/dialog.js").Question} */
function question(where, verb, { text, effect, inputs = [], body: bodyOf = (values) => values, look }) {
  const eachCase = h("p", {}, `For each case: ${effect[0].toLowerCase()}${effect.slice(1)}`);
  const run = async (/** @type {Record<string, any>} */ { rate, ...values }) => {
    const body = bodyOf(values);
    const words = {
      verb: DEEDS[verb],
      noun: "case",
      body: [
        eachCase,
        h("p", {}, "One that is archived, or no longer matches when its turn comes, is left alone."),
        scope({ where, ...body, rate }),
      ],
      look,
    };
    return { next: await preview("cases/bulk", { where, verb, body, rate }, words) };
  };
  return {
    title: `${text}: all that match`,
    body: eachCase,
    inputs: [...inputs, { name: "rate", hint: "Such as 100/s. Blank for as fast as the workers can." }],
    choices: [{ text: "Preview", look: "primary", changesNothing: true, run }],
  };
}

/** @param {Record<string, string>} filter of a list that has `where` @param {CaseType[]} types those that it may have */
export function bulkButton(filter, types) {
  // An `index` is an expression of each type and version, which no condition can stand for.
  if (Object.keys(filter).some((name) => name.startsWith("index.")))
    return h("small.faint", {}, "To change them all, search without the index filters.");
  const workbaskets = readItems("workbaskets").map(({ name }) => name);
  const [forms, where] = [formsFor(types, workbaskets), conditionOf(filter)];
  const fits = (/** @type {string} */ verb) =>
    !filter.open || verb === "attach" || (verb === "reopen") === (filter.open === "false");
  const verbs = new Map(
    Object.keys(DEEDS)
      .filter(fits)
      .map((verb) => [forms[verb].text, verb]),
  );
  const run = async (/** @type {Record<string, any>} */ { action }) => {
    const verb = String(verbs.get(action));
    return { next: question(where, verb, forms[verb]) };
  };
  return button("Change all", () =>
    ask({
      title: "Change all the cases that match",
      body: scope({ where }),
      inputs: [{ name: "action", required: true, choices: [...verbs.keys()] }],
      choices: [{ text: "Next", look: "primary", changesNothing: true, run }],
    }),
  );
}
