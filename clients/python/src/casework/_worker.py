import asyncio
import math
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, TypeVar

from ._call import Call, Handler
from ._connection import Connection
from ._errors import is_outage
from ._json import dumps, float_if_exact
from ._leases import Leases
from ._link import Link
from ._results import Results
from ._runner import Runner

# While the calls of one take run, the other is on its way.
TAKES = 2
MOST_CALLS = 10_000
# A take is never cut off, since calls in its reply would lose an attempt. So it is short, and a drain waits it out.
WAIT = "2s"
SIGNALS = signal.SIGTERM, signal.SIGINT

AnyHandler = TypeVar("AnyHandler", bound=Handler)


class Worker:
    """Takes calls from casework, and runs up to `concurrency` handlers at once.

    `server` and `token` are by default `CASEWORK_SERVER` and `CASEWORK_TOKEN`. `lease`, such as `30s`, is how long a
    dead worker holds up its calls; by default it is each action's `timeout`. People see `name` as the holder of a call.
    `parse_float` reads numbers that have a fraction.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        concurrency: int = 10,
        *,
        lease: str | None = None,
        name: str | None = None,
        parse_float: Callable[[str], Any] = float_if_exact,
    ) -> None:
        if not isinstance(concurrency, int) or concurrency < 1:
            raise ValueError(f"expected concurrency to be a whole number from 1, found {concurrency!r}")
        self._link = Link(Connection(server, token, parse_float), TAKES + 1)
        self._concurrency = concurrency
        self._lease = lease
        self._name = name
        self._handlers: dict[str, Handler] = {}
        # Slots that neither a handler nor a take in flight has.
        self._free = concurrency
        self._changed = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._fatal: Exception | None = None

    def action(self, name: str) -> Callable[[AnyHandler], AnyHandler]:
        """Decorates an action's handler: an `async def`, or a plain `def`, which runs in a thread.

        What it returns is the call's output. What it raises is retried, unless that is `Permanent`.
        """
        if not isinstance(name, str):
            raise TypeError(f'expected a name, as in @worker.action("score"), found {name!r}')

        def register(handler: AnyHandler) -> AnyHandler:
            if name in self._handlers:
                raise ValueError(f"expected one handler for {name}, found two")
            self._handlers[name] = handler
            return handler

        return register

    def run(self) -> None:
        """Works until `stop`, SIGTERM or SIGINT, then drains. It raises `Problem` if the server refuses the worker."""

        def on_signal(*_: object) -> None:
            # A second signal ends the process at once.
            for number in SIGNALS:
                signal.signal(number, signal.SIG_DFL)
            self.stop()

        is_main = threading.current_thread() is threading.main_thread()
        before = {number: signal.signal(number, on_signal) for number in SIGNALS if is_main}
        try:
            asyncio.run(self.serve())
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def stop(self) -> None:
        """Takes no more calls, and ends once the results of those in hand are stored. Any thread may call it."""
        self._link.stopped_at = min(self._link.stopped_at, time.monotonic())
        if self._loop:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._changed.set)

    async def serve(self) -> None:
        """As `run`, on the caller's event loop and with signals left to the caller."""
        if not self._handlers:
            raise ValueError("expected an action to work on, found none")
        if self._loop:
            raise RuntimeError("a worker runs only once")
        self._loop = asyncio.get_running_loop()
        self._leases = Leases(self._link)
        self._results = Results(self._link, self._on_stored, self._give_up)
        self._runner = Runner(self._handlers, self._concurrency, self._on_end)
        with closing(self._link), closing(self._leases), closing(self._runner):
            await asyncio.gather(*(self._take_all() for _ in range(TAKES)))
            while self._free < self._concurrency or self._results.requests:
                await self._change()
        if self._fatal:
            raise self._fatal

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    async def _take_all(self) -> None:
        share = min(math.ceil(self._concurrency / TAKES), MOST_CALLS)
        name = self._name or f"{socket.gethostname()}:{os.getpid()}"
        asking = {"actions": list(self._handlers), "wait": WAIT, "lease": self._lease, "worker": name}
        while self._link.stopped_at == math.inf:
            if not self._free or self._results.is_full():
                await self._change()
                continue
            most, calls = min(self._free, share), []
            self._free -= most
            try:
                reply = await self._link.post("take", dumps({**asking, "max": most}), last_tries=0)
                if not isinstance(reply, dict) or "calls" not in reply:
                    raise ValueError(f"expected calls, found {reply!r:.200}")
                calls = [Call(taken) for taken in reply["calls"]]
            except Exception as error:
                if not is_outage(error):
                    self._give_up(error)
            self._free += most - len(calls)
            self._changed.set()
            self._leases.hold(calls)
            self._runner.start(calls)
            # Handlers that end at once free their slots for the next take.
            await asyncio.sleep(0)

    def _on_end(self, call: Call) -> None:
        if not call.cancelled:
            self._results.add(call)
        self._free += 1
        self._changed.set()

    def _on_stored(self, calls: list[Call]) -> None:
        self._leases.release(calls)
        self._changed.set()

    def _give_up(self, error: Exception) -> None:
        self._fatal = self._fatal or error
        self.stop()
