// A handler that does nothing, for `casework bench work -- node clients/typescript/examples/bench.js`.

import { Worker } from "casework";

await new Worker({ concurrency: 500 }).action("work", async () => ({ ok: true })).run();
