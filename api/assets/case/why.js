// Why a case is not moving: its own reasons, then those of the cases that it waits for.

import { casePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { localised, plural, sentence } from "../core/format.js";
import { read } from "../core/live.js";
import { href } from "../core/route.js";
import { may, seesFleet } from "../core/session.js";
import { mendButtons } from "../pages/broken.js";
import { badge, caseLink, link, loaded, time } from "../ui/widgets.js";

const SHOWN = 6;
const DEEPEST_INDENT = 4;

/** Slower than the case itself, as it may read 2,000 cases.
 * @param {string} id @returns {import("../core/live.js").Reading<{reasons: Reason[]}>} */
export const readWhy = (id) => read(`${casePath(id)}/why`, 3000);

/** @param {Reason} reason */
const needsHelp = (reason) => reason.stuck || reason.kind === "broken";

/**
 * Each reason with the one that waits for its case, if that is known. A blocker's reasons come right after the reason
 * that waits for it; the API lists them by depth.
 * @param {Reason[]} reasons
 */
function nested(reasons) {
  /** @type {Map<Reason, Reason | undefined>} */
  const above = new Map();
  const add = (/** @type {Reason} */ reason, /** @type {Reason | undefined} */ waiter) => {
    if (above.has(reason)) return;
    above.set(reason, waiter);
    for (const next of reasons) if (next.depth > reason.depth && reason.blockers.includes(next.case)) add(next, reason);
  };
  for (const reason of reasons) add(reason, undefined);
  return above;
}

/** Indents a reason only under one that does wait for it. @param {Reason[]} some @param {ReturnType<typeof nested>} above @param {string} asked */
function list(some, above, asked) {
  /** @type {Map<Reason, number>} */
  const indents = new Map();
  const rows = some.map((reason) => {
    let [waiter, between] = [above.get(reason), 0];
    for (; waiter && !indents.has(waiter); between++) waiter = above.get(waiter);
    const indent = waiter ? Math.min((indents.get(waiter) ?? 0) + 1, DEEPEST_INDENT) : 0;
    indents.set(reason, indent);
    const gap = waiter && between > 0 && h(`li.faint.depth-${indent}`, {}, `through ${plural(between, "more case")}`);
    return [gap, row(reason, indent, asked)];
  });
  return h("ul.reasons", {}, rows);
}

/** @param {string} id @param {Case | null} item */
export function why(id, item) {
  const reading = readWhy(id);
  const above = nested(reading.data?.reasons ?? []);
  const reasons = [...above.keys()];
  if (item?.resolved_at && reading.data && !reasons.length) {
    return h(
      "div.notice.good",
      {},
      h("strong", {}, "Nothing is left to do"),
      h("p", {}, "It was resolved ", time(item.resolved_at), ` as ${item.status}.`),
    );
  }
  const isHeld = reasons.some((reason) => ["lock", "queue", "stage"].includes(reason.kind));
  const [tone, verdict] = reasons.some(needsHelp)
    ? ["bad", "It is stuck until someone steps in."]
    : isHeld
      ? ["warn", "It is held up."]
      : ["info", reasons.length ? "It is waiting." : ""];
  // In a long chain the root cause comes last, and is what matters.
  const roots = reasons.filter((reason) => needsHelp(reason) && !reason.blockers.length).slice(0, SHOWN / 2);
  const telling = new Set([...new Set([...roots, ...reasons])].slice(0, SHOWN));
  const [first, rest] = [true, false].map((isShown) => reasons.filter((reason) => telling.has(reason) === isShown));
  const body = () => [
    reasons.length ? list(first, above, id) : h("p", {}, "Nothing holds it: it is between two steps."),
    rest.length > 0 && h("details", {}, h("summary", {}, plural(rest.length, "more reason")), list(rest, above, id)),
  ];
  const title = "Why is this not moving?";
  return h(
    `section.notice.why.${tone}`,
    { "aria-label": title },
    h("h2", {}, title, " ", h("span", {}, verdict)),
    loaded(reading, body),
  );
}

/** @param {Reason} reason @param {number} indent @param {string} asked */
function row(reason, indent, asked) {
  const cases = new Set([reason.case, ...reason.blockers].filter((id) => id !== asked));
  const unnamed = reason.blockers.some((id) => reason.text.includes(id)) ? [] : reason.blockers.slice(0, 5);
  const word = (/** @type {string} */ text) => {
    const bare = text.replace(/,$/, "");
    return cases.has(bare) ? [caseLink(bare), text.slice(bare.length)] : text;
  };
  const text = h(
    "span",
    {},
    localised(reason.text).split(/( )/).map(word),
    unnamed.map((id, at) => [at ? ", " : ": ", caseLink(id)]),
    reason.until && h("span.faint", {}, " (", time(reason.until), ")"),
    reason.kind === "queue" && seesFleet() && [" · ", link("See the queues", href("queues"))],
  );
  const only = reason.item && may("admin") && { case: reason.case, ids: [reason.item] };
  const controls = only && h("span.controls", {}, mendButtons(only, reason.text));
  const kind = badge(reason.stuck ? "Stuck" : sentence(reason.kind), needsHelp(reason) ? "bad" : "plain");
  return h(`li.depth-${indent}`, { key: reason.item ?? reason.text }, kind, text, controls);
}
