"""Finding timers and tenants by what a person types.

A whole target, key or id has an index. For a part of one, or for a timer's name, there is none, so
those searches read only a stretch of rows, and say whether that left any unread.
"""

from typing import NamedTuple

from duetime.model.target import TENANTS
from duetime.store.indexes import (
    IN_A_TIMER_QUEUE,
    IS_PENDING_TIMER,
    IS_TIMER,
    IS_UNFINISHED,
    hops,
)
from duetime.store.reports.queues import scan_for
from duetime.store.session import Queries
from duetime.store.states import State

_MOST_USE_CASES = 1_000
_BY_TARGET = f"""duetime_firings INDEXED BY duetime_timers_by_target
                 WHERE {IS_PENDING_TIMER} AND target <> ''"""
_BY_KEY = f"""duetime_firings INDEXED BY duetime_timers_by_key
              WHERE key IS NOT NULL AND {IS_UNFINISHED}"""
_HOLDS = "lower({}) LIKE lower(:pattern) ESCAPE '!'"
_TIMER_TEXTS = ("target", "key", "freed_key", "name")

DEAD_TIMERS = f"{scan_for(State.DEAD).rows} AND {IN_A_TIMER_QUEUE} ORDER BY lane DESC, seq DESC"
NEWEST_FIRINGS = "duetime_firings ORDER BY seq DESC"


class TimerMatch(NamedTuple):
    seq: int
    state: int
    ready_at: int


_MATCH = ", ".join(TimerMatch._fields)


class Search(Queries):
    def timers_of_target(self, target: str, limit: int) -> list[TimerMatch]:
        """Pending ones, in no order."""
        query = f"SELECT {_MATCH} FROM {_BY_TARGET} AND target = :target LIMIT :limit"
        return self._matches(query, target=target, limit=limit)

    def timers_with_key(self, key: str) -> list[TimerMatch]:
        """The unfinished one of each use case that has one."""
        following = f"SELECT lane FROM {_BY_KEY} AND lane > {{}} ORDER BY lane LIMIT 1"
        query = hops(following.format("''"), following.format("hops.found"))
        queues = self._db.column(query, limit=_MOST_USE_CASES)
        query = f"SELECT {_MATCH} FROM {_BY_KEY} AND lane IN_TEXTS(:queues) AND key = :key"
        return self._matches(query, queues=queues, key=key) if queues else []

    def timers_holding(self, text: str, among: str, most: int) -> tuple[list[TimerMatch], bool]:
        """Those in the first `most` rows of `among`, and whether it has more rows than that."""
        head = f"SELECT {_MATCH}, origin, {', '.join(_TIMER_TEXTS)} FROM {among} LIMIT :most"
        holds = " OR ".join(map(_HOLDS.format, _TIMER_TEXTS))
        query = f"SELECT {_MATCH} FROM ({head}) head WHERE {IS_TIMER} AND ({holds})"
        return self._matches(query, pattern=_pattern(text), most=most), self._exceeds(among, most)

    def tenants_holding(self, text: str, most: int) -> tuple[list[tuple[str, str]], bool]:
        """Ids and zones among the first `most` tenants, and whether there are more than that."""
        among = f"duetime_targets WHERE target_group = '{TENANTS}' ORDER BY hash, id"
        query = f"""SELECT id, zone FROM (SELECT id, zone FROM {among} LIMIT :most) head
                    WHERE {_HOLDS.format("id")}"""
        return self._db.rows(query, pattern=_pattern(text), most=most), self._exceeds(among, most)

    def _matches(self, query: str, **params: object) -> list[TimerMatch]:
        return [TimerMatch(*row) for row in self._db.rows(query, **params)]

    def _exceeds(self, rows: str, most: int) -> bool:
        return bool(self._db.rows(f"SELECT 1 FROM {rows} LIMIT 1 OFFSET :most", most=most))


def _pattern(text: str) -> str:
    return "%" + text.replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"
