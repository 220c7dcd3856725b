// The lock that an open task holds on its case. One that the person took themselves is left alone.

import { ApiError, casePath, messageOf } from "../core/api.js";
import { change } from "../core/change.js";
import { tell } from "../core/messages.js";
import { me } from "../core/session.js";
import { closeDialog } from "../ui/dialog.js";
import { standing, standingAfter, taskObstacle } from "./conflict.js";

/** @typedef {import("../ui/dialog.js").Hold & {see: (item: Case) => void}} TaskHold */

/** For each case: the forms that share the lock, and the last request to open or close one.
 * @type {Map<string, {holds: Set<TaskHold>, last: Promise<unknown>}>} */
const cases = new Map();

/** Opens and closes a case's forms one at a time, so that a lock on its way out is not taken for the person's own.
 * @template T @param {string} id @param {(holds: Set<TaskHold>) => Promise<T>} work */
function inTurn(id, work) {
  const state = cases.get(id) ?? { holds: new Set(), last: Promise.resolve() };
  const done = state.last.then(() => work(state.holds));
  cases.set(id, { ...state, last: done.catch(() => {}) });
  return done;
}

/** @param {string} id */
const unlock = (id) =>
  change(`${casePath(id)}/unlock`).catch((error) => {
    // The lock is another person's by now, or the case is gone.
    if (error instanceof ApiError && [404, 409, 423].includes(error.status)) return;
    tell(`${id} may still be locked by you. Unlock it on its page. ${messageOf(error)}`, "warn");
  });

/** @param {string} id @param {Set<TaskHold>} holds */
function newHold(id, holds) {
  /** @type {TaskHold} */
  const hold = {
    letGo: () => void inTurn(id, async () => holds.delete(hold) && !holds.size && unlock(id)),
    // Finishing a task ends the lock.
    see: ({ lock }) => void (lock?.operator === me() || holds.delete(hold)),
  };
  holds.add(hold);
  return hold;
}

/**
 * The case of an assignment that this person can work on, or an error that says why they cannot. A wait takes no
 * lock, as that would put off what it waits for.
 * @param {Assignment} listed @returns {Promise<{item: Case, hold?: TaskHold}>}
 */
export const takeUp = (listed) =>
  inTurn(listed.case, async (holds) => {
    const [id, now] = [listed.case, await standing(listed.case)];
    const obstacle = taskObstacle(now, listed);
    if (obstacle) throw new Error(obstacle);
    if (listed.kind !== "task" || !now.options.lockable || (now.item.lock && !holds.size)) return { item: now.item };
    const hold = newHold(id, holds);
    try {
      /** @type {Case} */
      const item = await change(`${casePath(id)}/lock`);
      if (item.assignments.some((each) => each.id === listed.id)) return { item, hold };
      throw new ApiError(409, `That task of ${id} has just ended.`);
    } catch (error) {
      // The lock may have been taken although no reply says so.
      hold.letGo();
      throw new Error(taskObstacle(await standingAfter(id, error), listed) ?? messageOf(error), { cause: error });
    }
  });

// Nothing can wait for its turn now. The page may be brought back, and must not then show a form without its lock.
addEventListener("pagehide", () => {
  for (const [id, { holds }] of cases) {
    if (!holds.size) continue;
    holds.clear();
    unlock(id);
    closeDialog();
  }
});
