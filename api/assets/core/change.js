// Changes. Each has an `Idempotency-Key`, and one whose outcome is unknown is repeated under the same key.

import { ApiError, send } from "./api.js";
import { slot } from "./kept.js";
import { refresh } from "./live.js";
import { patiently, tell } from "./messages.js";

/** These need no key. With one, a repeat would not undo what a colleague has done since. */
const SWITCHES = /\/(pause|resume|lock|unlock)$/;

/** `crypto.randomUUID` is missing on a page that is served without TLS. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Makes a change, then reads everything again. @param {string} path @param {object} body @param {"POST" | "PUT"} method */
export async function change(path, body = {}, method = "POST") {
  const unanswered = slot("unanswered", path, body);
  const key = SWITCHES.test(path) ? null : (unanswered.read() ?? newKey());
  unanswered.write(key);
  try {
    const { reply, isRepeat } = await patiently(send(method, path, body, key));
    unanswered.write(null);
    if (isRepeat) tell("Your earlier attempt had gone through, so nothing was done twice.", "info");
    return reply;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.isRefusal) unanswered.write(null);
    else error.message += " The change may or may not have been made. It is safe to send it again as it is.";
    throw error;
  } finally {
    refresh();
  }
}
