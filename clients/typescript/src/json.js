// JSON that alters no number. The built-in functions do the work, and a second pass runs only for a text that needs it.

import { randomUUID } from "node:crypto";

const NUMBER = /^-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
/**
 * A double holds every number of up to 15 digits whose exponent has up to two. It looks for what follows a number too,
 * so that a call's key, such as `A-7:5e123abc:3`, does not pass for one.
 */
const LONG_NUMBER = /[:,[]\s*-?\d(?:[\d.]{15,}(?:[eE][+-]?\d+)?|[\d.]*[eE][+-]?\d{3,})\s*[,\]}]/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
/** Starts a string that stands in for a number. It is random, so that no user's text can pass for one. */
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}([^"]+)"`, "g");

let metDecimal = false;

export class Decimal extends Number {
  #text;

  /** @param {string} text */
  constructor(text) {
    if (!NUMBER.test(text)) throw new TypeError(`expected a number as JSON writes it, found ${text}`);
    super(text);
    this.#text = String(text);
  }

  toString() {
    return this.#text;
  }

  toJSON() {
    metDecimal = true;
    return this.#text;
  }
}

/**
 * The same text for every spelling of a number's size.
 * @param {string} text
 */
function normal(text) {
  const [, whole = "", fraction = "", exponent = "0"] = NUMBER.exec(text) ?? [];
  const digits = (whole + fraction).replace(/^0+/, "");
  return digits && `${digits.replace(/0+$/, "")}e${Number(exponent) + digits.length - fraction.length}`;
}

/** @param {string} text */
function exactly(text) {
  const near = Number(text);
  if (/^-?\d+$/.test(text)) return Number.isSafeInteger(near) ? near : BigInt(text);
  return normal(String(near)) === normal(text) ? near : new Decimal(text);
}

/**
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    token[0] === '"' || typeof exactly(token) === "number" ? token : `"${MARK}${token}"`,
  );
  if (marked.length === text.length) return JSON.parse(text);
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value.startsWith(MARK) ? exactly(value.slice(MARK.length)) : value,
  );
}

/**
 * @this {any}
 * @param {string} key
 * @param {unknown} value
 */
function markNumber(key, value) {
  if (typeof value === "bigint" || this[key] instanceof Decimal) return MARK + value;
  if (typeof value === "number" && !Number.isFinite(value)) throw new TypeError(`JSON has no number ${value}`);
  return value;
}

/**
 * Throws for what JSON cannot hold, such as a cycle or `NaN`.
 * @param {unknown} value
 */
export function stringify(value) {
  if (value === undefined || value === null) return "null";
  metDecimal = false;
  try {
    // A `null` may have been NaN or an infinity.
    const text = JSON.stringify(value);
    if (!metDecimal && !text.includes("null")) return text;
  } catch {
    // It may be only a bigint. Any other fault is thrown again below.
  }
  const text = JSON.stringify(value, markNumber);
  if (text === undefined) throw new TypeError(`JSON has no ${typeof value}`);
  return text.replace(MARKED, "$1");
}
