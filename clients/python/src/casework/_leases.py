"""Extends the leases of all the calls that a worker holds, and so learns which have been cancelled."""

import asyncio
import math
import threading
import time
from collections import defaultdict, deque

from ._call import Call
from ._errors import is_outage
from ._json import dumps
from ._link import Link, log

# A cancellation is noticed within this many seconds, however long the lease.
LONGEST_PERIOD = 5
MOST_TOKENS = 10_000


class Leases:
    """It has a thread of its own, so that a handler which blocks the event loop loses no lease."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._loop = asyncio.get_running_loop()
        # Both threads use it, each time in one operation.
        self._held: set[Call] = set()
        self._period: float = LONGEST_PERIOD
        self._alarm = threading.Event()
        self._is_closed = False
        threading.Thread(target=self._run, name="casework-leases", daemon=True).start()

    def hold(self, calls: list[Call]) -> None:
        self._held.update(calls)
        period = min((call._lease_ms for call in calls), default=math.inf) / 3000
        if period < self._period:
            self._period = period
            self._alarm.set()

    def release(self, calls: list[Call]) -> None:
        self._held.difference_update(calls)

    def close(self) -> None:
        self._is_closed = True
        self._alarm.set()

    def _run(self) -> None:
        reporting: deque[Call] = deque()
        while not self._is_closed:
            due, held = time.monotonic() + self._period, self._held.copy()
            by_lease = defaultdict(list)
            for call in held:
                by_lease[call._lease_ms].append(call)
            for calls in by_lease.values():
                for start in range(0, len(calls), MOST_TOKENS):
                    self._extend(calls[start : start + MOST_TOKENS])

            # A request carries one value of progress. They take turns in the time that is left, so they delay no lease.
            reporting = reporting or deque(call for call in held if call._progress)
            while reporting and time.monotonic() < due and not self._alarm.is_set():
                call = reporting.popleft()
                progress = call._progress
                if not call._result and self._extend([call], progress) and call._progress is progress:
                    call._progress = None
            if self._alarm.wait(due - time.monotonic()):
                self._alarm.clear()

    def _extend(self, calls: list[Call], progress: str | None = None) -> bool:
        """Says whether the server answered. If not, the next period tries again."""
        by_token = {call._token: call for call in calls}
        fields = f'"tokens":{dumps(list(by_token))},"lease":"{calls[0]._lease_ms}ms"'
        body = f'{{{fields},"progress":{progress}}}' if progress else f"{{{fields}}}"
        try:
            reply = self._link.send("extend", body, timeout=10)
            for refusal in reply["refused"]:
                call = by_token[refusal["token"]]
                self._held.discard(call)
                if not call._result:
                    self._loop.call_soon_threadsafe(call._cancel)
        except Exception as error:
            if not is_outage(error) and not self._is_closed:
                log.warning(
                    "%s was refused: %s", f"the progress of {calls[0]!r}" if progress else "an extension", error
                )
            return not is_outage(error)
        return True
