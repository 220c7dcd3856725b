// Polling. A page calls `read` for what it shows each time it is drawn; exactly what the last drawing read is polled.

import { ApiError, get, messageOf } from "./api.js";

/** The last reply, if any, and the error if the latest request failed.
 * @template T @typedef {{data?: T, error?: ApiError, receivedAt: number}} Reading */
/** @typedef {Reading<any> & {every: number, dueAt: number, request?: object}} Entry */

export const SLOWLY = 10_000;
/** A request is repeated no sooner than this many times its own duration, to spare a server that is struggling. */
const REST = 4;

/** @type {Map<string, Entry>} */
const entries = new Map();
/** @type {Set<string>} */
const wanted = new Set();
let draw = () => {};
let isDrawPending = false;

/** @param {string} path @returns {Reading<any>} */
export function read(path, every = 2000) {
  const entry = entries.get(path) ?? { every, dueAt: 0, receivedAt: 0 };
  entry.every = wanted.has(path) ? Math.min(entry.every, every) : every;
  entries.set(path, entry);
  wanted.add(path);
  return entry;
}

/** The items of a short list; none until it has arrived. @param {string} path @returns {any[]} */
export const readItems = (path) => read(path, SLOWLY).data?.items ?? [];

export function redraw() {
  if (isDrawPending) return;
  isDrawPending = true;
  queueMicrotask(() => {
    isDrawPending = false;
    wanted.clear();
    draw();
    for (const path of entries.keys()) if (!wanted.has(path)) entries.delete(path);
    poll();
  });
}

/** Drops every reply, as when another person signs in. */
export function forget() {
  entries.clear();
  redraw();
}

/** Reads everything again, as after a change. */
export function refresh() {
  for (const entry of entries.values()) Object.assign(entry, { dueAt: 0, request: undefined });
  poll();
}

function poll() {
  if (document.hidden) return;
  for (const [path, entry] of entries) if (!entry.request && entry.dueAt <= performance.now()) load(path, entry);
}

/** @param {string} path @param {Entry} entry */
async function load(path, entry) {
  const [request, askedAt] = [(entry.request = {}), performance.now()];
  const outcome = await get(path).then(
    (data) => ({ data, error: undefined, receivedAt: performance.now() }),
    (error) => ({ error: error instanceof ApiError ? error : new ApiError(0, messageOf(error)) }),
  );
  // A change was made meanwhile, so this reply may be from before it.
  if (entry.request !== request) return;
  // A search that is refused may have run to its time limit, and would do so again.
  const mayRecover = outcome.error && outcome.error.status !== 422;
  const pause = outcome.error?.status === 403 ? SLOWLY : 2000;
  const rest = mayRecover ? pause : Math.max(entry.every, REST * (performance.now() - askedAt));
  Object.assign(entry, outcome, { request: undefined, dueAt: performance.now() + rest });
  if (outcome.error?.status === 404) entry.data = undefined;
  // The reply to `whoami` decides whether to ask the person to sign in, so it is not left to its slow turn.
  if (outcome.error?.status === 401 && path !== "whoami") Object.assign(entries.get("whoami") ?? {}, { dueAt: 0 });
  redraw();
}

/** @param {() => void} drawEverything */
export function start(drawEverything) {
  draw = drawEverything;
  setInterval(poll, 250);
  document.addEventListener("visibilitychange", poll);
  redraw();
}
