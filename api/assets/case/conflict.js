// What stands in the way of a change to a case, told as what other people did.

import { ApiError, casePath, get } from "../core/api.js";
import { h } from "../core/dom.js";
import { dateTime, sentence } from "../core/format.js";
import { member } from "../core/json.js";
import { href, route } from "../core/route.js";
import { may, me } from "../core/session.js";
import { labelOf } from "../ui/fields.js";
import { shown } from "../ui/values.js";
import { facts } from "../ui/widgets.js";
import { account, latestEventsPath } from "./events.js";

/** @import {Child} from "../core/dom.js" */
/** @typedef {{item: Case, options: Options, events: HistoryEntry[]}} Standing */

const MOST_CHANGES = 20;

/** A case as it is now. @param {string} id @returns {Promise<Standing>} */
export async function standing(id) {
  const item = await get(casePath(id));
  // After the case, so that they hold whatever brought it to this state.
  const [options, history] = await Promise.all([get(`${casePath(id)}/options`), get(latestEventsPath(id))]);
  return { item, options, events: history.items };
}

/** The case as it is now, if its state may be why a change was refused. @param {string} id @param {unknown} error */
export async function standingAfter(id, error) {
  if (!(error instanceof ApiError) || ![403, 404, 409, 423].includes(error.status)) throw error;
  return standing(id).catch((cause) => {
    const gone = may("admin") ? "no longer exists" : "no longer exists, or is no longer yours to see";
    const why = cause.status === 404 ? `${id} ${gone}` : `${id} has changed, and cannot be read just now`;
    throw new Error(`${why}. Nothing was saved.`, { cause });
  });
}

/** Where to go from a case's page, if a change has hidden the case from this person. @param {Case} after */
export async function wayOut({ id, teams }) {
  if (may("admin") || !teams || route().id !== id) return undefined;
  const isHidden = await get(`${casePath(id)}/options`).then(
    () => false,
    (error) => error.status === 404,
  );
  return isHidden ? href("mine") : undefined;
}

/** The lock, if it is another person's. @param {Case} item */
export const othersLock = ({ lock }) => (lock?.operator === me() ? null : lock);

/** Why nobody, or not this person, can change a case now. @param {Standing} now */
export function caseObstacle({ item, options }) {
  const lock = othersLock(item);
  if (lock) return `${lock.operator} has locked ${item.id} until ${dateTime(lock.expires_at)}.`;
  return options.archived ? `${item.id} is archived.` : null;
}

/** Why this person cannot work on an assignment now. @param {Standing} now @param {{id: string, name: string}} assignment */
export function taskObstacle(now, { id, name }) {
  const { item, options, events } = now;
  const [task, own] = [`${sentence(name)} of ${item.id}`, events.filter((event) => event.assignment === id)];
  const open = item.assignments.find((each) => each.id === id);
  if (!open) {
    const [end] = own;
    if (!end) return `${task} is no longer open.`;
    const deed =
      typeof end.action === "string" ? `finished ${task} with “${sentence(end.action)}”` : `cancelled ${task}`;
    return `${account(end, deed)}.`;
  }
  const obstacle = member(options.obstacles, id);
  if (obstacle === "assigned") {
    const moved = own.find((event) => event.event === "reassigned");
    if (!moved) return `${task} is with ${open.operator}.`;
    return `${account(moved, moved.actor === open.operator ? `took ${task}` : `gave ${task} to ${open.operator}`)}.`;
  }
  return obstacle === "not_allowed" ? `The rules of ${task} do not let you work on it.` : caseObstacle(now);
}

/** Who changed what since a form was opened. @param {Case} before @param {Standing} now @param {string} [task] an assignment's id @returns {Child} */
export function changesSince(before, { item, events }, task) {
  const [old, fresh] = [before, item].map(({ assignments }) => assignments.find(({ id }) => id === task));
  const isTurned = old?.screen !== fresh?.screen;
  // A form's values come first, as they may be those of a page within the data.
  const [was, is] = [
    { ...before.data, ...(!isTurned && old?.values) },
    { ...item.data, ...(!isTurned && fresh?.values) },
  ];
  const differs = (/** @type {string} */ name) =>
    JSON.stringify(member(was, name)) !== JSON.stringify(member(is, name));
  const names = Object.keys({ ...was, ...is }).filter(differs);
  const updates = events.filter(({ event, at }) => event === "data_updated" && at >= before.updated_at);
  const updateOf = (/** @type {string} */ name) => updates.find(({ fields }) => [fields].flat().includes(name));
  const author = updates.find((update) => names.some((name) => updateOf(name) === update)) ?? {
    actor: item.updated_by,
    at: item.updated_at,
  };

  const side = (/** @type {unknown} */ value) =>
    value === undefined || value === null ? h("i", {}, "blank") : shown(value);
  /** @type {(label: string, from: unknown, to: unknown, by?: HistoryEntry) => [string, Child][]} */
  const row = (label, from, to, by) => {
    const other = by && by.actor !== author.actor && h("small.faint", {}, account(by, "changed it"));
    return from === to ? [] : [[label, [side(from), " → ", side(to), other]]];
  };
  const rows = [
    ...row("Case status", before.status, item.status),
    ...row("Case stage", before.stage, item.stage),
    ...row("Screen", old?.screen, fresh?.screen),
    ...names.slice(0, MOST_CHANGES).flatMap((name) => {
      const label = labelOf(fresh?.fields.find((field) => field.name === name) ?? { name });
      return row(label, member(was, name), member(is, name), updateOf(name));
    }),
  ];
  return [
    h("p", {}, `${account(author, `changed ${item.id}`)}, while this form was open.`),
    rows.length > 0 && facts(rows),
    names.length > MOST_CHANGES && h("p", {}, `${names.length - MOST_CHANGES} more fields have changed.`),
    h("p", {}, "This attempt saved nothing. Check it, then choose again."),
  ];
}
