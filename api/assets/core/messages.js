// Messages about how an action went.

import { redraw } from "./live.js";

/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */
/** @typedef {{content: import("./dom.js").Child, tone: Tone, serial: number, dismiss: () => void}} Message */

const SHOWN_MS = 5000;
const SLOW_MS = 3000;
const WAITING = "Still waiting for the server…";

/** Oldest first. @type {Set<Message>} */
export const messages = new Set();
let serial = 0;

/** @param {Message["content"]} content @param {Tone} tone */
function show(content, tone) {
  for (const old of messages) if (old.tone === "good" || old.content === content) messages.delete(old);
  const message = { content, tone, serial: serial++, dismiss: () => void (messages.delete(message), redraw()) };
  messages.add(message);
  redraw();
  return message;
}

/** A warning or a failure stays until it is dismissed.
 * @param {Message["content"]} content @param {Tone} tone */
export function tell(content, tone = "good") {
  const { dismiss } = show(content, tone);
  if (tone === "good" || tone === "info") setTimeout(dismiss, SHOWN_MS);
}

/** Says so while a request is slow. @template T @param {Promise<T>} request */
export async function patiently(request) {
  /** @type {Message | undefined} */
  let message;
  const timer = setTimeout(() => (message = show(WAITING, "warn")), SLOW_MS);
  try {
    return await request;
  } finally {
    clearTimeout(timer);
    message?.dismiss();
  }
}
