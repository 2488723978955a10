"""Long lists, a page at a time."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

_ItemT = TypeVar("_ItemT")

MOST_COUNTED = 1_000
"""Counting stops past this, so that nothing slows as history grows."""


@dataclass(frozen=True, slots=True)
class Page(Generic[_ItemT]):
    items: list[_ItemT] = field(default_factory=list)
    after: int | str | None = None
    """Pass it back for the next page. None on the last."""
    previous: int | str | None = None
    """The `after` of the page before this one. None if that is the first, or if this is."""


def numbered_page(items: list[_ItemT], page: int, size: int) -> tuple[list[_ItemT], int, int]:
    """Its items, its number, and how many pages there are. A page past the end is the last."""
    pages = max(1, -(-len(items) // size))
    page = min(max(1, page), pages)
    return items[(page - 1) * size : page * size], page, pages
