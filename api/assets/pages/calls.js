// The part of the Queues page that is about calls: for each action, who asks, the largest groups, and who holds what.

import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { table } from "../ui/table.js";
import { shown } from "../ui/values.js";
import { badge, card, caseLink, count, nothing, time } from "../ui/widgets.js";

/** A card for each action that has calls due or running. @param {Queue[]} queues @param {number} now on the real clock */
export const callCards = (queues, now) =>
  queues.flatMap((queue) => queue.backlogs.map((backlog) => callCard(queue, backlog, now)));

/** @param {string | null} name @param {string} otherwise */
const named = (name, otherwise) => (name === null ? h("span.faint", {}, otherwise) : h("span.text", {}, name));

/** @param {Queue} queue @param {Backlog} backlog @param {number} now */
function callCard(queue, backlog, now) {
  const { action, due, running, groups, taken, asked_at: askedAt, asked_by: askedBy } = backlog;
  const asked = askedAt
    ? ["Last asked for ", time(askedAt, now), " by ", askedBy ?? "one of casework’s workers", "."]
    : "No worker has asked for them yet.";
  const hasGroups = groups.some((group) => group.name !== null);
  const groupTable = table(groups, (group) => `group:${group.name ?? ""}`, [
    ["Largest groups", (group) => named(group.name, "no group"), "name"],
    ["Waiting", (group) => count(group.waiting), "number"],
    ["Running", (group) => count(group.running), "number"],
  ]);
  const takenTable = table(taken, (call, at) => `${call.case} ${at}`, [
    [
      taken.length < running ? `Held (${taken.length} of ${number(running)})` : "Held",
      (call) => caseLink(call.case),
      "name",
    ],
    taken.some((call) => call.group !== null) && ["Group", (call) => named(call.group, "no group")],
    ["Worker", (call) => named(call.worker, "casework")],
    // casework's own workers renew their leases every few seconds.
    ["Lease ends", (call) => (call.worker === null ? nothing() : time(call.until, now))],
    ["Progress", (call) => (call.progress === null ? nothing() : shown(call.progress))],
  ]);
  return card(
    `Calls of ${action}`,
    [
      h("p.summary.faint", {}, `${number(due)} waiting and ${number(running)} running in ${queue.name}. `, asked),
      hasGroups && groupTable,
      taken.length > 0 && takenTable,
    ],
    queue.unserved_actions.includes(action) && badge("Nobody is asking", "bad"),
    backlog.limited && badge("At the limits per group", "info"),
  );
}
