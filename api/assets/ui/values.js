// Case data and other values that people gave, shown so that nothing is hidden and no two kinds look alike.

import { h } from "../core/dom.js";
import { clip, dateTime, isInstant, plain } from "../core/format.js";
import { isObject } from "../core/json.js";
import { facts } from "./widgets.js";

const MOST_CHARACTERS = 600;
const MOST_ROWS = 200;
/** Text that, without quotes, could be taken for another kind of value or would hide its spaces. */
const AMBIGUOUS = /^(|true|false|null|[+-]?[\d.]+(e[+-]?\d+)?|[\s"[{].*|.*\s)$/i;

/** A text, folded if it is long. @param {string} text */
export function long(text, most = MOST_CHARACTERS) {
  if (text.length <= most) return text;
  return h("details.long", {}, h("summary", {}, h("span", {}, clip(text, most), " "), h("b")), text);
}

/** One value, on a line if it is short. @param {unknown} value */
export function shown(value) {
  if (typeof value !== "string" || AMBIGUOUS.test(value)) {
    const text = JSON.stringify(value);
    return text.length > 60 ? h("pre", {}, long(JSON.stringify(value, null, 2))) : h("code", {}, text);
  }
  return isInstant(value)
    ? h("time", { datetime: value, title: value }, dateTime(value))
    : h("span.text", {}, long(value));
}

/** One value, for a narrow cell. @param {unknown} value */
export function brief(value) {
  const text = plain(value);
  return text.length > 50 ? long(text, 40) : shown(value);
}

/** Any JSON; an object as a list of its members. @param {unknown} value */
export function json(value) {
  const members = isObject(value) ? Object.entries(value) : null;
  if (!members || members.length > MOST_ROWS) return h("div.value", {}, shown(value));
  return facts(members.map(([name, part]) => [name, shown(part)]));
}
