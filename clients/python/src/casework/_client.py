import copy
import math
import re
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, Self
from urllib.parse import quote, urlencode

from ._connection import BYTES, Connection, backoff
from ._errors import is_passing
from ._json import dumps, float_if_exact
from ._listing import Listing
from .generated.operations import Operations


class Client(Operations):
    """The HTTP interface, with a method for each operation of `/openapi.json`. Threads may share one.

    `server` and `token` are by default `CASEWORK_SERVER` and `CASEWORK_TOKEN`. A request that gets a 503, or no reply
    within `timeout` seconds, is repeated for `retry_for` seconds. `parse_float` reads numbers that have a fraction.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        operator: str | None = None,
        retry_for: float = 15,
        timeout: float = 90,
        parse_float: Callable[[str], Any] = float_if_exact,
    ) -> None:
        self._connection = Connection(server, token, parse_float)
        self._operator = operator
        self._retry_for = retry_for
        self._timeout = timeout

    def acting_as(self, operator: str) -> Self:
        """A client for another operator, on the same connections."""
        other = copy.copy(self)
        other._operator = operator
        return other

    def _send(
        self,
        method: str,
        route: str,
        path: Sequence[str] = (),
        query: Mapping[str, Any] | None = None,
        body: object = None,
        idempotency_key: str | None = None,
    ) -> Any:
        headers = {} if self._operator is None else {"Casework-Operator": self._operator.encode()}
        # A call's token already makes a repeat harmless.
        if method == "POST" and not route.startswith("/v1/calls/"):
            headers["Idempotency-Key"] = (idempotency_key or str(uuid.uuid4())).encode()
        values = iter(path)
        target = re.sub(r"\{(\w+)\}", lambda found: quote(_text(found[1], next(values)), safe=""), route)
        if pairs := urlencode(list(_pairs(query or {}))):
            target += f"?{pairs}"
        if isinstance(body, bytes):
            headers["Content-Type"] = BYTES.encode()
        content, give_up_at = body if body is None or isinstance(body, bytes) else dumps(body), math.inf
        for failures in count():
            try:
                return self._connection.send(method, target, content, self._timeout, headers)
            except Exception as error:
                give_up_at = min(give_up_at, time.monotonic() + self._retry_for)
                if not is_passing(error) or time.monotonic() >= give_up_at:
                    raise
            time.sleep(backoff(failures))

    def _list(self, route: str, path: Sequence[str], query: Mapping[str, Any]) -> Listing[Any]:
        return Listing(lambda query: self._send("GET", route, path, query), query)


def _pairs(query: Mapping[str, Any]) -> Iterator[tuple[str, bytes]]:
    for name, value in query.items():
        if isinstance(value, Mapping):
            yield from ((f"{name}[{key}]", _text(f"{name}.{key}", each)) for key, each in value.items())
        elif isinstance(value, list | tuple | set):
            yield from ((name, _text(name, each)) for each in value)
        elif value is not None:
            yield name, _text(name, value)


def _text(name: str, value: object) -> bytes:
    if value is None:
        raise TypeError(f"expected a value for {name}, found None")
    # `str` would give the name of a `(str, Enum)`, in place of its value.
    if isinstance(value, str):
        return value.encode()
    return (dumps(value) if isinstance(value, bool) else str(value)).encode()
