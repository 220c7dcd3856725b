// Working on an assignment through its form.

import { ApiError, casePath } from "../core/api.js";
import { change } from "../core/change.js";
import { h } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { member } from "../core/json.js";
import { slot } from "../core/kept.js";
import { holding } from "../ui/fields.js";
import { json } from "../ui/values.js";
import { caseLink } from "../ui/widgets.js";
import { changesSince, standingAfter, taskObstacle, wayOut } from "./conflict.js";
import { withFiles } from "./files.js";
import { takeUp } from "./hold.js";

/** @import {Choice, Outcome, Question} from "../ui/dialog.js" */

/** The time tells it from the same assignment of a purged case with this id. @param {Assignment} assignment */
export const draftOf = (assignment) =>
  slot("task", assignment.case, assignment.id, assignment.created_at, assignment.screen);

/** An assignment's form as it is now, or an error that says why there is none. @param {Assignment} listed */
export async function latestForm(listed) {
  const { item, hold } = await takeUp(listed);
  return formOf(item, listed.id, hold);
}

/** Whether a wait's form can send its signal. One with a key is for another system to send, and of one step's waits
 * in a split the oldest takes it. @param {Assignment} assignment @param {Case} [item] */
function takesSignal({ id, name, signal, signal_key: key, fields }, item) {
  const oldest = item?.assignments.find((each) => each.signal === signal && each.name === name);
  return signal !== null && key === null && fields.length > 0 && (oldest?.id ?? id) === id;
}

/** Whether there is anything to choose in an assignment's form. @param {Assignment} assignment @param {Case} [item] */
export const hasForm = (assignment, item) =>
  assignment.kind === "task" ||
  assignment.allow_continue ||
  assignment.local_actions.length > 0 ||
  takesSignal(assignment, item);

/** @param {Case} item @param {Assignment} assignment @returns {import("../ui/fields.js").Input[]} */
function inputsOf(item, assignment) {
  const { fields, screen, values, signal, actions, local_actions: local } = assignment;
  // Then nothing but `continue` is left, which takes only fields, and none that are a signal's.
  if (!actions.length && !local.length && !takesSignal(assignment, item) && (signal !== null || !fields.length))
    return [];
  if (fields.length || screen !== null)
    return withFiles(item, fields).map((field) => holding(field, member(values, field.name)));
  const hint = "Optional. A JSON object that is merged into the case's data.";
  return [{ name: "data", type: "object", hint }];
}

/** None if the assignment has ended.
 * @param {Case} item @param {string} id @param {import("./hold.js").TaskHold} [hold] @returns {Question | undefined} */
function formOf(item, id, hold) {
  const assignment = item.assignments.find((each) => each.id === id);
  if (!assignment) return undefined;
  const { name, screen, fields, instructions, view, signal, local_actions: local } = assignment;

  /** @param {string} action @param {string} verb @param {object} body @returns {Promise<Outcome>} */
  async function submit(action, verb, body) {
    try {
      const about = verb === "signal" ? { signal } : { assignment: id };
      const after = await change(`${casePath(item.id)}/${verb}`, { ...about, revision: item.revision, ...body });
      hold?.see(after);
      // Behind a lock, even this person's own, a signal waits.
      if (verb === "signal") return { said: `${sentence(action)}: done for ${item.id}.`, address: await wayOut(after) };
      const next = formOf(after, id, hold);
      if (next) return { next, said: "Saved." };
      return { said: `${sentence(action)}: ${name} of ${item.id} is done.`, address: await wayOut(after) };
    } catch (error) {
      const isMisfit = error instanceof ApiError && [413, 422].includes(error.status) && !error.errors.length;
      return isMisfit ? misfit(error) : conflict(await standingAfter(item.id, error));
    }
  }

  /** @param {import("./conflict.js").Standing} now @returns {Outcome} */
  function conflict(now) {
    const [obstacle, next] = [taskObstacle(now, { id, name }), formOf(now.item, id, hold)];
    // With the old revision, so that whatever the other person goes on to change is shown too.
    if (obstacle)
      return { refusal: `${obstacle} This attempt saved nothing.`, next: next ? form : { ...form, choices: [] } };
    const isChanged = now.item.revision !== item.revision;
    return {
      refusal: isChanged ? changesSince(item, now, id) : `${item.id} was not free just then. Choose again.`,
      next,
    };
  }

  /** @param {string} action @param {Partial<Choice>} traits @returns {Choice} */
  const perform = (action, traits) => ({
    text: sentence(action),
    // Only this person's changes, so that another's correction stays.
    run: (values, changes) =>
      submit(action, "perform", { action, data: fields.length || screen !== null ? changes : values.data }),
    ...traits,
  });
  const sending = `Send ${signal}`;
  /** @type {Choice[]} */
  const sends = takesSignal(assignment, item)
    ? [{ text: sending, run: (data) => submit(sending, "signal", { data }) }]
    : [];
  const unsaved = `Continue saves no data. Choose ${[...sends.map(({ text }) => text), ...local.map(sentence)].join(" or ")} first, or clear this.`;
  const savesFields = signal === null && fields.length > 0;
  /** @type {Choice} */
  const goOn = {
    text: "Continue",
    isPartial: !savesFields,
    async run(values, changes) {
      if (savesFields) return submit("continue", "continue", { data: changes });
      const typed = fields.length ? Object.keys(changes) : values.data ? ["data"] : [];
      return typed.length
        ? { faults: new Map(typed.map((name) => [name, unsaved])) }
        : submit("continue", "continue", {});
    },
  };
  const choices = [
    ...assignment.actions.map((action) => perform(action, { isPartial: screen !== null && action === "back" })),
    ...sends,
    ...(assignment.allow_continue ? [goOn] : []),
    ...local.map((action) => perform(action, { isPartial: true, keepsOpen: true })),
  ];
  /** @type {Question} */
  const form = {
    title: screen ? `${sentence(name)}: ${screen}` : sentence(name),
    subject: item.id,
    body: [
      h("p.faint", {}, `${item.type} `, caseLink(item.id)),
      instructions && h("p.text", {}, instructions),
      view !== null && json(view),
    ],
    inputs: inputsOf(item, assignment),
    choices: choices.map((each, at) => (at ? each : { ...each, look: "primary" })),
    draft: draftOf(assignment),
    hold,
  };
  return form;
}

/** A refusal that names no field is for whoever keeps the application. @param {ApiError} error @returns {Outcome} */
function misfit({ status, message }) {
  const text = status === 413 ? "This is more than the case can hold." : "The case does not accept this input.";
  return {
    refusal: [h("p", {}, `${text} Nothing was saved.`), h("details", {}, h("summary", {}, "Details"), message)],
  };
}
