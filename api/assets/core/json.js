// JSON that keeps every digit. `JSON.stringify` writes what `parseJson` read exactly as it was.

/** A number that JavaScript would write differently, such as 0.10 or one of 20 digits. */
class Digits {
  #text;

  /** @param {string} text */
  constructor(text) {
    this.#text = text;
  }

  toJSON() {
    return JSON.rawJSON(this.#text);
  }

  /** The API writes some of its own measures as `1.0`, and those are calculated with. */
  valueOf() {
    return Number(this.#text);
  }
}

/** @param {string} text @returns {any} */
export const parseJson = (text) =>
  JSON.parse(text, (_, value, /** @type {{source?: string}} */ { source = "" } = {}) =>
    typeof value === "number" && String(value) !== source ? new Digits(source) : value,
  );

/** @param {unknown} value */
export const isNumber = (value) => typeof value === "number" || value instanceof Digits;

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export const isObject = (value) =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** Nothing that every object inherits, such as `constructor`. @param {Record<string, unknown>} object @param {string} name */
export const member = (object, name) => (Object.hasOwn(object, name) ? object[name] : undefined);
