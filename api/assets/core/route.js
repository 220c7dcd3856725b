// The address holds the page, its filters and its cursor, so that any view can be linked to: `#/cases?type=Loan`.

import { withQuery } from "./api.js";

/** @typedef {{path: string, page: string, id: string, query: Record<string, string>}} Route */

/** Its `page` is blank at the dashboard's own address. @returns {Route} */
export function route() {
  const [, path = "", search = ""] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  // Unlike `decodeURIComponent`, this does not throw on a mistyped escape.
  const [page, id = ""] = path.split("/").map((part) => new URLSearchParams(`part=${part}`).get("part") ?? "");
  return { path, page, id, query: Object.fromEntries(new URLSearchParams(search)) };
}

/** @param {string} path @param {import("./api.js").Query} [query] */
export const href = (path, query) => withQuery(`#/${path}`, query);

/** This page with some parameters changed. @param {import("./api.js").Query} changes */
export const hrefWith = (changes) => href(route().path, { ...route().query, ...changes });

/** @param {string} address */
export function go(address) {
  location.hash = address;
}
