// Tables, and paging through long lists.

import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { number, plural, readable } from "../core/format.js";
import { read } from "../core/live.js";
import { go, hrefWith, route } from "../core/route.js";
import { button, caseLink, empty, loaded } from "./widgets.js";

/** @import {Child} from "../core/dom.js" */
/** A title, a cell and a class. @template T @typedef {[string, (item: T) => Child, string?]} Column */

const PAGE_SIZE = 25;
const LEFT_OUT_SHOWN = 5;

/** @template T @param {T[]} items @param {(item: T, at: number) => string} key @param {(Column<T> | false)[]} wanted */
export function table(items, key, wanted) {
  const columns = wanted.filter((column) => column !== false);
  const titles = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, h("span", {}, title)));
  const cells = (/** @type {T} */ item) =>
    columns.map(([title, cell, kind]) => h("td", { class: kind, "data-title": title }, cell(item)));
  const rows = items.map((item, at) => h("tr", { key: key(item, at) }, cells(item)));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows)));
}

/** @param {string} text @param {(() => void) | null} back @param {(() => void) | null} forward */
function pager(text, back, forward) {
  const step = (/** @type {string} */ label, /** @type {(() => void) | null} */ turn) =>
    button(label, () => turn?.(), { "aria-disabled": !turn && "true" });
  const steps = (back || forward) && h("div.controls", {}, step("Previous", back), step("Next", forward));
  return h("footer.pager", {}, h("span.faint", {}, text), steps);
}

/** @param {number} start @param {number} length @param {string} total */
const range = (start, length, total) => `${number(start + 1)} to ${number(start + length)} of ${total}`;

/** @param {LeftOut[]} cases */
function leftOut(cases) {
  const line = (/** @type {LeftOut} */ { id, reason }) => h("li", {}, caseLink(id), `: ${readable(reason)}`);
  const title = `${plural(cases.length, "case")} could not be read, and ${cases.length === 1 ? "is" : "are"} left out`;
  const lines = h(
    "ul",
    {},
    cases.slice(0, LEFT_OUT_SHOWN).map(line),
    cases.length > LEFT_OUT_SHOWN && h("li", {}, "…"),
  );
  return cases.length > 0 && h("div.notice.warn", {}, h("b", {}, title), lines);
}

/** For each list: the cursor before each cursor, with how many items precede it, and the page last shown.
 * @typedef {{back: string, start?: number}} Step
 * @type {Map<string, {list: string, steps: Map<string, Step>, shown?: Page<any> & {cursor: string}}>} */
const trails = new Map();

/** The reply that `paged` shows. @param {string} name @param {string} path @param {import("../core/api.js").Query} query
 * @returns {import("../core/live.js").Reading<Page<any>>} */
export const readPage = (name, path, query) =>
  read(withQuery(path, { limit: PAGE_SIZE, ...query, cursor: route().query[name] }));

/**
 * One page of a list on the server. Its cursor is the parameter `name` of the address.
 * @template T
 * @param {string} name @param {string} path @param {import("../core/api.js").Query} query
 * @param {(items: T[], page: Page<T>) => Child} show @param {Child} whenEmpty
 */
export function paged(name, path, query, show, whenEmpty) {
  const [list, cursor] = [withQuery(path, query), route().query[name] ?? ""];
  const known = trails.get(name);
  const trail = known?.list === list ? known : { list, steps: new Map(), shown: undefined };
  trails.set(name, trail);
  const reading = readPage(name, path, query);
  // The page before stays until the next has come, so that "Next" keeps the focus. An empty list may have filled since.
  const standIn = reading.error || !trail.shown?.items.length ? undefined : trail.shown;
  trail.shown = reading.data ? { ...reading.data, cursor } : standIn;
  return loaded({ ...reading, data: trail.shown }, (page) => {
    const { items, next, total, total_capped: isCapped, left_out: unread, cursor: at } = page;
    if (!items.length && !unread.length && !at && !next) return reading.error ? empty("Not available") : whenEmpty;
    const [step, length] = [trail.steps.get(at), items.length + unread.length];
    // A link into the middle of a list does not say how far in it is.
    const start = !at ? 0 : next || isCapped ? step?.start : Math.max(0, total - length);
    if (next) trail.steps.set(next, { back: at, start: start === undefined ? undefined : start + length });
    const turnTo = (/** @type {string} */ to) => () => go(hrefWith({ [name]: to }));
    const isPlaced = start !== undefined && length > 0 && (isCapped || start + length <= total);
    const all = `${isCapped ? "more than " : ""}${number(total)}`;
    const text = isPlaced ? range(start, length, all) : `${number(length)} here, ${all} in all`;
    const turns = (at || next) && pager(text, at ? turnTo(step?.back ?? "") : null, next ? turnTo(next) : null);
    return [leftOut(unread), show(items, page), turns];
  });
}

/**
 * One page of a list that is at hand but may be long, such as a case's 10,000 dependencies.
 * @template T @param {string} name @param {T[]} items @param {(items: T[]) => Child} show
 */
export function sliced(name, items, show, size = PAGE_SIZE) {
  const asked = Number(route().query[name]);
  const start = Number.isInteger(asked) && asked > 0 && asked < items.length ? asked : 0;
  const end = Math.min(start + size, items.length);
  const turnTo = (/** @type {number} */ to) => () => go(hrefWith({ [name]: to > 0 ? to : null }));
  const text = range(start, end - start, number(items.length));
  const [back, forward] = [start ? turnTo(start - size) : null, end < items.length ? turnTo(end) : null];
  return [show(items.slice(start, end)), (back || forward) && pager(text, back, forward)];
}
