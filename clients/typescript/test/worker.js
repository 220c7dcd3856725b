// The worker that tests/tests/system/clients drives. It matches clients/python/tests/worker.py.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Permanent, Worker } from "casework";

const worker = new Worker({ concurrency: Number(process.env.CONCURRENCY) });

worker.action("echo", async (call) => call.input);

worker.action("fail", (call) => {
  console.log("failing", call.case, "under", call.key);
  if (call.attempt > 1) return { attempt: call.attempt };
  throw call.input.how === "permanent" ? new Permanent("no such account") : null;
});

worker.action("spoil", async (call) => {
  const cycle = [];
  cycle.push(cycle);
  const makers = {
    cycle: () => cycle,
    nan: () => ({ risk: NaN }),
    function: () => sleep,
    reserved: () => ({ "$serde_json::private::Number": "1" }),
    surrogate: () => "\ud800",
    large: () => "x".repeat(2_000_000),
    huge: () => "x".repeat(40_000_000),
    fine: () => "fine",
  };
  return makers[call.input.how]();
});

worker.action("hold", async ({ case: id, attempt, signal, progress }) => {
  console.log("holding", id);
  progress({ note: "half way" });
  signal.addEventListener("abort", () => console.log("cancelled", id));
  while (!existsSync(join(process.env.RELEASED, id))) await sleep(10, undefined, { signal });
  return { attempt };
});

worker.action("poll", async (call) => {
  console.log("holding", call.case);
  while (!call.signal.aborted) await sleep(10);
  console.log("cancelled", call.case);
});

await worker.run();
