"""The worker that tests/tests/system/clients drives. It matches clients/typescript/test/worker.js."""

import asyncio
import contextvars
import os
import time
from pathlib import Path

from casework import Permanent, Worker

worker = Worker(concurrency=int(os.environ["CONCURRENCY"]))
last_case = contextvars.ContextVar("last_case", default=None)


def say(*words):
    os.write(1, f"{' '.join(words)}\n".encode())


@worker.action("echo")
async def echo(call):
    if last_case.get():
        raise Permanent("this is another call's context")
    last_case.set(call.case)
    return call.input


@worker.action("fail")
def fail(call):
    say("failing", call.case, "under", call.key)
    if call.attempt > 1:
        return {"attempt": call.attempt}
    raise Permanent("no such account") if call.input["how"] == "permanent" else StopIteration


@worker.action("spoil")
async def spoil(call):
    cycle = []
    cycle.append(cycle)
    makers = {
        "cycle": lambda: cycle,
        "nan": lambda: {"risk": float("nan")},
        "function": lambda: spoil,
        "reserved": lambda: {"$serde_json::private::Number": "1"},
        "surrogate": lambda: "\ud800",
        "large": lambda: "x" * 2_000_000,
        "huge": lambda: "x" * 40_000_000,
        "fine": lambda: "fine",
    }
    return makers[call.input["how"]]()


@worker.action("hold")
async def hold(call):
    say("holding", call.case)
    call.progress({"note": "half way"})
    try:
        while not Path(os.environ["RELEASED"], call.case).exists():
            await asyncio.sleep(0.01)
    except asyncio.CancelledError:
        say("cancelled", call.case)
        raise
    return {"attempt": call.attempt}


@worker.action("poll")
def poll(call):
    say("holding", call.case)
    while not call.cancelled:
        time.sleep(0.01)
    say("cancelled", call.case)


worker.run()
