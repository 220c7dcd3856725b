// A system test compiles this against the installed package. It is never run.

import { type Call, type Case, Client, Decimal, Problem, Retry, Worker } from "casework";

interface Order {
  amount: number;
}

const client = new Client({ operator: "ana" });
const order: Order = { amount: 90 };
const made: Case = await client.createCase({ type: "Order", data: order, depends_on: ["a", { case: "b" }] });
await client.update(made.id, { data: { id: 1n, sum: new Decimal("0.1") } }, { idempotencyKey: "k" });
for await (const each of client.listCases({ index: { customer: 7 } })) each.stage?.trim();
(await client.listSlas({ state: "past_goal" }).page()).total.toFixed();
await client.sendSignals({ signal: "arrived", key: 12345678901234567890n });
await client.lock(made.id).catch((error) => error instanceof Problem && error.errors[0].field);
// @ts-expect-error
await client.createCase({ type: "Order", date: {} });
// @ts-expect-error
(await client.claimNext({ workbaskets: ["desk"] })).id;

await new Worker()
  .action("score", (call: Call<Order>) => {
    call.signal.throwIfAborted();
    call.traceparent.split("-");
    // @ts-expect-error
    call.input.sum;
    throw new Retry("busy", { after: "1s" });
  })
  .run();
