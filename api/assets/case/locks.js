// Taking and releasing a case's lock.

import { casePath } from "../core/api.js";
import { change } from "../core/change.js";
import { h } from "../core/dom.js";
import { may, me } from "../core/session.js";
import { ask } from "../ui/dialog.js";
import { button } from "../ui/widgets.js";
import { caseObstacle, standingAfter } from "./conflict.js";
import { readOptions } from "./verbs.js";

/** @param {string} id @param {"lock" | "unlock"} verb */
const act = (id, verb) =>
  change(`${casePath(id)}/${verb}`).catch(async (error) => {
    throw new Error(caseObstacle(await standingAfter(id, error)) ?? error.message);
  });

/** @param {string} id @param {string} holder */
export function releaseButton(id, holder) {
  if (holder === me())
    return may("operator") && button("Unlock", () => act(id, "unlock"), { "aria-label": `Unlock ${id}` });
  /** @returns {Promise<import("../ui/dialog.js").Outcome>} */
  async function run() {
    try {
      await change(`${casePath(id)}/unlock`, { force: true, holder });
      return { said: `${holder} no longer holds ${id}.` };
    } catch (error) {
      const { lock } = (await standingAfter(id, error)).item;
      if (!lock || lock.operator === holder) throw error;
      const refusal = `${holder} no longer holds this lock: ${lock.operator} does. Nothing was released.`;
      return { refusal, next: { ...question, body: null, choices: [] } };
    }
  }
  const effect = `${holder} holds the lock and may be in the middle of a form. Background work goes on as soon as it is released.`;
  /** @type {import("../ui/dialog.js").Question} */
  const question = {
    title: `Release lock: ${id}`,
    body: h("p", {}, effect),
    choices: [{ text: "Release lock", look: "danger", run }],
  };
  return may("admin") && button("Release lock", () => ask(question));
}

/** @param {Case} item */
export function lockButton(item) {
  if (item.lock) return releaseButton(item.id, item.lock.operator);
  return (
    !item.resolved_at && may("operator") && readOptions(item)?.lockable && button("Lock", () => act(item.id, "lock"))
  );
}
