// Changes. Each has an `Idempotency-Key`, and one whose outcome is unknown is repeated under the same key.

import { ApiError, send } from "./api.js";
import { slot } from "./kept.js";
import { refresh } from "./live.js";
import { patiently, tell } from "./messages.js";

/** These need no key. With one, a repeat would not undo what a colleague has done since. */
const SWITCHES = /\/(pause|resume|lock|unlock)$/;

/** `crypto.randomUUID` is missing on a page that is served without TLS. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** The request of this name whose outcome is unknown. @param {string} path @param {unknown} name */
const unansweredAt = (path, name) => slot("unanswered", path, name);

/** Whether the outcome of the request of this name is unknown. @param {string} path @param {string} name */
export const isUnanswered = (path, name) => unansweredAt(path, name).read() !== null;

/**
 * Makes a change, then reads everything again.
 * @param {string} path @param {object} body @param {import("./api.js").Method} method
 * @param {string} [name] for a request that is to be repeated as it first was, although `body` has changed since
 */
export async function change(path, body = {}, method = "POST", name = undefined) {
  const unanswered = unansweredAt(path, name ?? body);
  const earlier = unanswered.read();
  const first = earlier ?? { key: newKey(), body: name === undefined ? null : body };
  const key = SWITCHES.test(path) ? null : first.key;
  unanswered.write(key && first);
  try {
    const { reply, isRepeat } = await patiently(send(method, path, first.body ?? body, key));
    unanswered.write(null);
    if (isRepeat) tell("Your earlier attempt had gone through, so nothing was done twice.", "info");
    return reply;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    // A refusal of the token says nothing of an earlier attempt.
    if (error.isRefusal) unanswered.write(error.status === 401 ? earlier : null);
    else error.message += " The change may or may not have been made. It is safe to send it again as it is.";
    throw error;
  } finally {
    refresh();
  }
}
