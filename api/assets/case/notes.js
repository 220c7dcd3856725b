// A case's notes, newest first.

import { h } from "../core/dom.js";
import { sliced } from "../ui/table.js";
import { long } from "../ui/values.js";
import { card, empty, time } from "../ui/widgets.js";
import { verbButton } from "./verbs.js";

const SHOWN = 5;

/** @param {Note} note */
const row = ({ text, by, at }) =>
  h("li", {}, h("div.text", {}, long(text)), h("small.faint", {}, time(at), ` by ${by}`));

/** @param {Case} item */
export function notes(item) {
  const list = (/** @type {Note[]} */ shown) => h("ul.rows", {}, shown.map(row));
  const body = item.notes.length ? sliced("notes", item.notes.toReversed(), list, SHOWN) : empty("None");
  return card("Notes", body, verbButton(item, "note"));
}
