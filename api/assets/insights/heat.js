// A type's diagram, with each stage coloured by its share of the time.

import { casePath, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration, percent, sum } from "../core/format.js";
import { read } from "../core/live.js";
import { hrefWith, route } from "../core/route.js";
import { diagram, zoomLink } from "../ui/diagram.js";
import { card, empty, loaded, tabs } from "../ui/widgets.js";
import { timeSpent } from "./bars.js";

/** @typedef {{name: string, share: number, text: string}} Heat */

/** A diagram changes only with a deploy. */
const EVERY_MS = 600_000;
/** Above the stages, for their figures. */
const HEADROOM = 16;
/** The frame of a stage. The server draws them in the type's order, and escapes every name. */
const STAGE = /<rect class="(stage[^"]*)" width="(\d+)"([^>]*)\/>/g;

/** Only numbers are written into it, so it needs no escaping. @param {string} svg @param {Heat[]} stages */
function coloured(svg, stages) {
  const most = Math.max(...stages.map(({ share }) => share)) || 1;
  let at = 0;
  return svg
    .replace(/(<(?:rect|path) class="[^"]*?) (?:current|broken)"/g, '$1"')
    .replace(STAGE, (_, classes, width, rest) => {
      const { share = 0, text = "" } = stages[at++] ?? {};
      const fill = `color-mix(in srgb, var(--heat) ${Math.round((100 * share) / most)}%, var(--stage))`;
      const label = `<text class="name share" x="${width / 2}" y="-7">${text}</text>`;
      return `<rect class="${classes}" width="${width}"${rest} style="fill: ${fill}"/>${label}`;
    })
    .replace(/width="(\d+)" height="(\d+)" viewBox="[^"]*"/, (_, width, height) => {
      const taller = Number(height) + HEADROOM;
      return `width="${width}" height="${taller}" viewBox="0 -${HEADROOM} ${width} ${taller}"`;
    })
    .replace(
      "</style>",
      `.casework-diagram { --heat: #ff9d5c; --faint: var(--ink); }
      @media (prefers-color-scheme: dark) { .casework-diagram { --heat: #a8430c; } }
      .casework-diagram .share { font-size: 16px; }
      .casework-diagram rect.step { fill: var(--page); }</style>`,
    );
}

/** @param {CaseType["stages"]} stages @param {StageTimes[]} items of one type @returns {Heat[]} */
function heatOf(stages, items) {
  const [byStage, whole] = [Map.groupBy(items, (item) => item.stage), sum(items, timeSpent)];
  return stages.map(({ name }) => {
    const groups = byStage.get(name) ?? [];
    const [spent, visits] = [sum(groups, timeSpent), sum(groups, (item) => item.visits)];
    const share = spent / (whole || 1);
    return { name, share, text: visits ? `${percent(share)}, mean ${duration(spent / visits)}` : "no visits" };
  });
}

/** The API draws a type for a case, so this takes the newest. @param {string} type @param {StageTimes[]} items */
function picture(type, items) {
  const newest = read(withQuery("cases", { type, sort: "-case.created_at", limit: 1 }), EVERY_MS);
  return loaded(newest, (/** @type {Page<Case>} */ { items: [item] }) => {
    if (!item) return empty("No case of this type can be read");
    const drawing = read(`${casePath(item.id)}/diagram`, EVERY_MS);
    const version = read(withQuery("app/types", { version: item.version }), EVERY_MS);
    return loaded(version, (/** @type {Page<CaseType>} */ { items: types }) => {
      const stages = heatOf(types.find(({ name }) => name === type)?.stages ?? [], items);
      const alt = `The stages of ${type}. ${stages.map(({ name, text }) => `${name}: ${text}.`).join(" ")}`;
      return loaded(drawing, (svg) => diagram(coloured(svg, stages), alt));
    });
  });
}

/** @param {StageTimes[]} items */
export function heatCard(items = []) {
  const byType = [...Map.groupBy(items, (item) => item.type)];
  if (!byType.length) return null;
  // The type with the most stages has the most to show.
  const stageCount = (/** @type {StageTimes[]} */ own) => new Set(own.map((item) => item.stage)).size;
  byType.sort(([, one], [, other]) => stageCount(other) - stageCount(one));
  const [type, own] = byType.find(([name]) => name === route().query.drawn) ?? byType[0];
  const choice = tabs(
    "Type in the diagram",
    byType.map(([name]) => [name, hrefWith({ drawn: name }), name === type]),
  );
  const lead = h("p.faint", {}, `Each stage's share of the time that cases of ${type} spent in stages.`);
  const body = [h("div.lead.toolbar", {}, lead, byType.length > 1 && choice), h("div.heat", {}, picture(type, own))];
  return card("Where the time goes", body, zoomLink());
}
