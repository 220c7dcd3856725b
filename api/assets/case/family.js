// A case's family as a tree. A branch is fetched only while it is open, and only its first few children.

import { casePath, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { SLOWLY, read } from "../core/live.js";
import { href } from "../core/route.js";
import { createCase } from "../pages/cases.js";
import { badge, button, card, caseLink, link, loaded, status } from "../ui/widgets.js";
import { isChangeable } from "./verbs.js";

const CHILDREN_SHOWN = 10;

/** Branches that the person has opened or closed. @type {Map<string, boolean>} */
const chosen = new Map();

/** The highest case that can be reached. A parent that is hidden from this person is not named.
 * @param {import("../core/live.js").Reading<Case>} reading @returns {typeof reading} */
const topOf = (reading) => (reading.data?.parent ? topOf(read(casePath(reading.data.parent), SLOWLY)) : reading);

/** @param {Case} item */
export function family(item) {
  const top = topOf({ data: item, receivedAt: 0 });
  return card(
    "Family",
    loaded(top, (data) => h("ul.tree", {}, branch(data, item))),
    !item.resolved_at && isChangeable(item) && createCase(item.id),
  );
}

/** @param {Case} listed @param {Case} current @returns {import("../core/dom.js").Spec} */
function branch(listed, current) {
  const member = listed.id === current.id ? current : listed;
  const { id, children } = member;
  const isOnPath = `${current.id}.`.startsWith(`${id}.`);
  const isOpen = children.total > 0 && (chosen.get(id) ?? isOnPath);
  const toggle = button(isOpen ? "▾" : "▸", () => chosen.set(id, !isOpen), {
    class: "twisty",
    "aria-expanded": String(isOpen),
    "aria-label": `Children of ${id}`,
  });
  const line = h(
    "div",
    { "aria-current": member === current && "true" },
    children.total ? toggle : h("span.twisty"),
    h("span.badges", {}, caseLink(id), status(member), member.broken.length > 0 && badge("Broken", "bad")),
  );
  const list = (/** @type {Page<Case>} */ { items, total }) => {
    // The way down to the current case is shown even if it is not among the first children.
    const next =
      isOnPath &&
      member !== current &&
      current.id
        .split(".")
        .slice(0, id.split(".").length + 1)
        .join(".");
    const beyond = next && !items.some((child) => child.id === next) && read(casePath(next), SLOWLY).data;
    const all =
      total > items.length &&
      h(
        "li.more",
        {},
        link(`All ${number(total)} children, ${number(children.open)} open`, href("cases", { parent: id })),
      );
    return h(
      "ul",
      {},
      [...items, ...(beyond ? [beyond] : [])].map((child) => branch(child, current)),
      all,
    );
  };
  return h(
    "li",
    { key: id },
    line,
    isOpen && loaded(read(withQuery("cases", { parent: id, limit: CHILDREN_SHOWN }), 4000), list),
  );
}
