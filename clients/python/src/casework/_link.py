"""A worker's requests, which go on through an outage."""

import asyncio
import logging
import math
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any

from ._connection import Connection, backoff
from ._errors import is_outage

log = logging.getLogger("casework")


class Link:
    def __init__(self, connection: Connection, requests: int) -> None:
        self.stopped_at = math.inf
        self._connection = connection
        # Its own threads, since handlers may keep all of asyncio's busy.
        self._threads = ThreadPoolExecutor(requests, "casework-request")
        self._is_in_outage = False

    def close(self) -> None:
        self._threads.shutdown(wait=False)
        self._connection.close()

    def send(self, verb: str, body: str, timeout: float = 30) -> Any:
        """Sends a request once, and blocks. An outage is logged once, however many requests it fails."""
        try:
            reply = self._connection.send("POST", f"/v1/calls/{verb}", body, timeout)
        except Exception as error:
            if is_outage(error) and not self._is_in_outage:
                self._is_in_outage = True
                log.warning("%s; trying again", error)
            raise
        self._is_in_outage = False
        return reply

    async def post(self, verb: str, body: str, last_tries: float) -> Any:
        """Repeats a request through an outage. Once the worker is stopping, it does so for `last_tries` seconds."""
        failed_at = math.inf
        for failures in count():
            try:
                return await asyncio.get_running_loop().run_in_executor(self._threads, self.send, verb, body)
            except Exception as error:
                if not is_outage(error):
                    raise
                failed_at = min(failed_at, time.monotonic())
                await asyncio.sleep(backoff(failures))
                if time.monotonic() >= max(self.stopped_at, failed_at) + last_tries:
                    raise
