"""One connection, as the SQL in this package sees it.

Statements are written once, with `:name` parameters and a few forms that each dialect spells out:

    x IN_INTS(:list), x IN_TEXTS(:list)    membership of a list parameter
    ROWS(:list, a BIGINT, b TEXT)          a list of tuples, as a table
    NOW()                                  the store's clock, in microseconds
    INDEXED BY name                        for SQLite only
    FOR UPDATE …                           for PostgreSQL only; SQLite's writer is alone

A list travels as one JSON parameter. So a batch is one statement and one round trip, during which
Python's other threads run undisturbed.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, ClassVar, NamedTuple, TypeVar

import msgspec

from duetime.clock import Clock
from duetime.durations import SECOND

RowT = TypeVar("RowT", bound="Row")

IN_LIST = re.compile(r"IN_(INTS|TEXTS)\((:\w+)\)")
ROWS = re.compile(r"ROWS\((:\w+),([^)]*)\)")

_STORED_AS = {"queue": "lane", "occurrence_key": "slot", "ad_hoc": "visitor"}
_encode = msgspec.json.Encoder().encode


class Row(msgspec.Struct, array_like=True, gc=False):
    """A query's result: its fields are the columns, in order."""


def columns(fields: Iterable[str], table: str = "") -> str:
    """The stored columns behind these fields, as a list for SQL."""
    return ", ".join(f"{table}{_STORED_AS.get(field, field)}" for field in fields)


class Fetched(NamedTuple):
    """A cursor that has been read to its end."""

    rowcount: int
    rows: list[Any]

    def fetchall(self) -> list[Any]:
        return self.rows


class Session(ABC):
    is_postgres: ClassVar[bool]

    def __init__(self, clock: Clock | None) -> None:
        self._clock = clock
        self._now: int | None = None

    @property
    def now(self) -> int:
        """The store's time, read once and then held."""
        return self.refresh_now() if self._now is None else self._now

    def refresh_now(self) -> int:
        """Read the clock again, as after waiting for a lock."""
        if self._clock:
            self._now = round(self._clock.time() * SECOND)
        else:
            self._now = int(self._execute("SELECT NOW()", {"now_": None}).fetchall()[0][0])
        return self._now

    def forget_now(self) -> None:
        """Have the next statement read the clock itself."""
        self._now = None

    def run(self, sql: str, **params: object) -> int:
        """Returns the number of rows changed."""
        changed: int = self._execute(sql, self._bind(sql, params)).rowcount
        return changed

    def rows(self, sql: str, **params: object) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = self._execute(sql, self._bind(sql, params)).fetchall()
        return rows

    def column(self, sql: str, **params: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, **params)]

    def value(self, sql: str, **params: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, **params)
        return rows[0][0] if rows else None

    def load(self, shape: type[RowT], sql: str, **params: object) -> list[RowT]:
        return msgspec.convert(self.rows(sql, **params), list[shape])  # type: ignore[valid-type]

    def storable(self, text: str | None) -> str | None:
        """For text that only people read: what the database's encoding lacks is escaped."""
        return text

    def begin_writing(self) -> None:  # noqa: B027
        """Take SQLite's write lock. Only a caller's transaction can be without it."""

    @abstractmethod
    def lock(self, name: str, *, shared: bool = False) -> None:
        """Hold a named lock until the transaction ends."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def _execute(self, sql: str, params: Mapping[str, object]) -> Any:
        """Returns the driver's cursor."""

    def _bind(self, sql: str, params: dict[str, object]) -> dict[str, object]:
        lists, reads_the_clock = _needs(sql)
        for name in lists:
            params[name] = _encode(params[name]).decode()
        if reads_the_clock:
            params["now_"] = self.now if self._clock else self._now
        return params


@cache
def _needs(sql: str) -> tuple[set[str], bool]:
    """The names of a statement's lists, and whether it reads the clock."""
    return set(re.findall(r"(?:IN_INTS|IN_TEXTS|ROWS)\(:(\w+)", sql)), "NOW()" in sql


class Queries:
    """The statements about one table, or behind one report."""

    def __init__(self, db: Session) -> None:
        self._db = db


def declared_columns(declared: str) -> list[tuple[int, str, str]]:
    """The place, name and type of each column in a ROWS(…) form."""
    pairs = [column.split() for column in declared.split(",")]
    return [(place, name, kind) for place, (name, kind) in enumerate(pairs)]
