// Changes. Each has an `Idempotency-Key`, and one whose outcome is unknown is repeated under the same key.

import { ApiError, send } from "./api.js";
import { slot } from "./kept.js";
import { refresh } from "./live.js";
import { patiently, tell } from "./messages.js";

const TIMEOUT_MS = 30_000;

/** `crypto.randomUUID` is missing on a page that is served without TLS. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Makes a change, then reads everything again. @param {string} path @param {object} body @param {"POST" | "PUT"} method */
export async function change(path, body = {}, method = "POST") {
  // One is kept for each case or queue: after a pause and a resume, the same pause is a new request.
  const unanswered = slot("unanswered", path.replace(/\/[^/]*$/, ""));
  const [request, earlier] = [JSON.stringify([path, body]), unanswered.read()];
  const key = earlier?.request === request ? earlier.key : newKey();
  const settle = () => unanswered.read()?.key === key && unanswered.write(null);
  unanswered.write({ request, key });
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const { reply, isRepeat } = await patiently(send(method, path, body, { key, signal }));
    settle();
    if (isRepeat) tell("Your earlier attempt had gone through, so nothing was done twice.", "info");
    return reply;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.status > 0 && error.status < 500) settle();
    else error.message += " The change may or may not have been made. It is safe to send it again as it is.";
    throw error;
  } finally {
    refresh();
  }
}
