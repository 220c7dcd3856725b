// The small parts that every page is made of.

import { casePath, messageOf } from "../core/api.js";
import { h } from "../core/dom.js";
import { dateTime, number, relative } from "../core/format.js";
import { redraw } from "../core/live.js";
import { messages, tell } from "../core/messages.js";
import { href } from "../core/route.js";
import { hasLapsed, now, seesFleet, signInAgain } from "../core/session.js";

/** @import {Child} from "../core/dom.js" */
/** @import {Tone} from "../core/messages.js" */

/** @param {Child} title @param {Child} subtitle @param {...Child} controls */
export function heading(title, subtitle, ...controls) {
  const text = h("div", {}, h("h1", { tabindex: -1 }, title), h("p.faint", {}, subtitle));
  return h("header.heading", {}, text, h("div.controls", {}, controls));
}

/** @param {string} title @param {Child} body @param {...Child} controls */
export function card(title, body, ...controls) {
  const header = h("header", {}, h("h2", {}, title), h("div.controls", {}, controls));
  return h("section.card", { key: title, "aria-label": title }, header, body);
}

/** @param {Child} text @param {Tone} tone */
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, {}, text);

/** @param {string} title @param {Child} [advice] */
export const empty = (title, advice) => h("div.empty", {}, h("strong", {}, title), advice && h("p", {}, advice));

/** @param {Child} text */
export const failure = (text) => h("p.notice.bad", { role: "alert" }, text);

/** @param {string} text @param {string} address */
export const link = (text, address) => h("a", { href: address }, text);

/** To a page that may be for admins alone. @param {string} text @param {string} address */
export const fleetLink = (text, address) => (seesFleet() ? link(text, address) : text);

/** @param {string} id */
export const caseLink = (id) => h("a.id", { href: href(casePath(id)) }, id);

export const nothing = () => h("span.faint", {}, "–");

/** A zero is faint, so that what is not stands out. @param {number | null} value @param {Tone} tone */
export const count = (value, tone = "plain") =>
  value === null ? nothing() : h("span", { class: value ? `ink-${tone}` : "faint" }, number(value));

/** @param {string | null} at @param {number} from */
export const time = (at, from = now()) =>
  at ? h("time", { datetime: at, title: dateTime(at) }, relative(Date.parse(at) - from)) : nothing();

/** @param {Case} item */
export const status = (item) =>
  badge(item.status, item.status === "Resolved-Completed" ? "good" : item.resolved_at ? "plain" : "info");

/** @param {number} value */
export const urgency = (value) => badge(value, value >= 60 ? "bad" : value >= 30 ? "warn" : "plain");

/** @param {string} label @param {Child} value @param {Child} [note] @param {Tone} tone */
export const figure = (label, value, note, tone = "plain") =>
  h("div.figure", {}, h("dt", {}, label), h(`dd.ink-${tone}`, {}, value), note && h("dd.faint", {}, note));

/** @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  h(
    "dl.facts",
    {},
    pairs.map(([name, value]) => h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))),
  );

/**
 * A reading's data once it has arrived. If a later request fails the data stays, dimmed; the shell reports an outage.
 * @template T @param {import("../core/live.js").Reading<T>} reading @param {(data: T) => Child} show @returns {Child}
 */
export function loaded({ data, error }, show) {
  const isOutage = error && [0, 503].includes(error.status);
  if (data === undefined) {
    if (!error) return h("p.loading", { role: "status" }, "Loading…");
    return isOutage ? empty("Not available", error.message) : failure(error.message);
  }
  return [error && !isOutage && failure(error.message), h("div.loaded", { class: error && "stale" }, show(data))];
}

export function toasts() {
  const toast = (/** @type {import("../core/messages.js").Message} */ { content, tone, serial, dismiss }) =>
    h(`div.notice.${tone}`, { key: serial }, h("div", {}, content), button("Dismiss", dismiss));
  const lapse =
    hasLapsed() &&
    h(
      "div.notice.warn",
      {},
      "Your sign-in has expired. What you have typed stays.",
      button("Sign in again", signInAgain),
    );
  return h("div.toasts", { role: "status" }, lapse, [...messages].map(toast));
}

/**
 * Ignores presses while its action runs, and reports a failure. It is never `disabled`, which would drop the focus.
 * @param {string} text @param {() => unknown} action @param {import("../core/dom.js").Props} props
 */
export function button(text, action, props = {}) {
  const onclick = async (/** @type {{currentTarget: HTMLElement}} */ { currentTarget: element }) => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      tell(messageOf(error), "bad");
    }
    element.ariaBusy = null;
    redraw();
  };
  return h("button", { type: "button", onclick, ...props }, text);
}

/** Links that choose one of a few views. @param {string} label @param {[Child, string, boolean][]} options */
export function tabs(label, options) {
  const links = options.map(([text, address, isChosen]) =>
    h("a", { key: address, href: address, "aria-current": isChosen && "true" }, text),
  );
  return h("nav.tabs", { "aria-label": label }, links);
}
