// Fields: the text that stands for a value, and the value that a text stands for.

import { messageOf } from "../core/api.js";
import { plain, sentence } from "../core/format.js";
import { isNumber, isObject, parseJson } from "../core/json.js";

/**
 * An assignment's field, or one of the dashboard's own.
 * @typedef {object} Input
 * @property {string} name
 * @property {Field["type"] | "json" | "object" | "password"} [type] text by default
 * @property {string | null} [label]
 * @property {boolean} [required]
 * @property {unknown[]} [choices] the only values allowed
 * @property {string[]} [suggestions]
 * @property {{names: string[], add: (file: File) => Promise<string>}} [files] those to choose from, and how to add one
 * @property {unknown} [value] what it starts with
 * @property {string} [hint]
 * @property {string} [example] shown while it is blank
 * @property {string} [blank] what choosing nothing is called
 */

/** Stands for a date or a time that is partly filled in, which the browser reports as blank. */
export const INCOMPLETE = "\0";
/** The browser's decimal mark. */
const MARK = new Intl.NumberFormat(navigator.language).format(0.5).includes(",") ? "," : ".";

/** @param {Input} input */
export const labelOf = (input) => input.label ?? sentence(input.name);

/** A boolean is a choice too, as a tick box cannot tell "no" from "not answered". @param {Input} input */
export const choicesOf = (input) =>
  input.choices?.length ? input.choices : input.type === "boolean" ? [true, false] : (input.files?.names ?? null);

/** @param {Input} input */
export const isJson = ({ type }) => type === "json" || type === "object";

/** As a `datetime-local` control holds it. @param {Date} at */
const localText = (at) => new Date(at.getTime() - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);

/** A field with the value that it holds. One that its control cannot show is named in the hint.
 * @param {Input} field @param {unknown} value @returns {Input} */
export function holding(field, value) {
  if (value === undefined || value === null || value === "") return field;
  const choices = choicesOf(field);
  // A time without an offset is in the application's zone, which need not be the browser's.
  const shape = { date: /^\d{4}-\d\d-\d\d$/, time: /T.*(Z|[+-]\d\d:\d\d)$/ }[/** @type {string} */ (field.type)] ?? /^/;
  const fits = field.type === "number" ? isNumber(value) : typeof value === "string" && shape.test(value);
  const isIt = (/** @type {unknown} */ choice) =>
    choice === value || (fits && isNumber(choice) && Number(choice) === Number(value));
  const shown = choices
    ? (choices.find((choice) => plain(choice) === plain(value)) ?? choices.find(isIt))
    : fits
      ? value
      : undefined;
  return shown === undefined
    ? { ...field, hint: `It holds ${JSON.stringify(value)} now.` }
    : { ...field, value: shown };
}

/** What a control holds for its starting value. @param {Input} input */
export function startingText(input) {
  const { type, value } = input;
  if (isJson(input)) return JSON.stringify(value, null, 2) ?? "";
  if (value === undefined || value === null) return "";
  if (type === "number" && !choicesOf(input)) return plain(value).replace(".", MARK);
  const at = new Date(plain(value));
  return type === "time" && !choicesOf(input) && !Number.isNaN(at.getTime()) ? localText(at) : plain(value);
}

/** Refuses whatever could be read in two ways, such as 1,250. @param {string} text */
function numberOf(text) {
  const [, sign, whole, mark, fraction, power = ""] = /^([+-]?)(\d*)([.,]?)(\d*)(e[+-]?\d+)?$/i.exec(text) ?? [];
  const isClear = !mark || mark === MARK || (mark === "." && fraction.length !== 3);
  if (!(whole || fraction) || !isClear)
    throw new Error(`Enter a number such as 1250${MARK}50, with no thousands separator.`);
  return parseJson(`${sign.replace("+", "")}${BigInt(whole)}${fraction && `.${fraction}`}${power}`);
}

/** @param {Input} input @param {string} text */
function momentOf({ type }, text) {
  if (text === INCOMPLETE) throw new Error(`Complete this ${type === "time" ? "date and time" : "date"}, or clear it.`);
  if (!/^[1-9]\d{3}-/.test(text)) throw new Error("Enter the year with four digits.");
  if (type === "date") return text;
  const at = new Date(text);
  if (!localText(at).startsWith(text.slice(0, 16))) throw new Error("The clocks skip this time. Enter another.");
  return at.toISOString();
}

/** @param {Input} input @param {string} text */
function jsonOf({ type }, text) {
  let value;
  try {
    value = parseJson(text);
  } catch (cause) {
    throw new Error(`This is not JSON: ${messageOf(cause)}`, { cause });
  }
  if (type === "object" && !isObject(value)) throw new Error('Enter a JSON object, such as {"amount": 5}.');
  return value;
}

/** `undefined` for a blank. It throws if the text cannot be read. @param {Input} input @param {string} text */
function valueOf(input, text) {
  if (!text.trim()) return undefined;
  if (text === startingText(input)) return input.value;
  const choices = choicesOf(input);
  if (choices) {
    if (!choices.map(plain).includes(text)) throw new Error("Choose one of these.");
    return choices.find((choice) => plain(choice) === text);
  }
  if (input.type === "number") return numberOf(text.trim());
  if (input.type === "date" || input.type === "time") return momentOf(input, text);
  return isJson(input) ? jsonOf(input, text) : text;
}

/**
 * Reads a form. `values` has the fields that are not blank, `changes` those that differ from their start, with `null`
 * for one that was cleared, and `faults` what is wrong with each.
 * @param {Input[]} inputs @param {(input: Input) => string} textOf @param {boolean} isPartial required ones may be blank
 */
export function readFields(inputs, textOf, isPartial = false) {
  /** @type {Record<string, any>[]} */
  const [values, changes] = [Object.create(null), Object.create(null)];
  /** @type {Map<string, string>} */
  const faults = new Map();
  for (const input of inputs) {
    try {
      const value = valueOf(input, textOf(input));
      if (value !== undefined) values[input.name] = value;
      else if (input.required && !isPartial) faults.set(input.name, "This is required.");
      if (textOf(input) !== startingText(input)) changes[input.name] = value ?? null;
    } catch (error) {
      faults.set(input.name, messageOf(error));
    }
  }
  return { values, changes, faults };
}
