"""Requests over connections that are kept open."""

import json
import os
import random
import re
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from ._errors import Problem, Unreachable

# After this many seconds the server or a proxy may have dropped a socket, so it is opened again.
LONGEST_IDLE = 4
BYTES = "application/octet-stream"


class Connection:
    """Threads may share it: each request has a socket to itself."""

    def __init__(self, server: str | None, token: str | None, parse_float: Callable[[str], Any]):
        server = server or os.environ.get("CASEWORK_SERVER") or "http://127.0.0.1:8080"
        url = urlsplit(server)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError(f"expected an http or https URL, found {re.sub('.*@', '***@', server)}")
        kind, host = HTTPSConnection if url.scheme == "https" else HTTPConnection, url.hostname
        port = url.port or kind.default_port
        self._open = partial(kind, host, port)
        self._name = f"{url.scheme}://{host}:{port}"
        self._prefix = url.path.rstrip("/")
        self._decode = json.JSONDecoder(parse_float=parse_float).decode
        self._headers = {"Content-Type": "application/json"}
        if token := (os.environ.get("CASEWORK_TOKEN", "") if token is None else token).strip():
            # The error that http.client would raise shows the token.
            if not (token.isascii() and token.isprintable()):
                raise ValueError("expected a token of printable ASCII, found other characters")
            self._headers["Authorization"] = f"Bearer {token}"
        self._idle: list[tuple[HTTPConnection, float]] = []
        self._pid = os.getpid()
        weakref.finalize(self, _close, self._idle)

    def close(self) -> None:
        _close(self._idle)

    def send(
        self,
        method: str,
        target: str,
        body: str | bytes | None,
        timeout: float,
        headers: Mapping[str, bytes] | None = None,
    ) -> Any:
        """Sends a request once. It gives the reply's JSON, a file's bytes, its text, or None if it has no body."""
        if self._pid != os.getpid():
            # After a fork, the parent goes on using these sockets.
            self._pid = os.getpid()
            self.close()
        try:
            link, used_at = self._idle.pop()
            if time.monotonic() - used_at > LONGEST_IDLE:
                link.close()
        except IndexError:
            link = self._open()
        try:
            link.timeout = timeout
            if link.sock:
                link.sock.settimeout(timeout)
            sent = body.encode() if isinstance(body, str) else body
            link.request(method, self._prefix + target, sent, {**self._headers, **(headers or {})})
            reply = link.getresponse()
            content = reply.read()
        except (OSError, HTTPException) as error:
            # The idle sockets lead to the same server, so they are probably dead too.
            link.close()
            self.close()
            raise Unreachable(f"no reply from {self._name}: {error}") from error
        self._idle.append((link, time.monotonic()))

        media = reply.getheader("Content-Type", "")
        if reply.status < 300 and media == BYTES:
            return content
        text = content.decode(errors="replace")
        if reply.status == 204:
            return None
        if reply.status < 300:
            return self._decode(text) if media.startswith("application/json") else text
        problem = json.loads(text) if media.startswith("application/problem+json") else {}
        raise Problem(reply.status, problem.get("detail", text[:200] or reply.reason), problem.get("errors", ()))


def _close(links: list[tuple[HTTPConnection, float]]) -> None:
    with suppress(IndexError):
        while True:
            links.pop()[0].close()


def backoff(failures: int) -> float:
    """Seconds to wait after some failures in a row. It varies, so that clients do not all come back at once."""
    return min(0.025 * (1 << min(failures, 10)), 2) * random.uniform(0.5, 1)
