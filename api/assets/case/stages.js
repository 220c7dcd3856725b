// A case's stages, and the diagram of its flows.

import { casePath } from "../core/api.js";
import { h } from "../core/dom.js";
import { read } from "../core/live.js";
import { hrefWith, route } from "../core/route.js";
import { card, link, loaded } from "../ui/widgets.js";
import { readLatestEvents } from "./events.js";

/** @param {Case} item @param {CaseType["stages"]} stages */
export const stageCard = (item, stages) => card("Stages", [stageBar(item, stages), diagram(item.id)]);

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

/** As an image, in which nothing can run whatever the application's names hold. @param {string} id */
function diagram(id) {
  const image = (/** @type {string} */ svg) => {
    // With its size given, the controls below it do not move when it has loaded.
    const [, width, height] = /width="([\d.]+)" height="([\d.]+)"/.exec(svg) ?? [];
    const alt = "The flows of this case's type, with its current steps outlined";
    return h("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, width, height, alt });
  };
  const isWhole = route().query.diagram !== "large";
  const zoom = link(isWhole ? "Enlarge" : "Fit to the page", hrefWith({ diagram: isWhole ? "large" : null }));
  const frame = (/** @type {string} */ svg) => h("div.scroll.diagram", { class: isWhole && "whole" }, image(svg));
  const content = [h("div.zoom", {}, zoom), loaded(read(`${casePath(id)}/diagram`), frame)];
  return h("details", { open: true }, h("summary", {}, "Flow diagram"), content);
}
