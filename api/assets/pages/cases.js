// Finding cases.

import { casePath, download, withQuery } from "../core/api.js";
import { change } from "../core/change.js";
import { h } from "../core/dom.js";
import { distinct, plural } from "../core/format.js";
import { isObject, member } from "../core/json.js";
import { slot } from "../core/kept.js";
import { SLOWLY, read, readItems } from "../core/live.js";
import { go, href, route } from "../core/route.js";
import { may } from "../core/session.js";
import { ask } from "../ui/dialog.js";
import { filterBar, filterOf } from "../ui/form.js";
import { WHERE, dataFields, faultyParameter, lagNotice, refusal } from "../ui/search.js";
import { paged, readPage, table } from "../ui/table.js";
import { brief } from "../ui/values.js";
import { badge, button, card, caseLink, empty, heading, nothing, status, time, urgency } from "../ui/widgets.js";
import { bulkButton } from "./bulk.js";

const CASE_SORTS = ["case.created_at", "case.updated_at", "case.resolved_at", "case.urgency"];
const QUOTED = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'/g;
/** Such as `data.lines[0].note`, without a method that is called on it. */
const DATA_FIELD = /\bdata(?:\.\w+\b(?!\s*\()|\[\d+\])+/g;
const FIELDS_SHOWN = 3;

/** @param {string} [parent] */
export function createCase(parent) {
  const run = async (/** @type {Record<string, any>} */ values) => {
    const { id } = await change("cases", { ...values, parent });
    return { said: `${id} is created.`, address: href(casePath(id)) };
  };
  const types = readItems("app/types").map((type) => type.name);
  const open = () =>
    ask({
      title: parent ? `New child of ${parent}` : "New case",
      inputs: [
        { name: "type", required: true, choices: types },
        { name: parent ? "key" : "id", hint: "Blank for the next number." },
        { name: "data", type: "object", hint: "A JSON object." },
      ],
      choices: [{ text: "Create case", look: "primary", run }],
      draft: slot("create", parent),
    });
  return may("operator") && types.length > 0 && button(parent ? "New child" : "New case", open);
}

function openById() {
  const onsubmit = (/** @type {SubmitEvent & {currentTarget: HTMLFormElement}} */ event) => {
    event.preventDefault();
    go(href(casePath(String(new FormData(event.currentTarget).get("case")).trim())));
  };
  const input = h("input", {
    name: "case",
    required: true,
    placeholder: "Case id",
    "aria-label": "Case id",
    autocomplete: "off",
  });
  return h("form.controls", { onsubmit }, input, h("button.primary", { type: "submit" }, "Open"));
}

export function casesPage() {
  const { query } = route();
  /** @type {CaseType[]} */
  const types = readItems("app/types");
  /** @type {CensusRow[]} */
  const census = readItems("census?limit=1000");
  const rows = census.filter((row) => !query.type || row.type === query.type);
  const chosen = types.filter((type) => !query.type || type.name === query.type);
  const indexed = chosen.flatMap((type) => type.index);
  const sorts = [...dataFields(chosen), ...CASE_SORTS].flatMap((field) => [field, `-${field}`]);
  const inAddress = Object.keys(query)
    .filter((name) => name.startsWith("index."))
    .map((name) => name.slice("index.".length));
  /** @type {import("../ui/fields.js").Input[]} */
  const inputs = [
    WHERE,
    { name: "sort", label: "Sort by", example: "-data.amount", suggestions: sorts },
    { name: "type", suggestions: distinct([...types.map((type) => type.name), ...census.map((row) => row.type)]) },
    { name: "status", suggestions: distinct(rows.map((row) => row.status)) },
    { name: "stage", suggestions: distinct(rows.map((row) => row.stage)) },
    { name: "open", type: "boolean" },
    { name: "parent" },
    ...(query.version ? [{ name: "version" }] : []),
    ...distinct([...indexed, ...inAddress]).map((name) => ({ name: `index.${name}`, label: `Index: ${name}` })),
  ];
  const filter = filterOf(inputs);
  const { data, error } = readPage("cursor", "cases", filter);
  const isSearch = Boolean(filter.where || filter.sort);
  const refused = isSearch && refusal(error, filter);
  const advice = isSearch
    ? "Capitals count, and a comparison with a field that is absent or of another type is false."
    : "Filters match whole values. Only a search with “Where” or “Sort by” finds archived cases.";
  const none = Object.keys(filter).length
    ? empty("No case matches", advice)
    : empty(
        "There are no cases yet",
        read("app/types", SLOWLY).data?.total === 0
          ? "Deploy an application first, with “casework deploy”."
          : "Create one here, over HTTP, or with “casework import”.",
      );
  const exports = [
    button("Export cases", () => download(withQuery("cases", { ...filter, format: "csv" }), "cases.csv"), {
      title: "Every matching case, as CSV",
    }),
    button("Export history", () => download(withQuery("history", filter), "history.csv"), {
      title: "Their events, as CSV",
    }),
  ];
  const bulk = filter.where && may("admin") && !error && Boolean(data?.total) && bulkButton(filter, chosen);
  const list = paged("cursor", "cases", filter, (cases, page) => results(cases, page, filter), none);
  return [
    heading("Cases", orderOf(filter.sort), openById(), createCase()),
    filterBar(inputs, {}, faultyParameter(error)),
    refused,
    lagNotice(data?.lag_ms),
    (!refused || data) && card("Results", list, bulk, exports),
  ];
}

/** @param {string} [sort] */
function orderOf(sort) {
  if (!sort) return "Oldest first";
  return sort.startsWith("-") ? `Highest ${sort.slice(1)} first` : `Lowest ${sort} first`;
}

/** What about a case needs attention. @param {Case} item */
export function flags({ broken, slas, lock }) {
  const has = (/** @type {Sla["state"]} */ state) => slas.some((sla) => sla.state === state);
  return h(
    "span.badges",
    {},
    broken.length > 0 && badge("Broken", "bad"),
    has("past_deadline") ? badge("Past deadline", "bad") : has("past_goal") && badge("Past goal", "warn"),
    lock && badge(`Locked by ${lock.operator}`, "warn"),
  );
}

/** A column for each of the first fields of the data that a search names. @param {Record<string, string>} filter
 * @returns {import("../ui/table.js").Column<Case>[]} */
function searchedColumns({ sort = "", where = "" }) {
  const paths = [...new Set(`${sort} ${where}`.replace(QUOTED, "''").match(DATA_FIELD))].slice(0, FIELDS_SHOWN);
  const within = (/** @type {any} */ value, /** @type {string} */ name) =>
    isObject(value) || Array.isArray(value) ? member(/** @type {any} */ (value), name) : undefined;
  return paths.map((path) => {
    const cell = (/** @type {Case} */ { data }) => {
      const value = (path.match(/\w+/g) ?? []).reduce(within, { data });
      return value === undefined ? nothing() : brief(value);
    };
    return [path, cell];
  });
}

/** @param {Case[]} cases @param {Page<Case>} page @param {Record<string, string>} filter */
function results(cases, { total, total_capped: isCapped }, filter) {
  return [
    h("p.faint.lead", {}, isCapped && "More than ", plural(total, "case")),
    table(cases, (item) => item.id, [
      ["Case", (item) => caseLink(item.id), "name"],
      ["Type", (item) => item.type],
      ["Status", (item) => h("span.badges", {}, status(item), flags(item))],
      ["Stage", (item) => item.stage ?? nothing()],
      ...searchedColumns(filter),
      ["Urgency", (item) => (item.resolved_at ? nothing() : urgency(item.urgency)), "number"],
      ["Created", (item) => time(item.created_at)],
      ["Updated", (item) => time(item.updated_at)],
    ]),
  ];
}
