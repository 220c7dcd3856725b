import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, NotRequired, TypedDict, TypeVar

from .generated.types import LeftOut

Item = TypeVar("Item")


class Page(TypedDict, Generic[Item]):
    items: list[Item]
    next: str | None
    total: int
    total_capped: NotRequired[bool]
    left_out: list[LeftOut]


class Listing(Generic[Item]):
    """Every item of a list, fetched a page at a time as it is iterated."""

    def __init__(self, fetch: Callable[[Mapping[str, Any]], Page[Item]], query: Mapping[str, Any]) -> None:
        self._fetch = fetch
        self._query = query

    def page(self) -> Page[Item]:
        """Only the first page, which has the `total`."""
        return self._fetch(self._query)

    def pages(self) -> Iterator[Page[Item]]:
        yield (page := self.page())
        while page["next"] is not None and self._query.get("limit") != 0:
            yield (page := self._fetch({**self._query, "cursor": page["next"]}))

    def __iter__(self) -> Iterator[Item]:
        for page in self.pages():
            for unread in page["left_out"]:
                warnings.warn(f"casework left out {unread['id']}: {unread['reason']}", stacklevel=2)
            yield from page["items"]
