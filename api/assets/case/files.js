// A case's files. None is ever shown as a page, and an upload replaces none.

import { ApiError, casePath, download, get, messageOf, upload } from "../core/api.js";
import { change } from "../core/change.js";
import { h } from "../core/dom.js";
import { bytes } from "../core/format.js";
import { redraw, refresh } from "../core/live.js";
import { tell } from "../core/messages.js";
import { may } from "../core/session.js";
import { ask } from "../ui/dialog.js";
import { filePicker } from "../ui/form.js";
import { sliced } from "../ui/table.js";
import { button, card, empty, time } from "../ui/widgets.js";
import { caseObstacle, standingAfter } from "./conflict.js";
import { isChangeable } from "./verbs.js";

/** The uploads that are under way. @type {Set<{id: string, name: string}>} */
const uploads = new Set();

/** @param {string} id @param {string} name */
const filePath = (id, name) => `${casePath(id)}/files/${encodeURIComponent(name)}`;

/** The first of `scan.pdf`, `scan (2).pdf` and so on that is free. @param {string} id @param {string} wanted */
async function freeName(id, wanted) {
  /** @type {Case} */
  const { files } = await get(casePath(id));
  const taken = new Set([...files, ...[...uploads].filter((each) => each.id === id)].map(({ name }) => name));
  let name = wanted;
  for (let count = 2; taken.has(name); count++) name = wanted.replace(/(?<=.)(\.[^.]*)?$/su, ` (${count})$1`);
  return name;
}

/** Stores a local file with a case, and returns the name that it has there. @param {string} id @param {File} file */
async function store(id, file) {
  // As the server keeps names.
  const wanted = file.name.trim().normalize();
  const sending = { id, name: await freeName(id, wanted) };
  uploads.add(sending);
  redraw();
  try {
    await upload(filePath(id, sending.name), file);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const why = error.status === 423 && caseObstacle(await standingAfter(id, error));
    const outcome = error.isRefusal || error.status === 501 ? "was not stored" : "may not have been stored";
    throw new Error(`${wanted} ${outcome}. ${why || error.message}`, { cause: error });
  } finally {
    uploads.delete(sending);
    refresh();
  }
  if (sending.name !== wanted) tell(`${id} has a file ${wanted} already, so this one is ${sending.name}.`, "warn");
  return sending.name;
}

/** Lets the fields of the type `file` take any of a case's files, or a new one. One with `choices` takes only those.
 * @param {Case} item @param {Field[]} fields @returns {import("../ui/fields.js").Input[]} */
export function withFiles({ id, files }, fields) {
  const names = files.map(({ name }) => name);
  const add = async (/** @type {File} */ file) => {
    const name = await store(id, file);
    if (!names.includes(name)) names.push(name);
    return name;
  };
  return fields.map((field) =>
    field.type === "file" && !field.choices.length ? { ...field, files: { names, add } } : field,
  );
}

/** @param {string} id @param {string} name */
function deleteButton(id, name) {
  const run = () => change(filePath(id, name), {}, "DELETE").then(() => ({ said: `${name} is deleted.` }));
  const confirm = () =>
    ask({
      title: `Delete file: ${id}`,
      body: h("p", {}, `${name} is erased. This cannot be undone.`),
      choices: [{ text: "Delete file", look: "danger", run }],
    });
  return button("Delete", confirm, { "aria-label": `Delete ${name}` });
}

/** @param {Case} item */
export function files(item) {
  const { id } = item;
  const row = (/** @type {CaseFile} */ { name, size, by, at }) =>
    h(
      "li.file",
      { key: name },
      h("div", {}, h("b", {}, name), h("small.faint", {}, `${bytes(size)}, `, time(at), ` by ${by}`)),
      h(
        "div.controls",
        {},
        button("Download", () => download(filePath(id, name), name), { "aria-label": `Download ${name}` }),
        may("admin") && isChangeable(item) && deleteButton(id, name),
      ),
    );
  const list = (/** @type {CaseFile[]} */ shown) => h("ul.rows", {}, shown.map(row));
  const underWay = [...uploads].filter((each) => each.id === id);
  const body = [
    underWay.map(({ name }) => h("p.loading", { role: "status" }, `Uploading ${name}…`)),
    item.files.length ? sliced("files", item.files.toReversed(), list) : !underWay.length && empty("None"),
  ];
  const take = (/** @type {File} */ file) =>
    store(id, file).then(
      (name) => tell(`${name} is stored with ${id}.`),
      (error) => tell(messageOf(error), "bad"),
    );
  return card("Files", body, may("operator") && isChangeable(item) && filePicker("Upload a file", take));
}
