// The directory of people.

import { ApiError, get } from "../core/api.js";
import { change } from "../core/change.js";
import { h } from "../core/dom.js";
import { href } from "../core/route.js";
import { may } from "../core/session.js";
import { ask } from "../ui/dialog.js";
import { filterBar, filterOf } from "../ui/form.js";
import { paged, table } from "../ui/table.js";
import { brief } from "../ui/values.js";
import { button, card, empty, heading, link, nothing } from "../ui/widgets.js";

/** @param {string} name @returns {Promise<Person | null>} */
const find = (name) =>
  get(`people/${encodeURIComponent(name)}`).catch((error) => {
    if (error instanceof ApiError && error.status === 404) return null;
    throw error;
  });

/** @param {Person} [person] none for a new one */
function edit(person) {
  /** @type {import("../ui/dialog.js").Choice["run"]} */
  async function run(values, changes) {
    const name = person?.name ?? values.name.trim();
    const listed = await find(name);
    if (listed && !person) return { faults: new Map([["name", "This person is listed already."]]) };
    // The server replaces all that it has, so what was left alone is taken as it is now, with any colleague's change.
    const next = { ...(listed ?? person), ...changes, name };
    if (changes.teams) next.teams = changes.teams.split("\n").filter((/** @type {string} */ team) => team.trim());
    await change("people", { people: [next] });
    return { said: `${name} is saved.` };
  }
  const attributes = person && Object.keys(person.attributes).length ? person.attributes : undefined;
  ask({
    title: person ? `Edit person: ${person.name}` : "Add person",
    inputs: [
      ...(person ? [] : [{ name: "name", required: true, hint: "As their token gives it." }]),
      { name: "email", value: person?.email },
      { name: "teams", type: "textarea", value: person?.teams.join("\n"), hint: "One on each line." },
      { name: "manager", value: person?.manager },
      { name: "attributes", type: "object", value: attributes, hint: 'A JSON object, such as {"limit": 5000}.' },
    ],
    choices: [{ text: "Save", look: "primary", run }],
  });
}

/** @param {string} name */
function remove(name) {
  const run = () => change("people", { remove: [name] }).then(() => ({ said: `${name} is removed.` }));
  ask({
    title: `Remove person: ${name}`,
    body: h(
      "p",
      {},
      "They lose the teams and the manager that are listed here, and keep their tasks and their tokens.",
    ),
    choices: [{ text: "Remove person", look: "danger", run }],
  });
}

/** @param {Person} person */
const controls = (person) => [
  button("Edit", () => edit(person), { "aria-label": `Edit ${person.name}` }),
  button("Remove", () => remove(person.name), { "aria-label": `Remove ${person.name}` }),
];

/** @param {Person} person */
const teamLinks = ({ teams }) =>
  teams.length ? teams.map((team, at) => [at > 0 && ", ", link(team, href("people", { team }))]) : nothing();

/** @param {Person[]} people */
const list = (people) =>
  table(people, ({ name }) => name, [
    ["Name", ({ name }) => h("b", {}, name), "name"],
    ["Email", ({ email }) => email ?? nothing()],
    ["Teams", teamLinks],
    ["Manager", ({ manager }) => manager ?? nothing()],
    ["Attributes", ({ attributes }) => (Object.keys(attributes).length ? brief(attributes) : nothing())],
    may("admin") && ["Actions", controls, "actions"],
  ]);

export function peoplePage() {
  const inputs = [{ name: "team" }];
  const none = empty("Nobody is listed", "Add people here, or with “casework people import”.");
  const add = may("admin") && button("Add person", () => edit(), { class: "primary" });
  return [
    heading("People", "Who is in which team, and who reports to whom", add),
    filterBar(inputs),
    card("By name", paged("cursor", "people", filterOf(inputs), list, none)),
  ];
}
