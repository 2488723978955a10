"""Durable timers: firings with no schedule.

Each change is one statement that begins with its verb, since that is when sqlite3 and the
libraries built on it open the caller's transaction.
"""

from collections.abc import Sequence
from typing import NamedTuple

from duetime.model.identity import Origin, TimerKey, parse_firing_id
from duetime.store.indexes import (
    IN_A_TIMER_QUEUE,
    IS_PENDING_TIMER,
    IS_READY,
    IS_TIMER,
    IS_UNFINISHED,
    state_in,
    unlocked_seqs,
)
from duetime.store.session import Queries, Row
from duetime.store.states import State


class NewTimer(NamedTuple):
    queue: str
    nonce: int
    origin: Origin
    time: int
    """When it is due or, for TIMER_AFTER, how long from now by the database's clock."""
    target: str
    payload: str | None
    elevated: int
    key: str | None
    name: str | None
    metadata: str | None
    trace: str | None


def order_of_keys(timer: NewTimer) -> tuple[str, ...]:
    """Batches insert in this order, so that two with the same keys cannot deadlock."""
    return () if timer.key is None else (timer.queue, timer.key)


class TimerRow(Row):
    seq: int
    nonce: int
    origin: int
    instant: int
    target: str
    name: str | None
    metadata: str | None


_INSERT = """INSERT INTO duetime_firings (lane, slot, origin, instant, due_at, ready_at, created_at,
                                          target, payload, elevated, key, name, metadata, trace)"""
_SELECT = "SELECT seq, slot, origin, instant, target, name, metadata FROM duetime_firings"
_HOLDS_ITS_KEY = f"key IS NOT NULL AND {IS_UNFINISHED}"
_UNLESS_KEY_IS_TAKEN = f"ON CONFLICT (lane, key) WHERE {_HOLDS_ITS_KEY} DO NOTHING"
_OF_TARGET = f"{IS_PENDING_TIMER} AND target <> '' AND target = :target"
_BY_ID = f"{IS_TIMER} AND seq = :seq AND slot = :nonce"
_PENDING_BY_ID = f"{IS_PENDING_TIMER} AND seq = :seq AND slot = :nonce"


class StoredTimers(Queries):
    def add(self, timer: NewTimer, formers: Sequence[str] = ()) -> TimerRow:
        """Returns the new timer, or the unfinished one that already has its key.

        `formers` are the queues of its use case's former names.
        """
        if formers and (holder := self.holder_among(timer, formers)):
            return holder
        due = "NOW() + :time" if timer.origin == Origin.TIMER_AFTER else ":time"
        query = f"""{_INSERT} VALUES (:queue, :nonce, :origin, {due}, {due}, {due}, NOW(), :target,
                                      :payload, :elevated, :key, :name, :metadata, :trace)
                    {_UNLESS_KEY_IS_TAKEN} RETURNING seq, instant"""
        while True:
            if added := self._db.rows(query, **timer._asdict()):
                return _row(timer, *added[0])
            # The holder of the key may finish between the two statements.
            if holder := self._holder_of_key(timer):
                return holder

    def add_following(
        self, timer: NewTimer, earlier: TimerKey, formers: Sequence[str] = ()
    ) -> TimerRow:
        """Free the key of `earlier`, and add its successor. If it has one, return that instead.

        Unlike the other changes this is several statements, which the caller keeps together.
        """
        # The row's lock makes two attempts that are both running take turns.
        freed = self._db.rows(
            f"""UPDATE duetime_firings SET freed_key = coalesce(key, freed_key), key = NULL
                WHERE {_BY_ID} RETURNING lane, freed_key, target, successor, cancelled_by""",
            **earlier._asdict(),
        )
        if not freed:
            return self.add(timer, formers)
        [(queue, key, target, successor, cancelled_by)] = freed
        if isinstance(found := parse_firing_id(successor or ""), TimerKey):
            rows = self._db.load(TimerRow, f"{_SELECT} WHERE {_BY_ID}", **found._asdict())
            # It may have been pruned. Its id is still the answer, and it must not run again.
            return rows[0] if rows else _row(timer._replace(nonce=found.nonce), found.seq, 0)
        if queue in (timer.queue, *formers):
            timer = timer._replace(key=timer.key or key, target=timer.target or target)
        row = self.add(timer, formers)
        if cancelled_by and row.nonce == timer.nonce:
            self.cancel(TimerKey(row.seq, row.nonce))
        self._db.run(
            f"UPDATE duetime_firings SET successor = :successor WHERE {_BY_ID}",
            successor=str(TimerKey(row.seq, row.nonce)),
            **earlier._asdict(),
        )
        return row

    def add_many(self, timers: Sequence[NewTimer]) -> list[TimerRow]:
        due = f"n.time + CASE WHEN n.origin = {Origin.TIMER_AFTER} THEN NOW() ELSE 0 END"
        added = self._db.rows(
            f"""{_INSERT} SELECT lane, nonce, origin, {due}, {due}, {due}, NOW(), target, payload,
                                 elevated, key, name, metadata, trace
                FROM ROWS(:rows, lane TEXT, nonce BIGINT, origin SMALLINT, time BIGINT, target TEXT,
                          payload TEXT, elevated SMALLINT, key TEXT, name TEXT, metadata TEXT,
                          trace TEXT) n
                WHERE true {_UNLESS_KEY_IS_TAKEN} RETURNING slot, seq, instant""",
            rows=list(timers),
        )
        by_nonce = {nonce: (seq, instant) for nonce, seq, instant in added}
        return [
            _row(timer, *by_nonce[timer.nonce])
            if timer.nonce in by_nonce
            else self._holder_of_key(timer) or self.add(timer)
            for timer in timers
        ]

    def holder_among(self, timer: NewTimer, queues: Sequence[str]) -> TimerRow | None:
        """The unfinished timer that has this one's key in one of these queues."""
        if timer.key is None or not queues:
            return None
        self._db.begin_writing()  # A transaction that has only read cannot wait for the lock.
        holders = (self._holder_of_key(timer._replace(queue=queue)) for queue in queues)
        return next(filter(None, holders), None)

    def skip_duplicates(self, seqs: list[int], queues: list[str]) -> list[int]:
        """Where one of these shares its key with a timer in those queues, skip the one set later.

        If that one has started, the other is skipped. A retry by hand is no duplicate. Returns
        those that it skipped.
        """
        new = State.NEW
        duplicates = self._db.column(
            f"""SELECT (SELECT CASE WHEN a.state = {new} AND (a.seq > b.seq OR b.state <> {new})
                                    THEN a.seq ELSE b.seq END
                        FROM duetime_firings b WHERE b.lane = q.lane AND b.key = a.key
                         AND b.key IS NOT NULL AND b.{IS_UNFINISHED}
                         AND b.revived_at_attempt IS NULL)
                FROM duetime_firings a, ROWS(:queues, lane TEXT) q
                WHERE a.seq IN_INTS(:seqs) AND a.lane <> q.lane
                  AND a.revived_at_attempt IS NULL""",
            seqs=seqs,
            queues=[(queue,) for queue in queues],
        )
        if not (found := list(filter(None, duplicates))):
            return []
        return self._db.column(
            f"""UPDATE duetime_firings SET state = {State.SKIPPED}, finished_at = NOW(),
                    reason = 'its key was already set under another name of the use case'
                WHERE {unlocked_seqs(self._db)} AND {state_in(new)} RETURNING seq""",
            seqs=found,
        )

    def reschedule(self, timer: TimerKey, time: int) -> bool:
        """A timer that awaits a retry keeps its instant, as every retry does."""
        update = f"""UPDATE duetime_firings SET ready_at = :time, origin = {Origin.TIMER_AT},
                         instant = CASE WHEN state = {State.NEW} THEN :time ELSE instant END,
                         due_at = CASE WHEN state = {State.NEW} THEN :time ELSE due_at END
                     WHERE {_PENDING_BY_ID} RETURNING 1"""
        return bool(self._db.rows(update, time=time, **timer._asdict()))

    def state(self, timer: TimerKey) -> State | None:
        state = self._db.value(
            f"SELECT state FROM duetime_firings WHERE {_BY_ID}", **timer._asdict()
        )
        return None if state is None else State(state)

    def cancel(self, timer: TimerKey) -> bool:
        return bool(self._cancel(_PENDING_BY_ID, "cancelled", **timer._asdict()))

    def cancel_target(self, target: str) -> int:
        return self._cancel(_OF_TARGET, "cancelled with its target", target=target)

    def cancel_targets(self, targets: list[str], reason: str) -> int:
        among = f"{IS_PENDING_TIMER} AND target <> '' AND target IN_TEXTS(:targets)"
        return self._cancel(among, reason, targets=targets)

    def cancel_at(self, time: int, target: str | None) -> int:
        among = f"{_pending(target)} AND origin = {Origin.TIMER_AT} AND instant = :time"
        return self._cancel(among, "cancelled with its time", time=time, target=target)

    def count_pending(self, target: str | None) -> int:
        query = f"SELECT count(*) FROM duetime_firings WHERE {_pending(target)}"
        return int(self._db.value(query, target=target))

    def _cancel(self, where: str, reason: str, **params: object) -> int:
        # The rows are counted, since a caller's connection in pipeline mode gives no row count.
        update = f"""UPDATE duetime_firings
                     SET state = {State.CANCELLED}, finished_at = NOW(), reason = :reason
                     WHERE {where} RETURNING 1"""
        return len(self._db.rows(update, reason=reason, **params))

    def _holder_of_key(self, timer: NewTimer) -> TimerRow | None:
        rows = self._db.load(
            TimerRow,
            f"{_SELECT} WHERE lane = :queue AND key = :key AND {_HOLDS_ITS_KEY}",
            queue=timer.queue,
            key=timer.key,
        )
        return rows[0] if rows else None


def _pending(target: str | None) -> str:
    return _OF_TARGET if target is not None else f"{IS_READY} AND {IN_A_TIMER_QUEUE}"


def _row(timer: NewTimer, seq: int, instant: int) -> TimerRow:
    return TimerRow(
        seq, timer.nonce, timer.origin, instant, timer.target, timer.name, timer.metadata
    )
