"""JSON that alters no number."""

import json
import re
import uuid
from decimal import Decimal

# Starts a string that stands in for a Decimal. It is random, so that no user's text can pass for one.
_MARK = uuid.uuid4().hex
_MARKED = re.compile(f'"{_MARK}([^"]+)"')


def float_if_exact(text: str) -> float | Decimal:
    """A float if that is written as the same number, or else a Decimal."""
    near = float(text)
    if (len(text) <= 16 and 1e-300 < abs(near) < 1e300) or repr(near) == text:
        return near
    exact = Decimal(text)
    return near if Decimal(repr(near)) == exact else exact


def _mark(value: object) -> str:
    if not isinstance(value, Decimal):
        raise TypeError(f"JSON has no {type(value).__name__}")
    if not value.is_finite():
        raise ValueError(f"JSON has no number {value}")
    return f"{_MARK}{value}"


_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_mark).encode


def dumps(value: object) -> str:
    """ASCII text. It raises for what JSON cannot hold, such as a cycle, a set or NaN."""
    if value is None:
        return "null"
    text = _encode(value)
    return _MARKED.sub(r"\1", text) if _MARK in text else text
