export { Client } from "./client.js";
export { Permanent, Problem, Retry, Unreachable } from "./errors.js";
export { Decimal } from "./json.js";
export { Worker } from "./worker.js";
