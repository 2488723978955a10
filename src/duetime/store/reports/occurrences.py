"""Exact counts of an occurrence's firings, at a cost that its size does not raise."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import msgspec

from duetime.status import Status
from duetime.store.indexes import TROUBLED
from duetime.store.session import Queries, columns
from duetime.store.states import State
from duetime.store.tables.formats import Format, Formats
from duetime.store.tables.occurrences import OccurrenceRow
from duetime.store.tables.uncounted import ALL_SEQS, FiringList, Uncounted

_DEAD_CHECKED = 2_000
_RECORD = OccurrenceRow.__struct_fields__
_LIST = columns(FiringList.__struct_fields__[:-1], "u.")


class Counted(NamedTuple):
    record: OccurrenceRow
    counts: Counter[Status]
    """Of all the firings that it has had, pruned ones too."""


class OccurrenceQueries(Queries):
    def counts(
        self, schedule: str, keys: Collection[int], reading: int = ALL_SEQS.stop
    ) -> dict[int, Counted]:
        """For the keys that have a whole record.

        It reads about `reading` listed firings. Any others are pending, as when last looked at.
        """
        # One statement, or the counter could move firings from a list to the record in between.
        rows = self._db.rows(
            f"""SELECT {columns(_RECORD, "o.")}, {_LIST},
                       (SELECT firings FROM duetime_uncounted WHERE seq = u.seq AND ahead < :most)
                FROM duetime_occurrences o LEFT JOIN (
                    SELECT {_LIST}, sum(total) OVER (ORDER BY slot DESC, seq) - total AS ahead
                    FROM duetime_uncounted u WHERE schedule = :schedule AND slot IN_INTS(:keys)
                ) u ON u.slot = o.slot
                WHERE o.schedule = :schedule AND o.slot IN_INTS(:keys) AND o.is_whole = 1
                  AND (o.extent > 0 OR u.seq IS NOT NULL OR o.slot IN (
                       SELECT slot FROM duetime_expansions WHERE schedule = :schedule))""",
            schedule=schedule,
            keys=list(keys),
            most=reading,
        )
        found: dict[int, Counted] = {}
        for row in rows:
            record, rest = OccurrenceRow(*row[: len(_RECORD)]), row[len(_RECORD) :]
            counted = found.setdefault(record.occurrence_key, Counted(record, record.counts))
            if rest[0] is not None:
                self._add(counted.counts, msgspec.convert(rest, FiringList))
        stale = self._changed_by_an_older_release(schedule, found)
        return {
            k: each._replace(counts=+each.counts) for k, each in found.items() if k not in stale
        }

    def _changed_by_an_older_release(self, schedule: str, found: dict[int, Counted]) -> set[int]:
        """It retries and cancels dead letters without listing them again."""
        dead = {key: each.counts[Status.DEAD] for key, each in found.items() if each.record.dead}
        if not dead or Formats(self._db).current() >= Format.ORDER_AND_LIMITS:
            return set()
        query = f"""SELECT slot FROM {TROUBLED} AND f.state = {State.DEAD} AND f.lane = :schedule
                    LIMIT {_DEAD_CHECKED}"""
        left = Counter(self._db.column(query, schedule=schedule))
        return {key for key in dead if left[key] < dead[key] and left.total() < _DEAD_CHECKED}

    def _add(self, counts: Counter[Status], listed: FiringList) -> None:
        if listed.was:
            counts[listed.was.status] -= listed.taken_back
        if listed.firings is None:
            counts[Status.PENDING] += listed.total
        else:
            for group in Uncounted(self._db).groups(listed):
                counts[group.state.status] += group.total
