"""Hourly counts of the firings that were skipped or discarded, where their rows cannot be counted.

Those that missed their deadline can be too many to count, so they are added as they are skipped.
The others are added only as they are pruned.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from duetime.durations import DAY, HOUR
from duetime.store.session import Queries

REMEMBERED_FOR = DAY


class Kind(StrEnum):
    """The values are stored."""

    OVERLOAD = "overload"
    OVERLAP = "overlap"
    SKIPPED = "skipped"
    FAILED = "failed"


class Setback(NamedTuple):
    at: int
    """As read back, the start of its hour."""
    kind: Kind
    queue: str
    total: int


class Setbacks(Queries):
    def add_overload(self, queue: str, skipped: int) -> None:
        """Call it in the transaction that skips a queue's firings as MINUTE_ENDED."""
        self.add([Setback(self._db.now, Kind.OVERLOAD, queue, skipped)])

    def add(self, setbacks: Iterable[Setback]) -> None:
        rows = [
            (_name(at, kind, queue), total)
            for at, kind, queue, total in setbacks
            if total and at >= self._db.now - REMEMBERED_FOR
        ]
        if rows:
            self._db.run(
                """INSERT INTO duetime_facts
                   SELECT name, CAST(sum(total) AS TEXT)
                   FROM ROWS(:rows, name TEXT, total BIGINT) n GROUP BY name ORDER BY name
                   ON CONFLICT (name) DO UPDATE SET value = CAST(
                       CAST(duetime_facts.value AS BIGINT) + CAST(excluded.value AS BIGINT)
                       AS TEXT)""",
                rows=rows,
            )

    def remembered(self) -> list[Setback]:
        """Oldest first."""
        rows = self._db.rows(
            """SELECT name, value FROM duetime_facts WHERE name >= :oldest AND name < 'setback;'
               ORDER BY name""",
            oldest=_hour(self._db.now - REMEMBERED_FOR),
        )
        parts = ((*name.split(":", 3), total) for name, total in rows)
        return [Setback(int(hour) * HOUR, Kind(kind), q, int(n)) for _, hour, kind, q, n in parts]

    def rename(self, old: str, new: str) -> None:
        for at, kind, queue, _ in self.remembered():
            if queue == old:
                update = "UPDATE duetime_facts SET name = :new WHERE name = :old"
                self._db.run(update, old=_name(at, kind, old), new=_name(at, kind, new))

    def forget_old(self) -> None:
        self._db.run(
            "DELETE FROM duetime_facts WHERE name > 'setback:' AND name < :oldest",
            oldest=_hour(self._db.now - REMEMBERED_FOR),
        )


def _name(at: int, kind: Kind, queue: str) -> str:
    return f"{_hour(at)}:{kind}:{queue}"


def _hour(time: int) -> str:
    """The start of a fact's name, which sorts by time."""
    return f"setback:{time // HOUR:08}"
