// One timer extends the leases of all the calls that a worker holds, and so learns which have been cancelled.

import { isOutage } from "./errors.js";

/** @import { Call } from "./call.js" */
/** @import { Connection } from "./connection.js" */

/** A cancellation is noticed within this, however long the lease. */
const LONGEST_PERIOD_MS = 5000;
const MOST_TOKENS = 10_000;

export class Leases {
  /** @type {Set<Call>} */
  #held = new Set();
  #periodMs = Infinity;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #isReporting = false;
  #connection;
  #onError;

  /**
   * @param {Connection} connection
   * @param {(error: unknown) => void} onError
   */
  constructor(connection, onError) {
    this.#connection = connection;
    this.#onError = onError;
  }

  /** @param {Call} call */
  hold(call) {
    this.#held.add(call);
    const periodMs = Math.min(call.leaseMs / 3, LONGEST_PERIOD_MS);
    if (periodMs < this.#periodMs) {
      // Starting the timer again puts off the extension that was due, so that is sent now.
      if (this.#timer) this.#extendAll();
      this.close();
      this.#periodMs = periodMs;
      this.#timer = setInterval(() => this.#extendAll(), periodMs);
    }
  }

  /** @param {Call} call */
  release(call) {
    this.#held.delete(call);
  }

  close() {
    clearInterval(this.#timer);
  }

  #extendAll() {
    /** @type {Map<number, Call[]>} */
    const byLease = new Map();
    for (const call of this.#held) {
      if (!byLease.get(call.leaseMs)?.push(call)) byLease.set(call.leaseMs, [call]);
    }
    for (const calls of byLease.values()) {
      while (calls.length > 0) this.#extend(calls.splice(0, MOST_TOKENS));
    }
    if (!this.#isReporting) this.#reportProgress();
  }

  /** A request carries one value of progress. They go one at a time, beside the extensions, so they delay none. */
  async #reportProgress() {
    this.#isReporting = true;
    for (const call of [...this.#held]) {
      const progress = call.unsentProgress;
      if (progress === undefined || call.result || !this.#held.has(call)) continue;
      if ((await this.#extend([call], progress)) && call.unsentProgress === progress) call.unsentProgress = undefined;
    }
    this.#isReporting = false;
  }

  /**
   * Says whether the server answered. If not, the next period tries again.
   * @param {Call[]} calls
   * @param {string} [progress]
   */
  async #extend(calls, progress) {
    const byToken = new Map(calls.map((call) => [call.token, call]));
    const fields = `"tokens":${JSON.stringify([...byToken.keys()])},"lease":"${calls[0].leaseMs}ms"`;
    const body = progress === undefined ? `{${fields}}` : `{${fields},"progress":${progress}}`;
    try {
      const { refused } = await this.#connection.send("POST", "/v1/calls/extend", body, { timeoutMs: 10_000 });
      for (const { token, reason } of refused) {
        const call = byToken.get(token);
        if (call && this.#held.delete(call)) call.cancel(reason);
      }
      return true;
    } catch (error) {
      this.#onError(error);
      return !isOutage(error);
    }
  }
}
