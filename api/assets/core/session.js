// Who is at this tab, and what time the server says it is.

import { get } from "./api.js";
import { SLOWLY, forget, read } from "./live.js";

const ROLES = ["viewer", "operator", "admin"];

/** @returns {import("./live.js").Reading<Caller>} */
export const whoami = () => read("whoami", SLOWLY);

export const me = () => whoami().data?.operator ?? "";

/** Decides only what is shown: the server checks every request itself. @param {"operator" | "admin"} role */
export const may = (role) => ROLES.indexOf(whoami().data?.role ?? "viewer") >= ROLES.indexOf(role);

/** Keeps a token or a name for this tab, if the server accepts it. @param {"token" | "operator"} kind @param {string} value */
export async function identify(kind, value) {
  await get("whoami", { [kind]: value });
  sessionStorage.removeItem(kind === "token" ? "operator" : "token");
  sessionStorage.setItem(kind, value);
  forget();
}

/** Drops the drafts too. */
export function signOut() {
  sessionStorage.clear();
  forget();
}

/** @returns {import("./live.js").Reading<Clock>} */
export const clock = () => read("clock");

/** The cases' time in milliseconds. The browser's own clock may be wrong, and a manual clock may be years away. */
export function now() {
  const { data, receivedAt } = clock();
  return data ? Date.parse(data.now) + (data.manual ? 0 : performance.now() - receivedAt) : Date.now();
}
