import { Operations } from "./generated/operations.js";
import type { Fault, LeftOut } from "./generated/schemas.js";

export type * from "./generated/schemas.js";

export interface ServerOptions {
  /** By default `CASEWORK_SERVER`, or else `http://127.0.0.1:8080`. */
  server?: string;
  /** By default `CASEWORK_TOKEN`. */
  token?: string | null;
}

export interface WorkerOptions extends ServerOptions {
  /** How many handlers may run at once; 10 by default. */
  concurrency?: number;
  /** How long a dead worker holds up its calls, such as `30s`. By default it is each action's `timeout`. */
  lease?: string;
  /** What people see as the holder of a call; `HOST:PID` by default. */
  name?: string;
  /** Hears of failed handlers and of outages, in place of standard error. */
  onError?: (error: unknown, call?: Call) => void;
}

/** One attempt at one call. */
export interface Call<Input = any> {
  readonly action: string;
  readonly case: string;
  readonly input: Input;
  /** Counts from 1. */
  readonly attempt: number;
  /** The same for every attempt. Use it to keep an effect from happening twice. */
  readonly key: string;
  readonly traceparent: string;
  /** Aborts when the result is no longer wanted: the call was cancelled, or another worker has it. */
  readonly signal: AbortSignal;
  /** Shows up to 1,024 bytes of JSON to operators. The latest is sent when the lease is next extended. */
  progress(value: unknown): void;
}

/** What it returns is the call's output. What it throws is retried, unless that is {@link Permanent}. */
export type Handler<Input = any> = (call: Call<Input>) => unknown;

/** Takes calls from casework, and runs their handlers. */
export class Worker {
  constructor(options?: WorkerOptions);
  action<Input = any>(name: string, handler: Handler<Input>): this;
  /** Works until `stop`, SIGTERM or SIGINT, then drains. It rejects if the server refuses the worker. */
  run(): Promise<void>;
  /** Takes no more calls. `run` ends once the results of those in hand are stored. */
  stop(): void;
}

/** Fails a call with no further attempt. */
export class Permanent extends Error {}

/** Fails an attempt, and says how long to wait before the next, such as `30s`. */
export class Retry extends Error {
  constructor(message: string, options?: ErrorOptions & { after?: string });
  readonly after?: string;
}

/** The server's refusal of a request. */
export class Problem extends Error {
  constructor(status: number, detail: string, errors?: Fault[]);
  readonly status: number;
  readonly detail: string;
  readonly errors: Fault[];
}

/** A request got no whole reply, so it may or may not have been applied. */
export class Unreachable extends Error {}

/** A fraction with more digits than a `number` holds. It is sent whole, and arithmetic uses the nearest `number`. */
export class Decimal extends Number {
  constructor(text: string);
  /** Every digit. */
  toString(): string;
}

export interface ClientOptions extends ServerOptions {
  /** Whom requests are made for, on a server with no tokens or with a delegate's token. */
  operator?: string;
  /** How long to go on repeating a request that gets no reply or a 503; 15,000 by default. */
  retryMs?: number;
  /** How long the server may be silent; 90,000 by default. */
  timeoutMs?: number;
}

export interface RequestOptions {
  operator?: string;
  /** For a POST, in place of a random one. Give your own to make it safe to repeat after this process has died. */
  idempotencyKey?: string;
  signal?: AbortSignal;
}

export interface Page<Item> {
  items: Item[];
  next: string | null;
  total: number;
  /** A search has more matches than `total`. */
  total_capped?: boolean;
  left_out: LeftOut[];
}

/** Every item of a list, fetched a page at a time as it is iterated. */
export interface Listing<Item> extends AsyncIterable<Item> {
  /** Only the first page, which has the `total`. */
  page(): Promise<Page<Item>>;
  pages(): AsyncIterable<Page<Item>>;
}

/** The HTTP interface, with a method for each operation of `/openapi.json`. */
export class Client extends Operations {
  constructor(options?: ClientOptions);
}
