// What can be done to a case, each as a small form, and who is offered it.

import { casePath, get } from "../core/api.js";
import { change } from "../core/change.js";
import { h } from "../core/dom.js";
import { dateTime, distinct } from "../core/format.js";
import { slot } from "../core/kept.js";
import { read, readItems } from "../core/live.js";
import { href } from "../core/route.js";
import { may, me } from "../core/session.js";
import { ask } from "../ui/dialog.js";
import { button } from "../ui/widgets.js";
import { caseObstacle, changesSince, othersLock, standingAfter, wayOut } from "./conflict.js";
import { isPerson, latestEventsPath, readLatestEvents } from "./events.js";
import { commonForms } from "./forms.js";

/** @import {Outcome, Question} from "../ui/dialog.js" */
/** @typedef {import("./forms.js").Form & Rules} Verb */
/**
 * @typedef {object} Rules
 * @property {(values: Record<string, any>) => Promise<Outcome>} [outcome] once it has been accepted
 * @property {boolean} [quotesRevision] it is refused if the case has changed since the person saw it
 * @property {boolean} [keepsDraft]
 * @property {"operator"} [role] by default it needs an admin
 * @property {boolean} [isHidden]
 */

/** What the server would let this person do to a case. @param {Case} item @returns {Options | undefined} */
export const readOptions = (item) => read(`${casePath(item.id)}/options`).data;

/** Whether a change could be accepted; not until that is known. @param {Case} item */
export const isChangeable = (item) => readOptions(item)?.archived === false && !othersLock(item);

/** A ticket that nothing catches is accepted too. @param {string} id @param {string} ticket @returns {Promise<Outcome>} */
async function ticketOutcome(id, ticket) {
  /** @type {Page<HistoryEntry> | null} */
  const history = await get(latestEventsPath(id)).catch(() => null);
  const raised = history?.items.find(({ event, actor }) => event === "ticket_raised" && actor === me());
  if (raised?.caught === false)
    return { said: `No flow of ${id} caught ${ticket}, so nothing has changed.`, tone: "warn" };
  return { said: raised ? `${id} caught the ticket ${ticket}.` : `The ticket ${ticket} was raised on ${id}.` };
}

/** @param {Case} item @param {string[]} stages @returns {Record<string, Verb>} */
function verbs(item, stages) {
  const [{ id, resolved_at: resolvedAt, parent, status, children }, options] = [item, readOptions(item)];
  const isResolved = resolvedAt !== null;
  const forms = commonForms(stages, { ...options, status });
  return {
    update: { ...forms.update, quotesRevision: true, keepsDraft: true, isHidden: isResolved },
    attach: { ...forms.attach, keepsDraft: true, role: "operator" },
    note: {
      text: "Add note",
      effect: "Everyone who sees the case can read it. It cannot be edited.",
      inputs: [{ name: "text", label: "Note", type: "textarea", required: true }],
      outcome: async () => ({ said: `The note is added to ${id}.` }),
      keepsDraft: true,
      role: "operator",
      isHidden: options?.archived !== false,
    },
    dependencies: { ...forms.dependencies, isHidden: isResolved },
    signal: { ...forms.signal, keepsDraft: true, role: "operator", isHidden: isResolved },
    "set-status": { ...forms["set-status"], isHidden: isResolved },
    "change-stage": { ...forms["change-stage"], quotesRevision: true, isHidden: isResolved },
    "raise-ticket": {
      ...forms["raise-ticket"],
      outcome: ({ ticket }) => ticketOutcome(id, ticket),
      isHidden: isResolved,
    },
    resolve: { ...forms.resolve, quotesRevision: true, isHidden: isResolved },
    reopen: { ...forms.reopen, isHidden: !isResolved },
    purge: {
      text: "Purge",
      effect: `${id}, its descendants and all their history are erased, from the archive too. This cannot be undone.`,
      inputs: [{ name: "id", label: `Type ${id} to confirm`, required: true }],
      body(values) {
        if (values.id !== id) throw new Error(`Expected ${id}, found ${values.id}.`);
        return {};
      },
      outcome: async () => ({ said: `${id} is purged.`, address: href("cases") }),
      look: "danger",
      isHidden: !isResolved || parent !== null || children.open > 0,
    },
  };
}

/** @param {Case} item @param {string} name @param {Verb} verb @returns {Question} */
function formOf(item, name, verb) {
  const { id, revision } = item;
  const { text, effect, inputs, body = (values) => values, outcome, quotesRevision, keepsDraft, look } = verb;
  /** @param {Record<string, any>} values @returns {Promise<Outcome>} */
  async function run(values) {
    let after;
    try {
      after = await change(`${casePath(id)}/${name}`, { ...body(values), ...(quotesRevision && { revision }) });
    } catch (error) {
      const now = await standingAfter(id, error);
      const obstacle = needsFreeCase(name) && caseObstacle(now);
      if (obstacle) return { refusal: obstacle };
      const { resolved_at: resolvedAt, status } = now.item;
      if (resolvedAt && !item.resolved_at)
        return { refusal: `${id} was resolved as ${status} on ${dateTime(resolvedAt)}.` };
      const part = /** @type {{assignment?: string, id?: string}} */ (body(values));
      if (part.assignment && !now.item.assignments.some((each) => each.id === part.assignment))
        return { refusal: `That assignment of ${id} has ended since this form was opened.` };
      if (name === "reschedule" && part.id && !now.item.slas.some((each) => each.id === part.id))
        return { refusal: `That SLA of ${id} has ended since this form was opened.` };
      if (!quotesRevision || now.item.revision === revision) throw error;
      return { refusal: changesSince(item, now), next: formOf(now.item, name, verb) };
    }
    return outcome?.(values) ?? { said: `${text}: done for ${id}.`, address: await wayOut(after) };
  }
  return {
    title: `${text}: ${id}`,
    body: h("p", {}, effect),
    inputs,
    choices: [{ text, look: look ?? "primary", run }],
    draft: keepsDraft ? slot(name, id) : undefined,
  };
}

/** A signal waits for a lock to go, a note passes it, and a purge reaches the archive. @param {string} name */
const needsFreeCase = (name) => !["signal", "note", "purge"].includes(name);

/** A verb's button, if the verb could succeed. @param {Case} item @param {string} name @param {Verb} verb */
export function offer(item, name, verb) {
  const isOffered = !verb.isHidden && may(verb.role ?? "admin") && (!needsFreeCase(name) || isChangeable(item));
  return isOffered && button(verb.text, () => ask(formOf(item, name, verb)), { key: verb.text });
}

/** @param {Case} item @param {string} name @param {string[]} stages */
export const verbButton = (item, name, stages = []) => offer(item, name, verbs(item, stages)[name]);

/** @param {Case} item @param {string[]} stages */
export function caseControls(item, stages) {
  const names = ["signal", "set-status", "change-stage", "raise-ticket", "resolve", "reopen", "purge"];
  return names.map((name) => verbButton(item, name, stages));
}

/** @param {Case} item @param {Assignment} assignment */
export function assignmentVerbs(item, { id: assignment, name, kind, workbasket, due_at: dueAt }) {
  const body = (/** @type {object} */ values) => ({ assignment, ...values });
  const events = readLatestEvents(item.id).data?.items ?? [];
  const people = distinct([me(), ...events.flatMap(({ actor, operator }) => [actor, operator])]).filter(isPerson);
  const inUse = readItems("workbaskets").map((each) => each.name);
  const workbaskets = distinct([...inUse, ...(readOptions(item)?.workbaskets ?? [])]);
  return [
    offer(item, "reassign", {
      text: "Reassign",
      effect: `Give ${name} to a workbasket or to an operator.`,
      inputs: [
        { name: "workbasket", suggestions: workbaskets },
        { name: "operator", suggestions: people },
      ],
      body(values) {
        if (Object.keys(values).length !== 1) throw new Error("Name a workbasket or an operator, and not both.");
        return body(values);
      },
      isHidden: kind === "wait" && workbasket === null,
    }),
    offer(item, "reschedule", {
      text: "Reschedule",
      effect: `Move the end of ${name}. A time in the past ends it at once.`,
      inputs: [{ name: "until", type: "time", required: true, value: dueAt }],
      body,
      isHidden: dueAt === null,
    }),
  ];
}
