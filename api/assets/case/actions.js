// The case actions that this person may take, each with its form.

import { casePath } from "../core/api.js";
import { change } from "../core/change.js";
import { h } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { slot } from "../core/kept.js";
import { ask } from "../ui/dialog.js";
import { button } from "../ui/widgets.js";
import { caseObstacle, standingAfter, wayOut } from "./conflict.js";
import { withFiles } from "./files.js";

/** @param {Case} item @param {CaseAction} action @returns {import("../ui/dialog.js").Question} */
function formOf(item, { name, fields }) {
  const [{ id }, text] = [item, sentence(name)];
  /** @param {Record<string, any>} values @returns {Promise<import("../ui/dialog.js").Outcome>} */
  async function run(values) {
    try {
      const after = await change(`${casePath(id)}/act`, { action: name, ...(fields.length > 0 && { data: values }) });
      return { said: `${text}: done for ${id}.`, address: await wayOut(after) };
    } catch (error) {
      const now = await standingAfter(id, error);
      const isOffered = now.item.actions.some((action) => action.name === name);
      const refusal = caseObstacle(now) ?? (!isOffered && `${id} has changed, and no longer offers you “${text}”.`);
      if (!refusal) throw error;
      return { refusal };
    }
  }
  return {
    title: `${text}: ${id}`,
    inputs: withFiles(item, fields),
    choices: [{ text, look: "primary", run }],
    draft: slot("act", id, name),
  };
}

/** @param {Case} item */
export function actionBar(item) {
  const offer = (/** @type {CaseAction} */ action) =>
    button(sentence(action.name), () => ask(formOf(item, action)), { key: action.name });
  return (
    item.actions.length > 0 &&
    h("section.card.case-actions", { "aria-label": "Actions" }, h("h2", {}, "Actions"), item.actions.map(offer))
  );
}
