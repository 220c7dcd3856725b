from collections.abc import Sequence

from .generated.types import Fault


class Permanent(Exception):
    """Fails a call with no further attempt."""


class Retry(Exception):
    """Fails an attempt, and says how long to wait before the next, such as `30s`."""

    def __init__(self, message: str, *, after: str | None = None) -> None:
        super().__init__(message)
        self.after = after


class Problem(Exception):
    """The server's refusal of a request."""

    def __init__(self, status: int, detail: str, errors: Sequence[Fault] = ()) -> None:
        super().__init__(status, detail, errors)
        self.status = status
        self.detail = detail
        self.errors = list(errors)

    def __str__(self) -> str:
        return f"casework answered {self.status}: {self.detail}"


class Unreachable(ConnectionError):
    """A request got no whole reply, so it may or may not have been applied."""


def is_passing(error: Exception) -> bool:
    """Whether the same request may well succeed later."""
    return isinstance(error, Unreachable) or (isinstance(error, Problem) and error.status in (408, 429, 502, 503, 504))


def is_outage(error: Exception) -> bool:
    """A worker also waits out a 500, since damage to one case must not end the work on all the others."""
    return is_passing(error) or (isinstance(error, Problem) and error.status >= 500)
