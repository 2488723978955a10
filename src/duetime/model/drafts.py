"""Declarations as sources hand them in, before anything is checked."""

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from duetime.errors import Position
from duetime.model.work import Work, WorkName


class OwnWork(NamedTuple):
    """The function under `@app.schedule`, which becomes a use case unless it is one already."""

    function: object
    name: str | None
    make: Callable[[object, WorkName, bool, Position | None], Work]
    """Takes the function, the name it ends up with, whether it is elevated, and its place."""


class ScheduleDraft(NamedTuple):
    name: str
    values: Mapping[str, object]
    positions: Mapping[str, Position]
    own_work: OwnWork | None = None


class DeclaredHolidays(NamedTuple):
    name: str
    holidays: object
    """None if it has a problem, which is already reported."""
    position: Position | None


class DeclaredWork(NamedTuple):
    work: Work
    function: object = None


class DeferredWork(NamedTuple):
    name: WorkName
    make: Callable[[], Work]


class SpoiledWork(NamedTuple):
    name: WorkName


def function_key(function: object) -> Hashable:
    """Bound methods are made afresh at each use, so equality is tried before identity."""
    try:
        hash(function)
    except TypeError:
        return id(function)
    return function
