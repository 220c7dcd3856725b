// Requests over connections that are kept open.

import http from "node:http";
import https from "node:https";
import { Problem, Unreachable } from "./errors.js";
import { parse } from "./json.js";

/** @import { ServerOptions } from "./index.js" */

export const BYTES = "application/octet-stream";

export class Connection {
  #url;
  #agent;
  #scheme;
  /** @type {Record<string, string>} */
  #headers = { "content-type": "application/json" };

  /** @param {ServerOptions} options */
  constructor({ server = process.env.CASEWORK_SERVER || "http://127.0.0.1:8080", token, ...others }) {
    // A misspelt `server`, or a URL in place of the options, would send everything to the default server.
    const [other] = Object.keys(others);
    if (other) throw new TypeError(`expected options such as {server, token}, found the option ${other}`);
    if (!/^https?:\/\//i.test(server) || !URL.canParse(server)) {
      throw new TypeError(`expected an http or https URL, found ${String(server).replace(/.*@/s, "***@")}`);
    }
    this.#url = new URL(server);
    this.#scheme = this.#url.protocol === "https:" ? https : http;
    // An idle socket is closed before the server or a proxy is likely to drop it.
    this.#agent = new this.#scheme.Agent({ keepAlive: true, timeout: 4000 });
    token = (token ?? process.env.CASEWORK_TOKEN)?.trim();
    if (token) this.#headers.authorization = `Bearer ${token}`;
  }

  /**
   * Sends a request once. It gives the reply's JSON, a file's bytes, or else its text, or `null` if it has no body.
   * @param {string} method
   * @param {string} target
   * @param {string | Uint8Array | undefined} body
   * @param {{timeoutMs: number, headers?: Record<string, string>, signal?: AbortSignal}} options
   * @returns {Promise<any>}
   */
  async send(method, target, body, { timeoutMs, headers, signal }) {
    const request = this.#scheme.request(this.#url, {
      method,
      path: this.#url.pathname.replace(/\/+$/, "") + target,
      headers: { ...this.#headers, ...headers },
      agent: this.#agent,
      timeout: timeoutMs,
      signal,
    });
    /** @type {Buffer[]} */
    const chunks = [];
    /** @type {http.IncomingMessage} */
    const reply = await new Promise((resolve, reject) => {
      request.on("error", reject).on("timeout", () => request.destroy(new Error(`silent for ${timeoutMs} ms`)));
      request.on("response", (reply) => {
        reply.on("data", (chunk) => chunks.push(chunk));
        reply.on("error", reject).on("end", () => resolve(reply));
      });
      // With a string, Node would write the headers in the body's encoding.
      request.end(typeof body === "string" ? Buffer.from(body) : body);
    }).catch((cause) => {
      signal?.throwIfAborted();
      throw new Unreachable(`no reply from ${this.#url.origin}: ${cause.message || cause.code}`, { cause });
    });

    const [status, media] = [reply.statusCode ?? 0, reply.headers["content-type"] ?? ""];
    if (status < 300 && media === BYTES) return Buffer.concat(chunks);
    const text = Buffer.concat(chunks).toString();
    if (status === 204) return null;
    if (status < 300) return media.startsWith("application/json") ? parse(text) : text;
    const problem = media.startsWith("application/problem+json") ? parse(text) : {};
    throw new Problem(status, problem.detail ?? (text.slice(0, 200) || reply.statusMessage), problem.errors);
  }
}

/**
 * Milliseconds to wait after some failures in a row. It varies, so that clients do not all come back at once.
 * @param {number} failures
 */
export function backoff(failures) {
  return Math.min(25 * 2 ** failures, 2000) * (0.5 + Math.random() / 2);
}
