// Numbers, durations and names as people read them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const dated = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} value */
export const number = (value) => whole.format(value);

/** @param {number} value */
export const compact = (value) => short.format(Math.round(value * 100) / 100);

/** Only none is 0%, and only all is 100%. @param {number} share from 0 to 1 */
export function percent(share) {
  if (share > 0 && share < 0.005) return "under 1%";
  return share < 1 && share >= 0.995 ? "over 99%" : `${Math.round(100 * share)}%`;
}

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** In the browser's zone. @param {string | number} time */
export const dateTime = (time) => dated.format(new Date(time));

const INSTANTS = /(\d{4}-\d\d-\d\dT\d\d:\d\d:[\d.]+(?:Z|[+-]\d\d:\d\d))/;

/** @param {string} text */
export const isInstant = (text) => INSTANTS.exec(text)?.[0] === text && !Number.isNaN(Date.parse(text));

/** A text of the server's, with its times in the browser's zone. An example stays as it must be typed. @param {string} text */
export const localised = (text) =>
  text
    .split(INSTANTS)
    .map((part, at, parts) => (isInstant(part) && !parts[at - 1].endsWith("such as ") ? dateTime(part) : part))
    .join("");

/** A message of the server's, as a sentence. @param {string} message */
export const readable = (message) =>
  localised(message)
    .replace(/`([^`]*)`/g, "“$1”")
    .replace(/^[a-z]+ /, (word) => sentence(word))
    .replace(/[^.?]$/, "$&.");

/** @param {number} count */
export function bytes(count) {
  const at = [10, 20, 30].findLastIndex((power) => count >= 2 ** power);
  return at < 0 ? plural(count, "byte") : `${compact(count / 1024 ** (at + 1))} ${"KMG"[at]}iB`;
}

/** @type {[string, number][]} */
const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
];

/** The two largest units: `3d 4h`, `45s`, `120 ms`. @param {number} millis */
export function duration(millis) {
  const at = UNITS.findIndex(([, size]) => millis >= size);
  if (at < 0) return `${compact(millis)} ms`;
  const [[unit, size], smaller] = [UNITS[at], UNITS[at + 1]];
  const [count, rest] = [Math.floor(millis / size), smaller ? Math.floor((millis % size) / smaller[1]) : 0];
  return `${number(count)}${unit}${rest && count < 10 ? ` ${rest}${smaller[0]}` : ""}`;
}

/** @param {number} millis negative for the past */
export function relative(millis) {
  if (Math.abs(millis) < 2000) return "just now";
  return millis < 0 ? `${duration(-millis)} ago` : `in ${duration(millis)}`;
}

/** `past_goal` as `Past goal`. @param {string} name */
export const sentence = (name) => name.charAt(0).toUpperCase() + name.slice(1).replace(/[_-]/g, " ");

/** @param {unknown} value */
export const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** @param {string} text @param {number} most */
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** @template T @param {T[]} items @param {(item: T) => number} measure */
export const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);

/** Sorted, and without blanks. @param {unknown[]} names */
export const distinct = (names) => [...new Set(names.filter(Boolean).map(String))].sort();
