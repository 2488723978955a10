"""Looking recurrences up. Each statement but the census reads a bounded stretch of one index."""

from typing import NamedTuple

from duetime.model.recurrence import Mode
from duetime.model.spread import PLACES
from duetime.store.indexes import IS_SCHEDULED
from duetime.store.reports.history import SELECT_FIRINGS, FiringRow
from duetime.store.session import Queries
from duetime.store.tables.holidays import StoredHolidays
from duetime.store.tables.recurrences import SELECT_RECURRENCES, RecurrenceRow, load_recurrences
from duetime.store.tables.renames import Renames

_IS_THERE = f"mode < {Mode.REMOVED}"
_OF_THE_SET = "duetime_recurrences WHERE set_id = :set_id"


class Alike(NamedTuple):
    cadence: str
    zone: str
    holidays: str | None
    dates: int | None
    total: int


class RecurrenceQueries(Queries):
    def page(
        self, set_id: int, limit: int, owner: str | None = None, start: str = ""
    ) -> list[RecurrenceRow]:
        """By key, from `start` on."""
        return load_recurrences(
            self._db,
            f"{SELECT_RECURRENCES} {_listed(owner)} AND key >= :start ORDER BY key LIMIT :limit",
            set_id=set_id,
            owner=owner,
            start=start,
            limit=limit,
        )

    def keys_before(self, set_id: int, end: str, limit: int, owner: str | None = None) -> list[str]:
        """The nearest first, for finding where an earlier page starts."""
        query = f"""SELECT key FROM duetime_recurrences {_listed(owner)} AND key < :end
                    ORDER BY key DESC LIMIT :limit"""
        return self._db.column(query, set_id=set_id, owner=owner, end=end, limit=limit)

    def firings(self, schedule: str, wanted: list[tuple[int, int, str]]) -> list[FiringRow]:
        """By occurrence key, hash and target."""
        queues = Renames(self._db).queues_of(schedule)
        seqs = f"""SELECT (SELECT seq FROM duetime_firings o WHERE o.lane = n.lane
                           AND o.slot = n.slot AND o.hash = n.hash AND o.target = n.target
                           AND o.{IS_SCHEDULED})
                   FROM ROWS(:rows, lane TEXT, slot BIGINT, hash INTEGER, target TEXT) n"""
        among = f"= ANY(ARRAY({seqs}))" if self._db.is_postgres else f"IN ({seqs})"
        rows = [(queue, *each) for queue in queues for each in wanted]
        return self._db.load(FiringRow, f"{SELECT_FIRINGS} WHERE seq {among}", rows=rows)

    def next_wake(self, set_id: int) -> int | None:
        """Passing over removed ones, which wake only to be forgotten, though not over many."""
        wake_at: int | None = self._db.value(
            f"""SELECT min(wake_at) FROM (
                    SELECT wake_at, mode FROM duetime_recurrences INDEXED BY duetime_recurrences_due
                    WHERE set_id = :set_id AND wake_at IS NOT NULL ORDER BY wake_at LIMIT 200) head
                WHERE {_IS_THERE}""",
            set_id=set_id,
        )
        return wake_at

    def count_due(self, set_id: int, before: int, limit: int) -> int:
        return int(
            self._db.value(
                """SELECT count(*) FROM (
                       SELECT 1 FROM duetime_recurrences INDEXED BY duetime_recurrences_due
                       WHERE set_id = :set_id AND wake_at IS NOT NULL AND wake_at < :before
                       ORDER BY wake_at LIMIT :limit) due""",
                set_id=set_id,
                before=before,
                limit=limit,
            )
        )

    def unreadable(self, set_id: int, limit: int) -> list[str]:
        return self._db.column(
            """SELECT key FROM duetime_recurrences INDEXED BY duetime_recurrences_unreadable
               WHERE set_id = :set_id AND is_unreadable = 1 LIMIT :limit""",
            set_id=set_id,
            limit=limit,
        )

    def census(self, set_id: int, sample: int | None = None) -> list[Alike]:
        """How many that are not paused have each cadence, zone and calendar.

        With `sample`, it reads only so many. Hashes are even, so the rest are taken to be alike.
        """
        high = PLACES
        if sample is not None:
            query = f"SELECT hash FROM {_OF_THE_SET} ORDER BY hash LIMIT 1 OFFSET :n"
            high = self._db.value(query, set_id=set_id, n=sample) or PLACES
        rows = self._db.rows(
            f"""SELECT cadence, zone, holidays, dates, count(*) FROM {_OF_THE_SET} AND hash < :high
                AND mode + 0 = {Mode.ON} GROUP BY 1, 2, 3, 4""",
            set_id=set_id,
            high=high,
        )
        if any(dates for *_, dates, _ in rows):
            StoredHolidays(self._db).load()
        return [Alike(*row)._replace(total=round(row[-1] * PLACES / high)) for row in rows]


def _listed(owner: str | None) -> str:
    """What follows the table's name, for a set's recurrences or for one owner's among them."""
    index, wanted = "by_key", _IS_THERE
    if owner is not None:
        index, wanted = "by_owner", "owner IS NOT NULL AND owner = :owner"
    return f"INDEXED BY duetime_recurrences_{index} WHERE set_id = :set_id AND {wanted}"
