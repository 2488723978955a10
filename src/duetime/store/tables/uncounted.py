"""Lists of the firings that their occurrence has yet to count.

Makers of firings only add lists, so they wait for nobody. A list shrinks as its firings end, so
a look at it costs as much as is unfinished, however large the fan-out.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec

from duetime.model.identity import Origin
from duetime.model.target import TENANTS, removal_reason
from duetime.store.indexes import state_in
from duetime.store.session import Queries, Row, columns
from duetime.store.states import State
from duetime.store.tables.occurrences import Extent, Occurrences
from duetime.store.tables.renames import Renames

ALL_SEQS = range(1 << 62)

_decode = msgspec.json.Decoder(list[int]).decode
_decode_others = msgspec.json.Decoder(list[tuple[int, int, int | bool]]).decode
_IS_REMOVED = f"""state = {State.SKIPPED}
    AND coalesce(reason, '') IN ('{removal_reason(TENANTS)}', '{removal_reason("object")}')"""


class NewList(NamedTuple):
    schedule: str
    occurrence_key: int
    instant: int
    seqs: Sequence[int] = ()
    extent: int = Extent.SOME
    was: State | None = None
    wait: int = 0
    """Until it is first looked at."""


class FiringList(Row):
    seq: int
    occurrence_key: int
    instant: int
    extent: int
    was: State | None
    taken_back: int
    total: int
    changed_at: int
    firings: str | None
    """None if it was not asked for."""

    @property
    def seqs(self) -> list[int]:
        return _decode(self.firings or "[]")


class Group(NamedTuple):
    """Those of a list that are in one state."""

    state: State
    is_removed: bool
    """Whether they were skipped because their targets were removed."""
    total: int
    seqs: list[int]


_FIELDS = columns(FiringList.__struct_fields__[:-1])


class Uncounted(Queries):
    def add(self, lists: Iterable[NewList]) -> None:
        rows = [
            (
                *(name, key, instant, extent, was, len(seqs) if was else 0, wait),
                *(len(seqs), min(seqs, default=0), max(seqs, default=0), _encode(seqs)),
            )
            for name, key, instant, seqs, extent, was, wait in lists
        ]
        if rows:
            self._db.run(
                """INSERT INTO duetime_uncounted (schedule, slot, instant, extent, was, taken_back,
                       look_at, total, first_seq, last_seq, firings, changed_at)
                   SELECT schedule, slot, instant, extent, was, taken_back,
                          NOW() + wait, total, first_seq, last_seq, firings, NOW()
                   FROM ROWS(:rows, schedule TEXT, slot BIGINT, instant BIGINT, extent SMALLINT,
                             was SMALLINT, taken_back INTEGER, wait BIGINT, total INTEGER,
                             first_seq BIGINT, last_seq BIGINT, firings TEXT) n""",
                rows=rows,
            )

    def add_again(self, seqs: list[int], *states: State) -> None:
        """Call before changing firings that have ended in these states, and may be counted."""
        query = f"""SELECT seq, lane, slot, instant, state FROM duetime_firings
                    WHERE seq IN_INTS(:seqs) AND origin + 0 < {Origin.TIMER_AT}"""
        if not (queues := {queue for _, queue, *_ in self._db.rows(query, seqs=seqs)}):
            return
        renames, occurrences = Renames(self._db), Occurrences(self._db)
        renames.lock(shared=True)
        names = {name: row.queue for name, row in renames.all().items()}
        for name in sorted({names.get(queue, queue) for queue in queues}):
            occurrences.lock(name)
        ended = defaultdict(list)
        locking = f"{query} AND {state_in(*states)} ORDER BY seq FOR UPDATE"
        for seq, queue, key, instant, state in self._db.rows(locking, seqs=seqs):
            ended[names.get(queue, queue), key, instant, State(state)].append(seq)
        self.add(
            NewList(name, key, instant, counted, was=state)
            for (name, key, instant, state), each in ended.items()
            if occurrences.find(name, [key]) and (counted := self.unlisted(name, [key], each))
        )

    def unlisted(self, schedule: str, keys: Collection[int], seqs: list[int]) -> list[int]:
        lists = self._db.column(
            """SELECT firings FROM duetime_uncounted WHERE schedule = :schedule
               AND slot IN_INTS(:keys) AND first_seq <= :last AND last_seq >= :first""",
            schedule=schedule,
            keys=list(keys),
            first=min(seqs, default=0),
            last=max(seqs, default=0),
        )
        listed = {seq for text in lists for seq in _decode(text)}
        return [seq for seq in seqs if seq not in listed]

    def schedules_due(self, through: int) -> list[str]:
        query = """SELECT DISTINCT schedule FROM duetime_uncounted
                   INDEXED BY duetime_uncounted_due WHERE look_at <= :through"""
        return sorted(self._db.column(query, through=through))

    def schedules_among(self, names: Iterable[str]) -> list[str]:
        query = """SELECT name FROM ROWS(:names, name TEXT) n
                   WHERE (SELECT 1 FROM duetime_uncounted WHERE schedule = n.name LIMIT 1) = 1"""
        return self._db.column(query, names=[(name,) for name in names])

    def hasten(self, schedule: str, seqs: range, to: int) -> None:
        """Bring forward the look at every list that may hold one of these."""
        self._db.run(
            """UPDATE duetime_uncounted SET look_at = :to WHERE schedule = :schedule
               AND look_at > :to AND first_seq < :stop AND last_seq >= :start""",
            schedule=schedule,
            to=to,
            start=seqs.start,
            stop=seqs.stop,
        )

    def due(self, schedule: str, through: int, lists: int, firings: int) -> list[FiringList]:
        """Those that have waited longest, up to about that many firings."""
        return self._db.load(
            FiringList,
            f"""SELECT {_FIELDS}, firings FROM duetime_uncounted WHERE seq IN (
                    SELECT seq FROM (
                        SELECT seq, sum(total) OVER (ORDER BY look_at, seq) - total AS ahead
                        FROM (SELECT seq, total, look_at FROM duetime_uncounted
                              WHERE look_at <= :through AND schedule = :schedule
                              ORDER BY look_at, seq LIMIT :lists) due) summed
                    WHERE ahead < :firings)
                ORDER BY seq""",
            schedule=schedule,
            through=through,
            lists=lists,
            firings=firings,
        )

    def groups(self, listed: FiringList) -> list[Group]:
        """One statement, so that each firing is in exactly one. Any that is gone is not counted."""
        if not (seqs := listed.seqs):
            return []
        # Most lists are one run of rows that have all completed, which need only be counted.
        is_a_run = max(seqs) - min(seqs) == len(seqs) - 1
        gather = (
            "json_agg(json_build_array" if self._db.is_postgres else "json_group_array(json_array"
        )
        others = f"{gather}(seq, state, {_IS_REMOVED})) FILTER (WHERE state <> {State.COMPLETED})"
        [(total, text)] = self._db.rows(
            f"""SELECT count(*), CAST({others} AS TEXT) FROM duetime_firings
                WHERE {"seq BETWEEN :first AND :last" if is_a_run else "seq IN_INTS(:seqs)"}
                  AND slot + 0 = :key""",
            seqs=seqs,
            first=min(seqs),
            last=max(seqs),
            key=listed.occurrence_key,
        )
        found = defaultdict(list)
        for seq, state, is_removed in _decode_others(text or "[]"):
            found[State(state), bool(is_removed)].append(seq)
        groups = [Group(*kind, len(each), each) for kind, each in sorted(found.items())]
        if completed := total - sum(group.total for group in groups):
            rest = set(seqs).difference(*found.values())
            groups.append(Group(State.COMPLETED, False, completed, sorted(rest)))
        return groups

    def shorten(self, listed: FiringList, seqs: list[int], wait: int) -> None:
        """Keep these, and look again after that long."""
        if not seqs:
            self._db.run("DELETE FROM duetime_uncounted WHERE seq = :seq", seq=listed.seq)
            return
        shorter = """, total = :total, first_seq = :first, last_seq = :last, firings = :firings,
                     changed_at = NOW()"""
        self._db.run(
            f"""UPDATE duetime_uncounted SET look_at = NOW() + :wait, taken_back = 0
                {shorter if len(seqs) < listed.total else ""} WHERE seq = :seq""",
            seq=listed.seq,
            wait=wait,
            total=len(seqs),
            first=min(seqs),
            last=max(seqs),
            firings=_encode(seqs),
        )

    def sizes(self, schedule: str, key: int) -> tuple[int | None, int | None]:
        """Of an occurrence's shortest list and its longest."""
        query = """SELECT min(total), max(total) FROM duetime_uncounted
                   WHERE schedule = :schedule AND slot = :key"""
        shortest, longest = self._db.rows(query, schedule=schedule, key=key)[0]
        return shortest, longest


def _encode(seqs: Sequence[int]) -> str:
    return msgspec.json.encode(seqs).decode()
