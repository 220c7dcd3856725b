// What the tab keeps for one person across reloads: drafts, and changes whose outcome is unknown. Signing out drops it.

import { tell } from "./messages.js";
import { me } from "./session.js";

/** @typedef {{read: () => any, write: (value: unknown) => void}} Slot */

/** A place for one value, which writing `null` empties. @param {...unknown} name @returns {Slot} */
export function slot(...name) {
  const key = JSON.stringify([me(), ...name]);
  return {
    read: () => JSON.parse(sessionStorage.getItem(key) ?? "null"),
    write(value) {
      sessionStorage.removeItem(key);
      try {
        if (value !== null) sessionStorage.setItem(key, JSON.stringify(value));
      } catch {
        tell("The browser has no room to keep this input, so a reload would lose it.", "warn");
      }
    },
  };
}
