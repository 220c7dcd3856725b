// A system test runs these, with CASEWORK_SERVER set to a new server that has tests/tests/system/clients/app.yaml.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, Decimal } from "casework";
import { mock } from "./mock.js";

const server = process.env.CASEWORK_SERVER ?? assert.fail("run these with `tests/run clients`");
const client = new Client({ server });

async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

test("a list is paged to its end, and text in its query stays text", async () => {
  const customer = "a&open=false #[é]+%20";
  const cases = [...Array(5).fill(customer), "a"].map((customer) => ({ type: "Task", data: { customer } }));
  const { ids } = await client.createBatch({ cases });
  const listing = client.listCases({ index: { customer }, limit: 2, open: true, stage: undefined });
  assert.deepEqual((await all(listing)).map((each) => each.id).sort(), ids.slice(0, 5).sort());
  assert.equal((await all(listing.pages())).length, 3);
  assert.equal((await client.listCases({ index: { customer }, limit: 0 }).page()).total, 5);
  assert.equal((await client.exportCases({ index: { customer } })).trim().split("\n").length, 6);
  await assert.rejects(client.listCases({ index: { customer: undefined } }).page(), /index.customer/);
});

test("text in a path stays text", async () => {
  await client.createCase({ type: "Task", id: "real" });
  for (const id of ["real/why", "real?", "real#", "../queues", "..", "$&", "re%61l"]) {
    await assert.rejects(client.showCase(id), (error) => error.status === 404 && error.detail.includes(id));
  }
});

test("a file is bytes both ways", async () => {
  const [{ id }, name] = [await client.createCase({ type: "Task" }), "é {name}?#.bin"];
  const content = Buffer.from([0, 255, 128, 13, 10]);
  assert.equal((await client.uploadFile(id, name, content)).files[0].name, name);
  assert.deepEqual(await client.downloadFile(id, name), content);
  assert.deepEqual((await client.deleteFile(id, name)).files, []);
});

test("a refusal is a Problem with its faults", async () => {
  const refused = await client.createCase({ type: "Task", data: { pillows: "two" } }).catch((error) => error);
  assert.deepEqual([refused.name, refused.status, refused.errors[0].field], ["Problem", 422, "data.pillows"]);
  assert.match(refused.message, /422.*pillows/);
});

test("an operator claims and performs a task", async () => {
  const operator = "Zoë 李";
  await client.createBatch({ cases: [{ type: "Task" }, { type: "Task" }] });
  assert.equal(await client.claimNext({ workbaskets: ["empty"] }), null);
  const task = await client.claimNext({ workbaskets: ["desk"] }, { operator });
  const done = await new Client({ server, operator }).perform(task.case, { assignment: task.id, action: "finish" });
  assert.deepEqual([done.status, done.updated_by], ["Resolved-Completed", operator]);
  assert.ok((await client.listAssignments({ workbasket: ["empty", "desk"] }).page()).total > 0);
});

test("numbers come back as they were sent", async () => {
  const data = { customer: 12345678901234567891n, sum: new Decimal("1234567890123456.78"), price: 19.9 };
  await client.createCase({ type: "Task", data });
  const [found] = await all(client.listCases({ index: { customer: data.customer } }));
  assert.deepEqual([found.data.customer, `${found.data.sum}`, found.data.price], [data.customer, `${data.sum}`, 19.9]);
});

test("a signal finds its case by a key, and is listed until then", async () => {
  await client.sendSignals({ signal: "arrived", key: 7, data: { by: "van" } });
  while ((await client.listSignals().page()).items.length === 0);
  assert.equal((await all(client.listSignals())).length, 1);
  const { id } = await client.createCase({ type: "Parcel", data: { reference: "7" } });
  while ((await client.showCase(id)).resolved_at === null);
  assert.deepEqual((await client.showCase(id)).data.arrival, { by: "van" });
});

test("a call is taken by one client and finished by another", async () => {
  await client.createCase({ type: "Job", data: { action: "manual", input: {} } });
  const [{ token }] = (await client.takeCalls({ actions: ["manual"], wait: "60s" })).calls;
  assert.deepEqual(await new Client({ server }).finishCalls({ results: [{ token, output: 1 }] }), { refused: [] });
});

test("a POST whose reply is lost is repeated, and happens once", async (t) => {
  const paths = [];
  const lossy = await mock(t, async ({ url, headers }, body) => {
    const reply = await client.createCase(JSON.parse(body), { idempotencyKey: headers["idempotency-key"] });
    return [undefined, [503, {}], [201, reply]][paths.push(url) - 1];
  });
  const made = await new Client({ server: `${lossy}/prefix/` }).createCase({ type: "Task", data: { customer: "1x" } });
  const found = await all(client.listCases({ index: { customer: "1x" } }));
  assert.deepEqual([paths, found.map((each) => each.id)], [Array(3).fill("/prefix/v1/cases"), [made.id]]);
});

test("repeating ends with the last error, or with the caller's signal", async (t) => {
  const busy = await mock(t, () => [502, "no upstream"]);
  await assert.rejects(new Client({ server: busy, retryMs: 50 }).whoami(), /502.*no upstream/);
  const silent = await mock(t, () => new Promise(() => {}));
  await assert.rejects(new Client({ server: silent, retryMs: 0, timeoutMs: 50 }).whoami(), /no reply from.*silent/);
  await assert.rejects(new Client({ server: silent }).whoami({ signal: AbortSignal.timeout(50) }), /timeout/);
});

test("wrong options are refused without showing a secret, and a token may end in a newline", async (t) => {
  for (const options of [server, { url: server }]) assert.throws(() => new Client(options), /expected options/);
  for (const server of ["ana:secret@host", "http://ana:secret@host:port"]) {
    assert.throws(() => new Client({ server }), /URL, found \*\*\*@host/);
  }
  const echo = await mock(t, ({ headers }) => [200, headers.authorization]);
  assert.equal(await new Client({ server: echo, token: "secret\n" }).whoami(), "Bearer secret");
});
