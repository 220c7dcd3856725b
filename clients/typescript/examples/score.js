// Creates three orders, and scores them. First start `casework dev clients/example.yaml --memory`.

import { setTimeout as sleep } from "node:timers/promises";
import { Client, Worker } from "casework";

const client = new Client();
const worker = new Worker().action("score", (call) => ({ risk: call.input.amount > 1000 ? 0.9 : 0.2 }));

const running = worker.run();
try {
  const cases = [20, 300, 4000].map((amount) => ({ type: "Order", data: { amount } }));
  for (const id of (await client.createBatch({ cases })).ids) {
    while ((await client.showCase(id)).resolved_at === null) await sleep(50);
    const { data } = await client.showCase(id);
    console.log(`${data.amount} has the risk ${data.score.risk}`);
  }
} finally {
  worker.stop();
  await running;
}
