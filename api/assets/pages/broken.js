// Broken items by cause, and mending them in bulk.

import { get, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { number, plural, sentence } from "../core/format.js";
import { read, readItems, redraw } from "../core/live.js";
import { href, route } from "../core/route.js";
import { may, seesFleet } from "../core/session.js";
import { readQueues } from "../diagnosis.js";
import { askWhenReady } from "../ui/dialog.js";
import { filterBar, filterOf } from "../ui/form.js";
import { paged, table } from "../ui/table.js";
import { long } from "../ui/values.js";
import { button, card, caseLink, empty, fleetLink, heading, time } from "../ui/widgets.js";
import { operationList, preview, scope } from "./operations.js";

/** @typedef {Record<string, string | string[] | undefined>} Filter */

const EFFECTS = {
  retry: "Each step runs again. A call starts again at attempt 1, under the same idempotency key.",
  skip: "Each flow goes on after its broken step, which is never run. This cannot be undone.",
};

/** Up to this many items are confirmed by their ids, so that no other can take the place of one. More go by count. */
const MOST_NAMED = 100;

/** The ticked items, which count only under the filter that they were ticked under. */
let ticked = { filter: "", ids: /** @type {Set<string>} */ (new Set()) };

/** Asks whether to retry or skip. @param {"retry" | "skip"} verb @param {Filter} filter */
async function confirmation(verb, filter) {
  /** @type {Page<BrokenItem>} */
  const {
    items: found,
    next,
    left_out: unread,
  } = await get(withQuery("broken", { ...filter, ids: filter.ids?.toString(), limit: MOST_NAMED }));
  const held = found.filter((item) => item.operation).length;
  const ids = next || unread.length ? filter.ids : found.map((item) => item.id);
  return preview(
    `broken/${verb}`,
    { ...filter, ids },
    {
      verb: sentence(verb),
      noun: "broken item",
      body: [
        h("p", {}, EFFECTS[verb]),
        scope(filter) || h("p", {}, "No filter is set: this is every broken item."),
        found.length === 1 && h("div", {}, cause(found[0])),
        held > 0 &&
          h(
            "p.notice.warn",
            {},
            `Another operation already holds ${next ? "at least " : ""}${number(held)} of them, and may get there first.`,
          ),
      ],
      look: verb === "skip" ? "danger" : "primary",
    },
  );
}

/** @param {Filter} filter @param {string} what for those who cannot see the row @param {string} suffix */
export function mendButtons(filter, what, suffix = "") {
  return /** @type {const} */ (["retry", "skip"]).map((verb) => {
    const text = `${sentence(verb)}${suffix}`;
    return button(text, () => askWhenReady(confirmation(verb, filter)), { "aria-label": `${text}: ${what}` });
  });
}

/** @param {{step: string, action: string | null, error: string, example?: string, operation?: string | null}} item */
export const cause = ({ step, action, error, example = error, operation }) => [
  h("div.error", {}, long(error, 400)),
  example !== error && h("small.faint", {}, "Such as: ", long(example, 200)),
  h(
    "small.faint",
    {},
    `at ${step}`,
    action && `, calling ${action}`,
    operation && [" · ", fleetLink("Held by an operation", href(`operations/${operation}`))],
  ),
];

/** The ticked items that are still broken. @param {Filter} filter */
function tickedIds(filter) {
  if (ticked.filter !== JSON.stringify(filter)) ticked = { filter: JSON.stringify(filter), ids: new Set() };
  const ids = [...ticked.ids];
  /** @type {Page<BrokenItem> | undefined} */
  const left = ids.length ? read(withQuery("broken", { ids: ids.toString(), limit: ids.length })).data : undefined;
  if (left) ticked.ids = new Set(ids.filter((id) => left.items.some((item) => item.id === id)));
  return [...ticked.ids];
}

export function brokenPage() {
  /** @type {import("../ui/fields.js").Input[]} */
  const inputs = [
    { name: "error", label: "Error contains" },
    { name: "queue", suggestions: readQueues().data?.items.map((queue) => queue.name) ?? [] },
    { name: "type", suggestions: readItems("app/types").map((type) => type.name) },
    { name: "action" },
    { name: "step" },
    { name: "case" },
    { name: "since", type: "time" },
    ...(route().query.exact_error ? [{ name: "exact_error", label: "Error is" }] : []),
  ];
  const filter = filterOf(inputs);
  const isFiltered = Object.keys(filter).length > 0;
  const none = isFiltered
    ? empty("No broken item matches", "Try a wider filter.")
    : empty(
        "Nothing is broken",
        "A step that cannot run, or a call that fails its last attempt, would be listed here.",
      );
  /** @type {import("../core/live.js").Reading<Page<BrokenItem>>} */
  const first = read(withQuery("broken", { ...filter, limit: 1 }));
  const hasItems = Boolean(first.data?.total);
  const everyCause = h("a", { href: href("broken") }, "Show every cause");
  const chosen = { ids: tickedIds(filter) };
  const bulk = chosen.ids.length
    ? mendButtons(chosen, "the ticked items", ` ${number(chosen.ids.length)} ticked`)
    : null;
  return [
    heading(
      "Broken items",
      "Steps that failed and wait for a person. Every retry or skip shows what it matches first.",
      hasItems && may("admin") && mendButtons(filter, "broken items", isFiltered ? " all matching" : " all"),
    ),
    filterBar(inputs),
    card(
      "By cause",
      paged("causes", "broken/summary", { ...filter, limit: 10 }, (groups) => causes(groups, filter), none),
      filter.exact_error && everyCause,
    ),
    hasItems && card("Items", paged("cursor", "broken", filter, items, empty("No items")), bulk),
    seesFleet() && card("Recent operations", operationList(5)),
  ];
}

/** @param {BrokenGroup[]} groups @param {Record<string, string>} filter */
function causes(groups, filter) {
  const only = (/** @type {BrokenGroup} */ { action, step, error }) => ({
    ...filter,
    action: action ?? undefined,
    step,
    exact_error: error,
  });
  const size = (/** @type {BrokenGroup} */ group) =>
    h(
      "a.big.ink-bad",
      { href: href("broken", only(group)), "aria-label": `List ${plural(group.count, "item")}` },
      number(group.count),
    );
  return table(groups, (group) => JSON.stringify([group.action, group.step, group.error]), [
    ["Items", size, "number"],
    ["Cause", cause, "wide"],
    ["Types", (group) => group.types.join(", ")],
    ["Queues", (group) => group.queues.join(", ")],
    ["Oldest", (group) => time(group.oldest_at)],
    may("admin") && ["Actions", (group) => mendButtons(only(group), `items broken at ${group.step}`), "actions"],
  ]);
}

/** @param {BrokenItem[]} shown */
function items(shown) {
  const tick = (/** @type {BrokenItem} */ { id }) => {
    const onchange = () => {
      if (!ticked.ids.delete(id)) ticked.ids.add(id);
      redraw();
    };
    return h("input", { type: "checkbox", checked: ticked.ids.has(id), onchange, "aria-label": `Tick ${id}` });
  };
  return table(shown, (item) => item.id, [
    may("admin") && ["Tick", tick, "tick"],
    ["Case", (item) => caseLink(item.case), "name"],
    ["Cause", cause, "wide"],
    ["Queue", (item) => item.queue],
    ["Attempts", (item) => item.attempts, "number"],
    ["Broke", (item) => time(item.at)],
  ]);
}

/** Forgets the ticks, which belong to one visit. */
addEventListener("hashchange", () => location.hash.startsWith("#/broken") || ticked.ids.clear());
