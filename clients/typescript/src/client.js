import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { BYTES, backoff, Connection } from "./connection.js";
import { isPassing } from "./errors.js";
import { Operations } from "./generated/operations.js";
import { stringify } from "./json.js";

/** @import { ClientOptions, Listing, RequestOptions } from "./index.js" */
/** @typedef {{path?: string[], query?: object, body?: object}} Parts */

export class Client extends Operations {
  #connection;
  #options;

  /** @param {ClientOptions} options */
  constructor({ operator, retryMs = 15_000, timeoutMs = 90_000, ...server } = {}) {
    super();
    this.#connection = new Connection(server);
    this.#options = { operator, retryMs, timeoutMs };
  }

  /**
   * @protected
   * @param {string} method
   * @param {string} route
   * @param {Parts} parts
   * @param {RequestOptions} options
   */
  async send(method, route, parts, { operator = this.#options.operator, idempotencyKey, signal } = {}) {
    const { retryMs, timeoutMs } = this.#options;
    /** @type {Record<string, string>} */
    const headers = {};
    if (operator !== undefined) headers["casework-operator"] = inHeader(operator);
    // A call's token already makes a repeat harmless.
    if (method === "POST" && !route.startsWith("/v1/calls/")) {
      headers["idempotency-key"] = inHeader(idempotencyKey || randomUUID());
    }
    const path = target(route, parts);
    const body = parts.body instanceof Uint8Array ? parts.body : parts.body && stringify(parts.body);
    if (body instanceof Uint8Array) headers["content-type"] = BYTES;
    let giveUpAt;
    for (let failures = 0; ; failures++) {
      try {
        return await this.#connection.send(method, path, body, { timeoutMs, headers, signal });
      } catch (error) {
        giveUpAt ??= performance.now() + retryMs;
        if (!isPassing(error) || performance.now() >= giveUpAt) throw error;
        await sleep(backoff(failures), undefined, { signal });
      }
    }
  }

  /**
   * @protected
   * @param {string} route
   * @param {Parts} parts
   * @param {RequestOptions} [options]
   * @returns {Listing<any>}
   */
  list(route, { path, query }, options) {
    const fetchPage = (from = {}) => this.send("GET", route, { path, query: { ...query, ...from } }, options);
    async function* pages() {
      let page = await fetchPage();
      yield page;
      while (page.next !== null && !(query && "limit" in query && query.limit === 0)) {
        page = await fetchPage({ cursor: page.next });
        yield page;
      }
    }
    return {
      page: () => fetchPage(),
      pages,
      async *[Symbol.asyncIterator]() {
        for await (const page of pages()) {
          for (const { id, reason } of page.left_out) process.emitWarning(`casework left out ${id}: ${reason}`);
          yield* page.items;
        }
      },
    };
  }
}

/**
 * Node writes one byte for each character of a header, and the server reads UTF-8.
 * @param {string} text
 */
function inHeader(text) {
  return Buffer.from(text).toString("latin1");
}

/**
 * @param {string} route
 * @param {Parts} parts
 */
function target(route, { path = [], query = {} }) {
  const pairs = new URLSearchParams();
  /** @type {(name: string, value: unknown) => void} */
  const add = (name, value) => {
    if (value === undefined || value === null) return;
    if (Array.isArray(value)) for (const each of value) add(name, each);
    else if (value instanceof Date) add(name, value.toISOString());
    else if (typeof value !== "object" || value instanceof Number) pairs.append(name, String(value));
    else for (const [key, each] of Object.entries(value)) add(`${name}[${key}]`, each ?? missing(`${name}.${key}`));
  };
  for (const [name, value] of Object.entries(query)) add(name, value);
  const values = path.values();
  const filled = route.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(values.next().value ?? missing(name)));
  return String(pairs) ? `${filled}?${pairs}` : filled;
}

/**
 * @param {string} name
 * @returns {never}
 */
function missing(name) {
  throw new TypeError(`expected a value for ${name}, found none`);
}
