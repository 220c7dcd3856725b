/** @import { Fault } from "./index.js" */

export class Permanent extends Error {
  name = "Permanent";
}

export class Retry extends Error {
  name = "Retry";

  /**
   * @param {string} message
   * @param {ErrorOptions & {after?: string}} [options]
   */
  constructor(message, options) {
    super(message, options);
    this.after = options?.after;
  }
}

export class Problem extends Error {
  name = "Problem";

  /**
   * @param {number} status
   * @param {string} detail
   * @param {Fault[]} errors
   */
  constructor(status, detail, errors = []) {
    super(`casework answered ${status}: ${detail}`);
    this.status = status;
    this.detail = detail;
    this.errors = errors;
  }
}

export class Unreachable extends Error {
  name = "Unreachable";
}

/**
 * Whether the same request may well succeed later.
 * @param {unknown} error
 */
export function isPassing(error) {
  return error instanceof Unreachable || (error instanceof Problem && [408, 429, 502, 503, 504].includes(error.status));
}

/**
 * A worker also waits out a 500, since damage to one case must not end the work on all the others.
 * @param {unknown} error
 */
export function isOutage(error) {
  return isPassing(error) || (error instanceof Problem && error.status >= 500);
}
