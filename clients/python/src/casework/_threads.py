"""Runs plain functions in threads. Waking a thread costs more than a call, so calls share one until one blocks."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any

from ._call import Call, Handler


class Threads:
    """`on_end` runs on the event loop, with the call and either its handler's output or its exception."""

    def __init__(self, most: int, on_end: Callable[[Call, Any, BaseException | None], None]) -> None:
        self._on_end = on_end
        self._loop = asyncio.get_running_loop()
        self._context = copy_context()
        self._pool = ThreadPoolExecutor(most, "casework-handler")
        self._waiting: deque[tuple[Call, Handler]] = deque()
        self._ended: deque[tuple[Call, Any, BaseException | None]] = deque()
        # Each flag is cleared before its queue is read, so nothing is left in one unnoticed.
        self._has_spare = False
        self._is_collecting = False

    def start(self, call: Call, handler: Handler) -> None:
        self._waiting.append((call, handler))
        self._add_spare()

    def close(self) -> None:
        self._waiting.clear()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _add_spare(self) -> None:
        """Has one more thread on its way, which takes the next call if the others block."""
        if self._waiting and not self._has_spare:
            self._has_spare = True
            self._pool.submit(self._run)

    def _run(self) -> None:
        self._has_spare = False
        with suppress(IndexError):
            while True:
                call, handler = self._waiting.popleft()
                # If the system has no thread to give, this one comes to the next call itself.
                with suppress(RuntimeError):
                    self._add_spare()
                try:
                    output = None if call.cancelled else self._context.copy().run(handler, call)
                    self._ended.append((call, output, None))
                except BaseException as error:
                    self._ended.append((call, None, error))
                if not self._is_collecting:
                    self._is_collecting = True
                    self._loop.call_soon_threadsafe(self._collect)

    def _collect(self) -> None:
        self._is_collecting = False
        for _ in range(len(self._ended)):
            self._on_end(*self._ended.popleft())
