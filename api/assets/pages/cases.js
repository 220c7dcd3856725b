// Finding cases.

import { casePath, download, withQuery } from "../core/api.js";
import { change } from "../core/change.js";
import { h } from "../core/dom.js";
import { distinct, plural } from "../core/format.js";
import { slot } from "../core/kept.js";
import { SLOWLY, read, readItems } from "../core/live.js";
import { go, href, route } from "../core/route.js";
import { may } from "../core/session.js";
import { ask } from "../ui/dialog.js";
import { filterBar, filterOf } from "../ui/form.js";
import { paged, table } from "../ui/table.js";
import { badge, button, card, caseLink, empty, heading, nothing, status, time, urgency } from "../ui/widgets.js";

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
  const indexed = types.filter((type) => !query.type || type.name === query.type).flatMap((type) => type.index);
  const inAddress = Object.keys(query)
    .filter((name) => name.startsWith("index."))
    .map((name) => name.slice("index.".length));
  /** @type {import("../ui/fields.js").Input[]} */
  const inputs = [
    { name: "type", suggestions: distinct([...types.map((type) => type.name), ...census.map((row) => row.type)]) },
    { name: "status", suggestions: distinct(rows.map((row) => row.status)) },
    { name: "stage", suggestions: distinct(rows.map((row) => row.stage)) },
    { name: "open", type: "boolean" },
    { name: "parent" },
    ...(query.version ? [{ name: "version" }] : []),
    ...distinct([...indexed, ...inAddress]).map((name) => ({ name: `index.${name}`, label: `Index: ${name}` })),
  ];
  const filter = filterOf(inputs);
  const none = Object.keys(filter).length
    ? empty("No case matches", "Filters match whole values. An archived case opens by its id only.")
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
  return [
    heading("Cases", "Oldest first", openById(), createCase()),
    filterBar(inputs),
    card("Results", paged("cursor", "cases", filter, results, none), exports),
  ];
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

/** @param {Case[]} cases @param {number} total */
function results(cases, total) {
  return [
    h("p.faint.lead", {}, plural(total, "case")),
    table(cases, (item) => item.id, [
      ["Case", (item) => caseLink(item.id), "name"],
      ["Type", (item) => item.type],
      ["Status", (item) => h("span.badges", {}, status(item), flags(item))],
      ["Stage", (item) => item.stage ?? nothing()],
      ["Urgency", (item) => (item.resolved_at ? nothing() : urgency(item.urgency)), "number"],
      ["Created", (item) => time(item.created_at)],
      ["Updated", (item) => time(item.updated_at)],
    ]),
  ];
}
