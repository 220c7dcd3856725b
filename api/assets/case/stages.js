// A case's stages, and the diagram of its flows.

import { casePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { read } from "../core/live.js";
import { may } from "../core/session.js";
import { diagram, zoomLink } from "../ui/diagram.js";
import { card, loaded } from "../ui/widgets.js";
import { readLatestEvents } from "./events.js";

/** @param {Case} item @param {CaseType["stages"]} stages */
export const stageCard = (item, stages) => card("Stages", [stageBar(item, stages), flows(item.id)]);

/** What the history says of each primary stage up to the latest. @param {string} id @param {string[]} primary */
function course(id, primary) {
  const { items = [], next = null } = readLatestEvents(id).data ?? {};
  /** @type {("passed" | "skipped" | undefined)[]} */
  const marks = [];
  // If the history is longer than what was read, nothing is known of the stages before the first one seen.
  let isKnown = next === null;
  for (const { event, stage } of items.toReversed()) {
    const at = event === "stage_entered" ? primary.indexOf(String(stage)) : -1;
    if (at < 0) continue;
    while (marks.length < at) marks.push(isKnown ? "skipped" : undefined);
    marks.splice(at, Infinity, "passed");
    isKnown = true;
  }
  return marks;
}

/** @param {Case} item @param {CaseType["stages"]} stages */
function stageBar({ id, stage, resolved_at: resolvedAt }, stages) {
  const primary = stages.filter(({ alternate }) => !alternate).map(({ name }) => name);
  const [marks, reached] = [course(id, primary), primary.indexOf(stage ?? "")];
  const step = (/** @type {string} */ name, /** @type {number} */ at) => {
    const isCurrent = name === stage && !resolvedAt;
    const mark = !isCurrent && (reached < 0 || at <= reached) && marks[at];
    return h("li", { class: mark, "aria-current": isCurrent && "step" }, name, mark === "skipped" && " (skipped)");
  };
  const aside =
    stage && reached < 0 && stages.length > 0 && h("li.alternate", { "aria-current": "step" }, `${stage} (alternate)`);
  return h("ol.stages", {}, primary.map(step), aside);
}

/** @param {string} id */
function flows(id) {
  const image = (/** @type {string} */ svg) =>
    diagram(svg, "The flows of this case's type, with its current steps outlined");
  const content = [h("div.zoom", {}, zoomLink()), loaded(read(`${casePath(id)}/diagram`), image)];
  // Folded for a clerk, whose tasks come below it.
  return h("details", { open: may("admin") }, h("summary", {}, "Flow diagram"), content);
}
