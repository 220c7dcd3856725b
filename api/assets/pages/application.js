// What is deployed: versions, settings, and how many cases stand where.

import { change } from "../core/change.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { slot } from "../core/kept.js";
import { SLOWLY, read } from "../core/live.js";
import { href } from "../core/route.js";
import { may } from "../core/session.js";
import { ask, askWhenReady } from "../ui/dialog.js";
import { paged, sliced, table } from "../ui/table.js";
import { long } from "../ui/values.js";
import { badge, button, card, count, empty, heading, link, loaded, nothing, time } from "../ui/widgets.js";
import { preview } from "./operations.js";

export function applicationPage() {
  const noApplication = empty("No application is deployed", "Ship one with “casework deploy”.");
  const versionList = (/** @type {Page<Version>} */ { items }) => {
    const newest = items.at(-1)?.version;
    return newest ? sliced("versions", items.toReversed(), (shown) => versions(shown, newest)) : noApplication;
  };
  return [
    heading(
      "Application",
      "A case stays on the version that it was created under until it is migrated",
      may("admin") && button("Recalculate SLAs", recalculate),
    ),
    h(
      "div.columns.application",
      {},
      h(
        "div.stack",
        {},
        card("Versions", loaded(read("app/versions", SLOWLY), versionList)),
        card("Where cases stand", paged("census", "census", {}, census, empty("There are no cases yet"))),
      ),
      card("Settings", paged("settings", "settings", {}, settings, empty("No settings"))),
    ),
  ];
}

function recalculate() {
  const body = h("p", {}, "Their due times are worked out again on the calendars as they are now.");
  ask({
    title: "Recalculate SLAs",
    body: h(
      "p",
      {},
      "After a calendar has changed, this moves the SLAs and timers that run on it. The preview reads every open case.",
    ),
    inputs: [{ name: "calendar", hint: "Blank for every calendar." }],
    choices: [
      {
        text: "Preview",
        look: "primary",
        changesNothing: true,
        run: async (values) => ({
          next: await preview("slas/recalculate", values, { verb: "Recalculate", noun: "case", body }),
        }),
      },
    ],
  });
}

/** @param {Version[]} shown @param {number} newest */
function versions(shown, newest) {
  const migrate = (/** @type {Version} */ { version: from, open_cases: open }) => {
    const body = h(
      "p",
      {},
      `The open cases of version ${from} move to version ${newest}, where their stages and steps still exist.`,
    );
    const start = () =>
      askWhenReady(preview("cases/migrate", { from, to: newest }, { verb: "Migrate", noun: "case", body }));
    return from < newest && open > 0 && button(`Migrate to ${newest}`, start);
  };
  const open = (/** @type {Version} */ { version, open_cases: cases }) =>
    cases ? link(number(cases), href("cases", { version, open: true })) : count(0);
  return table(shown, ({ version }) => String(version), [
    [
      "Version",
      ({ version }) => h("span.badges", {}, h("b", {}, version), version === newest && badge("Newest", "good")),
      "name",
    ],
    ["Deployed", (version) => time(version.deployed_at)],
    ["Open cases", open, "number"],
    may("admin") && ["Actions", migrate, "actions"],
  ]);
}

/** @param {Setting[]} shown */
function settings(shown) {
  const edit = (/** @type {Setting} */ { name, value }) =>
    ask({
      title: `Change ${name}`,
      body: h("p", {}, "Every case reads the new value from now on, until a deploy changes this setting."),
      inputs: [
        { name: "value", type: "json", required: true, value, hint: 'As JSON: 5 is a number, and "5" is text.' },
      ],
      choices: [
        {
          text: "Save",
          look: "primary",
          run: (values) =>
            change(`settings/${encodeURIComponent(name)}`, values, "PUT").then(() => ({ said: `${name} is saved.` })),
        },
      ],
      draft: slot("setting", name),
    });
  return table(shown, (setting) => setting.name, [
    ["Setting", (setting) => h("b", {}, setting.name), "name"],
    ["Value", (setting) => h("code", {}, long(JSON.stringify(setting.value), 200)), "wide"],
    may("admin") && [
      "Actions",
      (setting) => button("Change", () => edit(setting), { "aria-label": `Change ${setting.name}` }),
      "actions",
    ],
  ]);
}

/** @param {CensusRow[]} rows */
const census = (rows) =>
  table(rows, ({ type, version, stage, status }) => JSON.stringify([type, version, stage, status]), [
    ["Type", (row) => [h("b", {}, row.type, h("span.faint", {}, ` v${row.version}`))], "name"],
    ["Stage", (row) => row.stage || nothing()],
    ["Status", (row) => row.status],
    ["Cases", ({ count: cases, ...filter }) => link(number(cases), href("cases", filter)), "number"],
  ]);
