"""Pages of firings. Each statement walks a bounded stretch of one index, whatever the history."""

from typing import NamedTuple

from duetime.model.identity import TIMER_QUEUE
from duetime.store.indexes import (
    BUSY,
    IN_A_TIMER_QUEUE,
    IS_SCHEDULED,
    PARKED,
    READY,
    RELEASED_SINCE,
    RUNNING,
    TROUBLED,
    hops,
)
from duetime.store.session import Queries, Row
from duetime.store.states import State

_FURTHEST = (1 << 63) - 1


class IndexScan(NamedTuple):
    """The firings that one partial index holds, in the order in which it holds each queue's."""

    rows: str
    key: tuple[str, ...]
    newest_first: bool = False

    def of_queue(self, *, continued: bool = False) -> str:
        """What follows FROM, for `:queue`. If `continued`, from the key `:k0`, `:k1`…"""
        onward, until, order = ("<=", ">=", " DESC") if self.newest_first else (">=", "<=", "")
        columns = ("lane", *self.key)
        # PostgreSQL must neither walk the primary key, as for `lane = :queue`, nor expect so
        # few rows that it sorts them all, as it does for a strict bound or two plain ones.
        values = [f":k{n}" for n in range(len(self.key))]
        if not continued:
            values = [str(_FURTHEST if self.newest_first else -_FURTHEST)]
        start = f"({', '.join(columns[: len(values) + 1])}) {onward} (:queue, {', '.join(values)})"
        ordering = ", ".join(column + order for column in columns)
        return f"{self.rows} AND lane {until} :queue AND {start} ORDER BY {ordering}"

    def backwards(self) -> "IndexScan":
        return self._replace(newest_first=not self.newest_first)


_ONCE = f"duetime_firings INDEXED BY duetime_firings_once WHERE {IS_SCHEDULED}"
SCHEDULED = IndexScan(_ONCE, ("slot", "hash", "target"), newest_first=True)
BEGUN_OF_QUEUE = f"""{BUSY} AND (b.lane, b.hash) >= (:queue, -1) AND b.lane <= :queue
                     ORDER BY b.lane, b.hash, b.state, b.instant"""
"""Follows FROM. In hash order, its first rows are a fair sample."""
PENDING_TIMERS = f"{READY} AND {IN_A_TIMER_QUEUE} ORDER BY lane, ready_at"


def scan_for(state: State) -> IndexScan:
    """NEW stands for RETRYABLE too. Completed firings have no index of their own."""
    if state <= State.RETRYABLE:
        return IndexScan(READY, ("ready_at", "seq"))
    if state is State.RUNNING:
        return IndexScan(RUNNING, ("hash", "seq"))
    if state is State.PARKED:
        return IndexScan(PARKED, ("seq",))
    assert state is not State.COMPLETED
    return IndexScan(f"{TROUBLED} AND state = {state}", ("seq",), newest_first=True)


class RunningRow(Row):
    seq: int
    runner: int | None


class QueuePages(Queries):
    def on(
        self, scan: IndexScan, limit: int, after: str = "", *, timers: bool = False
    ) -> list[str]:
        """The queues that have a firing there, by name. It hops from each to the next."""
        rows = scan.rows
        if timers:
            after = max(after, TIMER_QUEUE)
            rows += " AND lane < 'timer;'"
        following = f"SELECT lane FROM {rows} AND lane > {{}} ORDER BY lane LIMIT 1"
        query = hops(following.format(":after"), following.format("hops.found"))
        return self._db.column(query, after=after, limit=limit)

    def before(self, scan: IndexScan, limit: int, queue: str, *, timers: bool = False) -> list[str]:
        """As `on`, but backwards from that queue."""
        rows = f"{scan.rows} AND lane > '{TIMER_QUEUE}'" if timers else scan.rows
        preceding = f"SELECT lane FROM {rows} AND lane < {{}} ORDER BY lane DESC LIMIT 1"
        query = hops(preceding.format(":queue"), preceding.format("hops.found"))
        return self._db.column(query, queue=queue, limit=limit)

    def page(self, scan: IndexScan, queue: str, limit: int, after: int | None = None) -> list[int]:
        """`after` is the last row of the page before. Nothing follows one that has been pruned."""
        key: dict[str, object] = {}
        if after is not None:
            query = f"SELECT {', '.join(scan.key)} FROM duetime_firings WHERE seq = :seq"
            if not (found := self._db.rows(query, seq=after)):
                return []
            key = {f"k{n}": value for n, value in enumerate(found[0])}
        query = f"SELECT seq FROM {scan.of_queue(continued=bool(key))} LIMIT :limit"
        seqs = self._db.column(query, queue=queue, limit=limit + 1, **key)
        return [seq for seq in seqs if seq != after][:limit]

    def count(self, state: State, queue: str, most: int) -> int:
        return self._count(scan_for(state).of_queue(), most, queue=queue)

    def count_dead(self, most: int) -> int:
        return self._count(f"{scan_for(State.DEAD).rows} ORDER BY lane, seq", most)

    def count_timers(self, most: int) -> int:
        return self._count(PENDING_TIMERS, most)

    def count_released_since(self, queue: str, time: int, most: int) -> int:
        """Of a paused follower: those that its upstream has released for later instants."""
        held = f"{READY} AND lane = :queue AND {RELEASED_SINCE}"
        return self._count(held, most, queue=queue, time=time)

    def running(self, limit: int) -> list[RunningRow]:
        """This passes over the firings that await a retry or are queued, but over no history."""
        query = f"SELECT seq, runner FROM {RUNNING} ORDER BY lane LIMIT :limit"
        return self._db.load(RunningRow, query, limit=limit)

    def _count(self, rows: str, most: int, **params: object) -> int:
        query = f"SELECT count(*) FROM (SELECT 1 FROM {rows} LIMIT :most) counted"
        return int(self._db.value(query, most=most, **params))
