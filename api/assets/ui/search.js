// What the pages that ask the database share: the condition's control, and why an answer is missing or late.

import { h } from "../core/dom.js";
import { distinct, duration } from "../core/format.js";
import { isObject } from "../core/json.js";

/** A database that keeps up is under a second behind. */
const LATE_MS = 5000;
/** How the server names the place of a fault in `where`, `sort` or `by`. */
const PLACE = /^“(\w+)”, (?:line (\d+), )?column (\d+): /;

/** @type {import("./fields.js").Input} */
export const WHERE = { name: "where", example: "data.amount > 500 && case.created_at > now - duration('720h')" };

/** @param {string} name */
export const dataPath = (name) => (/^[a-z_]\w*$/i.test(name) ? `data.${name}` : `data[${JSON.stringify(name)}]`);

/** The fields of the data that some types' schemas name. @param {CaseType[]} types */
export function dataFields(types) {
  const names = types.flatMap(({ schema }) => (isObject(schema?.properties) ? Object.keys(schema.properties) : []));
  return distinct(names).map(dataPath);
}

/** The parameter that a request was refused for, if the error names a place in one. @param {Error} [error] */
export const faultyParameter = (error) => PLACE.exec(error?.message ?? "")?.[1];

/** The faulty line of a parameter, marked at the error's column. @param {Error} error @param {Record<string, string>} query */
function marked(error, query) {
  const [, name, line = 1, column] = PLACE.exec(error.message) ?? [];
  if (!query[name]) return null;
  // The server counts code points.
  const [letters, at] = [[...(query[name].split("\n")[Number(line) - 1] ?? "")], Number(column) - 1];
  return h("pre", {}, letters.slice(0, at).join(""), h("mark", {}, letters[at] ?? " "), letters.slice(at + 1).join(""));
}

/**
 * Says why a search or a report failed. The shell does not, as everything else works without the database.
 * @param {import("../core/api.js").ApiError | undefined} error @param {Record<string, string>} query
 */
export function refusal(error, query) {
  const notice = (/** @type {string} */ tone, /** @type {string} */ title, /** @type {string} */ text) =>
    h(`div.notice.${tone}`, { role: "status" }, h("b", {}, title), h("p", {}, text));
  if (error?.status === 501)
    return notice(
      "info",
      "Searches and reports need a database",
      "Start the APIs and the workers with --database URL.",
    );
  if (error?.status === 503)
    return notice("warn", "The database cannot answer just now", `${error.message} This page keeps trying.`);
  if (!error || !faultyParameter(error)) return null;
  return h("div.notice.bad", { role: "alert" }, h("p", {}, error.message), marked(error, query));
}

/** @param {number} lag in milliseconds */
export const lagNotice = (lag = 0) =>
  lag >= LATE_MS && h("p.notice.warn", {}, `The database is ${duration(lag)} behind, so recent changes are missing.`);
