"""A handler that does nothing, for `casework bench work -- python clients/python/examples/bench.py`."""

from casework import Call, Worker

worker = Worker(concurrency=500)


@worker.action("work")
async def work(_: Call) -> dict[str, bool]:
    return {"ok": True}


worker.run()
