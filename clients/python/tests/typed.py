"""A system test checks this against the installed package. It is never run. An `ignore` that is not needed fails."""

from typing import assert_type

from casework import Call, Client, Worker, types
from casework.types import Case

client, worker = Client(), Worker()
ids, index = ["a", "b"], {"customer": "ana"}
made = client.create_case({"type": "Order", "data": {"amount": 90}, "depends_on": ids}, idempotency_key="k")
assert_type(made["stage"], str | None)
assert_type(client.perform(made["id"], {"assignment": 4, "action": "go"}), types.Case)
assert_type(list(client.list_cases(index=index, open=True)), list[Case])
assert_type(client.list_slas(state="past_goal").page()["total"], int)
steps = [event["step"] for event in client.show_history("a")]
client.create_case({"type": "Order", "date": {}})  # type: ignore[typeddict-unknown-key]
client.list_slas(state="late")  # type: ignore[arg-type]


@worker.action("score")
async def score(call: Call) -> int:
    return call.attempt
