// Who is at this tab, and what time the server says it is.

import { get, messageOf } from "./api.js";
import { SLOWLY, forget, read, refresh } from "./live.js";
import { tell } from "./messages.js";
import { isSignedOn, signOnInWindow, signOutAddress } from "./oidc.js";

const ROLES = ["viewer", "operator", "admin"];

/** @returns {import("./live.js").Reading<Caller>} */
export const whoami = () => read("whoami", SLOWLY);

export const me = () => whoami().data?.operator ?? "";

/** Decides only what is shown: the server checks every request itself. @param {"operator" | "admin"} role */
export const may = (role) => ROLES.indexOf(whoami().data?.role ?? "viewer") >= ROLES.indexOf(role);

/** Once cases are kept to teams, the figures of the whole fleet are for admins alone. Not known before the server says. */
export const isFleetHidden = () => !may("admin") && read("queues").error?.status === 403;

/** Whether the queues, the operations and the signals are open to this person, or may be once an outage ends. */
export const seesFleet = () => may("admin") || (!!(read("queues").data ?? read("queues").error) && !isFleetHidden());

/** Keeps a token or a name for this tab, if the server accepts it. @param {"token" | "operator"} kind @param {string} value */
export async function identify(kind, value) {
  await get("whoami", { [kind]: value });
  for (const old of ["token", "operator", "grant"]) sessionStorage.removeItem(old);
  sessionStorage.setItem(kind, value);
  forget();
}

/** Whether a single sign-on has run out while its person was at work. The page stays, with all that they have typed. */
export const hasLapsed = () => isSignedOn() && whoami().data !== undefined && whoami().error?.status === 401;

export function signInAgain() {
  return signOnInWindow((outcome) =>
    outcome.then(
      // If someone else has signed in, the open forms are not theirs.
      (isSamePerson) => (isSamePerson ? refresh() : location.reload()),
      (error) => tell(messageOf(error), "bad"),
    ),
  );
}

/** Drops the drafts too, and ends the session at the provider. */
export function signOut() {
  const address = signOutAddress();
  sessionStorage.clear();
  forget();
  if (address) location.assign(address);
}

/** @returns {import("./live.js").Reading<Clock>} */
export const clock = () => read("clock");

/** The cases' time in milliseconds. The browser's own clock may be wrong, and a manual clock may be years away. */
export function now() {
  const { data, receivedAt } = clock();
  return data ? Date.parse(data.now) + (data.manual ? 0 : performance.now() - receivedAt) : Date.now();
}
