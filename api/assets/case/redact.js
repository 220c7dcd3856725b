// Erasing values from a case, past and present.

import { casePath } from "../core/api.js";
import { change } from "../core/change.js";
import { h } from "../core/dom.js";
import { plural } from "../core/format.js";
import { tell } from "../core/messages.js";
import { may } from "../core/session.js";
import { ask } from "../ui/dialog.js";
import { dataPath } from "../ui/search.js";
import { button } from "../ui/widgets.js";
import { othersLock } from "./conflict.js";

/** A path ends at a comma or a space, unless that is within quotes. */
const PATH = /(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s,])+/g;
const SUGGESTED = 200;

/** @param {string} id @param {string[]} paths @param {string} title @param {string} text
 * @returns {import("../ui/dialog.js").Question} */
function confirmation(id, paths, title, text) {
  /** @returns {Promise<import("../ui/dialog.js").Outcome>} */
  async function run() {
    /** @type {Redacted} */
    const { not_found: missing, copies } = await change(`${casePath(id)}/redact`, { paths });
    if (missing.length) tell(`${id} has never had a value at ${missing.join(", ")}. Check the spelling.`, "warn");
    const erased = paths.length - missing.length;
    const said = erased > 0 ? `Redacted ${plural(erased, "path")} of ${id}.` : undefined;
    if (!copies.length) return { said };
    const advice = "These have or had one of the same values, perhaps by chance, and were left as they are.";
    return { said, next: confirmation(id, copies, `Redact the copies in ${id} too?`, `${said} ${advice}`) };
  }
  const lines = paths.map((path) => h("li", {}, h("code", {}, path)));
  return {
    title,
    body: [h("p", {}, text), h("ul.value", {}, lines)],
    choices: [{ text: `Redact ${plural(paths.length, "path")}`, look: "danger", run }],
  };
}

/** An archived case can be redacted too. @param {Case} item */
export function redactButton(item) {
  const { id, data } = item;
  const run = async (/** @type {Record<string, any>} */ values) => {
    const paths = [...new Set(String(values.paths).match(PATH))];
    if (!paths.length) return { faults: new Map([["paths", "Enter a path, such as data.email."]]) };
    return { next: confirmation(id, paths, `Redact ${id}?`, "These values are erased. This cannot be undone.") };
  };
  const effect =
    "It erases what these fields hold and have held: from the data, the history, calls, the database and the feed. Other cases, children included, are left as they are.";
  const open = () =>
    ask({
      title: `Redact: ${id}`,
      body: h("p", {}, effect),
      inputs: [
        {
          name: "paths",
          required: true,
          suggestions: Object.keys(data).slice(0, SUGGESTED).map(dataPath),
          hint: "Such as data.email, data.lines[2].name",
        },
      ],
      choices: [{ text: "Preview", look: "primary", changesNothing: true, run }],
    });
  return may("admin") && !othersLock(item) && button("Redact", open);
}
