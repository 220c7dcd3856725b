// A client as a user makes one, with openapi-typescript and openapi-fetch. A system test compiles and runs it.

import createClient from "openapi-fetch";
import type { paths } from "./api.mjs";

declare const process: { argv: string[] };
const api = createClient<paths>({ baseUrl: process.argv[2] });

for (const id of ["a", "b"]) {
  const { error } = await api.POST("/v1/cases", { body: { type: "Task", id, data: { customer: id, lines: [1] } } });
  if (error) throw new Error(error.errors.map((fault) => `${fault.field}: ${fault.message}`).join() + error.detail);
}
const found = await api.GET("/v1/cases", { params: { query: { index: { customer: "b" } } } });
for (const { id, assignments } of found.data?.items ?? []) {
  const body = { assignment: assignments[0].id, action: "finish" };
  const { data } = await api.POST("/v1/cases/{id}/perform", { params: { path: { id } }, body });
  if (data?.resolved_at?.endsWith("Z")) console.log(`${data.data.customer}: ${data.status}`);
}
