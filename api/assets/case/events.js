// A case's latest events, and what they tell: who did what, and when.

import { casePath, withQuery } from "../core/api.js";
import { dateTime } from "../core/format.js";
import { SLOWLY, read } from "../core/live.js";
import { me } from "../core/session.js";

/** The server takes a longer page for large work, which can have to wait. */
const LATEST = 200;

/** Newest first. @param {string} id */
export const latestEventsPath = (id) => withQuery(`${casePath(id)}/history`, { order: "newest", limit: LATEST });

/** @param {string} id @returns {import("../core/live.js").Reading<Page<HistoryEntry>>} */
export const readLatestEvents = (id) => read(latestEventsPath(id), SLOWLY);

/** @param {string} actor */
export const isPerson = (actor) => !actor.startsWith("queue:");

/** Such as "max locked L-7 on 2 Jan 2040, 09:00:00". @param {{actor: string, at: string}} event @param {string} deed */
export function account({ actor, at }, deed) {
  return `${actor === me() ? "You" : isPerson(actor) ? actor : "The system"} ${deed} on ${dateTime(at)}`;
}
