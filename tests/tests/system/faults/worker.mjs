// Passes each call on to the actions' server. The arguments are the API's URL, that server's and the concurrency.
import { Worker } from "../../../../clients/typescript/src/index.js";

const [server, actions, concurrency] = process.argv.slice(2);

await new Worker({ server, concurrency: Number(concurrency), lease: "2s" })
  .action("pulled", async (call) => {
    const headers = { "idempotency-key": call.key, "casework-attempt": String(call.attempt) };
    const body = JSON.stringify({ case: call.case, input: call.input });
    const reply = await fetch(`${actions}/pulled`, { method: "POST", headers, body });
    if (!reply.ok) throw new Error(`the reply was ${reply.status}`);
    return reply.json();
  })
  .run();
