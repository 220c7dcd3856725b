// Requests to the public HTTP API, as the person at this tab.

import { readable } from "./format.js";
import { parseJson } from "./json.js";
import { renewer } from "./oidc.js";

const READ_TIMEOUT_MS = 10_000;
const SEND_TIMEOUT_MS = 30_000;
/** The server gives each query of the database 10 s, and then says what to narrow. */
const SEARCH_TIMEOUT_MS = 30_000;
const SEARCHES = /^reports\/|[?&](where|sort)=/;
/** What a proxy answers when the API behind it does not. */
const GATEWAY_STATUSES = [502, 503, 504];

/** A refusal, or with status 0 no answer from the API at all. */
export class ApiError extends Error {
  /** @param {number} status @param {string} message @param {FieldError[]} errors */
  constructor(status, message, errors = []) {
    super(message);
    this.status = status;
    this.errors = errors;
    /** Whether it is certain that nothing was changed. */
    this.isRefusal = status > 0 && status < 500;
  }
}

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */
/** @typedef {"POST" | "PUT" | "DELETE"} Method */
/** @typedef {{token?: string | null, operator?: string | null}} Identity */

/** Appends the parameters that have a value. @param {string} path @param {Query} query */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

/** @param {string} id */
export const casePath = (id) => `cases/${encodeURIComponent(id)}`;

/** A header holds bytes, one to a character. @param {string} text */
const utf8 = (text) => String.fromCharCode(...new TextEncoder().encode(text));

/** @returns {Identity} */
const kept = () => ({ token: sessionStorage.getItem("token"), operator: sessionStorage.getItem("operator") });

function noAnswer() {
  return Promise.reject(new ApiError(0, "The server does not answer."));
}

/** @param {string} path below `/v1/` @param {RequestInit} init @param {Identity} [identity] @returns {Promise<Response>} */
async function request(path, init, identity) {
  const { token, operator } = identity ?? kept();
  const renew = !identity && renewer();
  const headers = new Headers(init.headers);
  if (token) headers.set("Authorization", `Bearer ${utf8(token)}`);
  else if (operator) headers.set("Casework-Operator", utf8(operator));
  // Relative, so that a proxy may serve everything under a prefix.
  const response = await fetch(`v1/${path}`, { ...init, headers, cache: "no-store" }).catch(noAnswer);
  if (response.ok) return response;
  const { status } = response;
  if (status === 401 && renew && (await renew())) return request(path, init, kept());
  const problem = response.headers.get("Content-Type")?.includes("problem+json") && (await content(response));
  if (problem) throw new ApiError(status, readable(problem.detail), problem.errors);
  if (GATEWAY_STATUSES.includes(status)) return noAnswer();
  throw new ApiError(status, `The server answered with status ${status}.`);
}

/** @param {Response} response @returns {Promise<any>} */
async function content(response) {
  const text = await response.text().catch(noAnswer);
  return response.headers.get("Content-Type")?.includes("json") ? parseJson(text) : text || null;
}

/** @param {string} path @param {Identity} [identity] in place of the tab's own */
export async function get(path, identity) {
  const signal = AbortSignal.timeout(SEARCHES.test(path) ? SEARCH_TIMEOUT_MS : READ_TIMEOUT_MS);
  return content(await request(path, { signal }, identity));
}

/**
 * @param {Method} method @param {string} path @param {object} body
 * @param {string | null} [key] its `Idempotency-Key`
 * @returns {Promise<{reply: any, isRepeat: boolean}>}
 */
export async function send(method, path, body, key) {
  const signal = AbortSignal.timeout(SEND_TIMEOUT_MS);
  const headers = { "Content-Type": "application/json", ...(key && { "Idempotency-Key": key }) };
  // A page that is being left lets go of its locks.
  const keepalive = path.endsWith("/unlock");
  const response = await request(path, { method, headers, body: JSON.stringify(body), signal, keepalive });
  return { reply: await content(response), isRepeat: response.headers.has("Idempotent-Replayed") };
}

/** Stores a file under a name that must be free. It has no time limit, as the server ends an upload that stalls.
 * @param {string} path @param {File} file */
export const upload = (path, file) => request(path, { method: "PUT", headers: { "If-None-Match": "*" }, body: file });

/** Saves a reply as a file. A plain link could not carry the token. @param {string} path @param {string} name */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await request(path, {})).blob().catch(noAnswer));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
