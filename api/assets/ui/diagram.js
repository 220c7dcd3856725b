// The server's drawing of a case type. It is shown as an image, in which nothing can run whatever its names hold.

import { h } from "../core/dom.js";
import { hrefWith, route } from "../core/route.js";
import { link } from "./widgets.js";

const isWhole = () => route().query.diagram !== "large";

export const zoomLink = () =>
  link(isWhole() ? "Enlarge" : "Fit to the page", hrefWith({ diagram: isWhole() ? "large" : null }));

/** @param {string} svg @param {string} alt */
export function diagram(svg, alt) {
  // With its size given, the controls below it do not move when it has loaded.
  const [, width, height] = /width="([\d.]+)" height="([\d.]+)"/.exec(svg) ?? [];
  const image = h("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, width, height, alt });
  return h("div.scroll.diagram", { class: isWhole() && "whole" }, image);
}
