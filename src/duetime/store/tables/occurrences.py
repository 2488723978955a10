"""The record of each occurrence: how many of its firings have ended in each way.

No completion writes here. Whoever makes firings lists them in `uncounted.py`, and the counter
(`engine/planning/counter.py`) moves them from that list into these counts once they have ended.
"""

from collections import Counter
from collections.abc import Iterable
from enum import IntEnum

from msgspec.structs import astuple

from duetime.model.identity import Origin
from duetime.status import Status
from duetime.store.indexes import IS_SCHEDULED
from duetime.store.session import Queries, Row, columns
from duetime.store.states import State

ENDINGS = (State.COMPLETED, State.FAILED, State.DEAD, State.SKIPPED, State.CANCELLED)

KEPT = 10_000
"""Of each schedule's records, beyond those whose firings are still there."""


class Extent(IntEnum):
    """For whom an occurrence has firings. The numbers are stored, and only ever rise."""

    SOME = 0
    """A few targets, as when one is fired by hand."""
    REQUESTED = 1
    """Every target in one zone at least, by hand or by a backfill."""
    PLANNED = 2
    """Every target, unless the ledger says that some were dropped."""

    @classmethod
    def of_all(cls, origin: int) -> "Extent":
        return cls.REQUESTED if origin >= Origin.BACKFILLED else cls.PLANNED


class OccurrenceRow(Row):
    schedule: str
    occurrence_key: int
    instant: int
    began_at: int
    is_whole: int
    extent: int = Extent.SOME
    completed: int = 0
    failed: int = 0
    dead: int = 0
    skipped: int = 0
    cancelled: int = 0
    removed: int = 0
    ended_at: int | None = None
    settled_at: int | None = None

    @property
    def counts(self) -> Counter[Status]:
        return +Counter({state.status: getattr(self, state.status) for state in ENDINGS})

    def add(self, state: State, count: int) -> None:
        setattr(self, state.status, getattr(self, state.status) + count)


_COLUMNS = columns(OccurrenceRow.__struct_fields__)
_SELECT = f"SELECT {_COLUMNS} FROM duetime_occurrences"
_TYPED = ", ".join(f"{name} BIGINT" for name in _COLUMNS.split(", ")[1:])


class Occurrences(Queries):
    def lock(self, schedule: str) -> None:
        """Take turns with all who count its firings, or change one that may have been counted."""
        self._db.lock(f"occurrences of {schedule}")

    def find(self, schedule: str, keys: Iterable[int]) -> dict[int, OccurrenceRow]:
        query = f"{_SELECT} WHERE schedule = :schedule AND slot IN_INTS(:keys)"
        rows = self._db.load(OccurrenceRow, query, schedule=schedule, keys=list(keys))
        return {row.occurrence_key: row for row in rows}

    def newest_keys(self, schedule: str, limit: int) -> list[int]:
        query = """SELECT slot FROM duetime_occurrences WHERE schedule = :schedule
                   ORDER BY slot DESC LIMIT :limit"""
        return self._db.column(query, schedule=schedule, limit=limit)

    def held_by_dead_letters(self, schedule: str, since: int, limit: int) -> list[OccurrenceRow]:
        """Newest first, among those that had not ended before `since`."""
        return self._db.load(
            OccurrenceRow,
            f"""{_SELECT} INDEXED BY duetime_occurrences_with_dead
                WHERE schedule = :schedule AND dead > 0 AND settled_at IS NULL
                  AND coalesce(ended_at, :since) >= :since ORDER BY slot DESC LIMIT :limit""",
            schedule=schedule,
            since=since,
            limit=limit,
        )

    def dead_letters(self) -> dict[str, int]:
        query = """SELECT schedule, CAST(sum(dead) AS BIGINT) FROM duetime_occurrences
                   INDEXED BY duetime_occurrences_with_dead WHERE dead > 0 AND is_whole = 1
                   GROUP BY schedule"""
        return dict(self._db.rows(query))

    def begin(self, schedule: str, key: int, instant: int, began_at: int) -> OccurrenceRow:
        """It is not whole if it has firings from before any that are listed."""
        is_older = self._db.value(
            f"""SELECT 1 FROM duetime_firings INDEXED BY duetime_firings_once
                WHERE lane = :schedule AND slot = :key AND {IS_SCHEDULED} AND seq + 0 < coalesce(
                    (SELECT min(first_seq) FROM duetime_uncounted
                     WHERE schedule = :schedule AND slot = :key AND total > 0), {(1 << 63) - 1})
                LIMIT 1""",
            schedule=schedule,
            key=key,
        )
        return OccurrenceRow(schedule, key, instant, began_at, is_whole=int(not is_older))

    def save(self, rows: Iterable[OccurrenceRow]) -> None:
        changes = ", ".join(f"{name} = excluded.{name}" for name in _COLUMNS.split(", ")[4:])
        self._db.run(
            f"""INSERT INTO duetime_occurrences ({_COLUMNS})
                SELECT {_COLUMNS} FROM ROWS(:rows, schedule TEXT, {_TYPED}) n WHERE true
                ON CONFLICT (schedule, slot) DO UPDATE SET {changes}""",
            rows=list(map(astuple, rows)),
        )

    def reopen_the_future(self, schedule: str) -> None:
        """Some of their firings are removed, to be planned again in their time."""
        self._db.run(
            f"""UPDATE duetime_occurrences
                SET is_whole = 0, extent = {Extent.SOME}, ended_at = NULL, settled_at = NULL
                WHERE schedule = :schedule AND instant > NOW()""",
            schedule=schedule,
        )

    def forget_old(self) -> None:
        """One with dead letters stays, since a follower may be waiting for them."""
        crowded = f"""SELECT schedule FROM duetime_occurrences
                      GROUP BY schedule HAVING count(*) > {KEPT}"""
        for schedule in self._db.column(crowded):
            self._db.run(
                f"""DELETE FROM duetime_occurrences
                    WHERE schedule = :schedule AND dead <= 0
                      AND instant <= (SELECT pruned_through FROM duetime_schedules
                                      WHERE name = :schedule)
                      AND slot NOT IN (SELECT slot FROM duetime_uncounted
                                       WHERE schedule = :schedule)
                      AND slot <= (SELECT slot FROM duetime_occurrences WHERE schedule = :schedule
                                   ORDER BY slot DESC LIMIT 1 OFFSET {KEPT})""",
                schedule=schedule,
            )
