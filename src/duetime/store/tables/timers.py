"""Durable timers: firings with no schedule.

Each change is one statement that begins with its verb, since that is when sqlite3 and the
libraries built on it open the caller's transaction.
"""

from collections.abc import Sequence
from typing import NamedTuple

from duetime.model.identity import Origin, TimerKey
from duetime.store.session import Queries, Row
from duetime.store.sqlite.writer import LoneStatements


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
_UNLESS_KEY_IS_TAKEN = "ON CONFLICT (lane, key) WHERE key IS NOT NULL AND state <= 3 DO NOTHING"
_PENDING = "origin >= 4 AND state + 0 <= 1"  # The "+ 0" keeps PostgreSQL off the ready index.
_OF_TARGET = f"{_PENDING} AND target <> '' AND target = :target"
_CANCEL = "UPDATE duetime_firings SET state = 8, finished_at = NOW(), reason = :reason"


def _one(due: str) -> str:
    return f"""{_INSERT} VALUES (:queue, :nonce, :origin, {due}, {due}, {due}, NOW(), :target,
                                 :payload, :elevated, :key, :name, :metadata, :trace)
               {_UNLESS_KEY_IS_TAKEN}"""


_AFTER = Origin.TIMER_AFTER
_ADD_ONE = {Origin.TIMER_AT: _one(":time"), _AFTER: _one("NOW() + :time")}
_ADD_AND_RETURN = {how: f"{sql} RETURNING seq, instant OFTEN" for how, sql in _ADD_ONE.items()}


class StoredTimers(Queries):
    def add(self, timer: NewTimer) -> TimerRow:
        """Returns the new timer, or the unfinished one that already has its key."""
        while True:
            if added := self._insert(timer):
                return added
            # The holder of the key may finish between the two statements.
            if holder := self._holder_of_key(timer):
                return holder

    def add_many(self, timers: Sequence[NewTimer]) -> list[TimerRow]:
        due = f"n.time + CASE WHEN n.origin = {_AFTER:d} THEN NOW() ELSE 0 END"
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

    def reschedule(self, timer: TimerKey, time: int) -> bool:
        """A timer that awaits a retry keeps its instant, as every retry does."""
        return bool(
            self._db.run(
                """UPDATE duetime_firings SET ready_at = :time, origin = 4,
                       instant = CASE WHEN state = 0 THEN :time ELSE instant END,
                       due_at = CASE WHEN state = 0 THEN :time ELSE due_at END
                   WHERE seq = :seq AND slot = :nonce AND origin >= 4 AND state + 0 <= 1""",
                time=time,
                **timer._asdict(),
            )
        )

    def cancel(self, timer: TimerKey) -> bool:
        query = f"{_CANCEL} WHERE seq = :seq AND slot = :nonce AND origin >= 4 AND state + 0 <= 1"
        return bool(self._db.run(query, reason="cancelled", **timer._asdict()))

    def cancel_target(self, target: str) -> int:
        query = f"{_CANCEL} WHERE {_OF_TARGET}"
        return self._db.run(query, target=target, reason="cancelled with its target")

    def cancel_targets(self, targets: list[str], reason: str) -> int:
        query = f"{_CANCEL} WHERE {_PENDING} AND target <> '' AND target IN_TEXTS(:targets)"
        return self._db.run(query, targets=targets, reason=reason)

    def cancel_at(self, time: int, target: str | None) -> int:
        among = _pending(target)
        query = f"{_CANCEL} WHERE {among} AND origin = {Origin.TIMER_AT:d} AND instant = :time"
        return self._db.run(query, time=time, target=target, reason="cancelled with its time")

    def count_pending(self, target: str | None) -> int:
        query = f"SELECT count(*) FROM duetime_firings WHERE {_pending(target)}"
        return int(self._db.value(query, target=target))

    def _insert(self, timer: NewTimer) -> TimerRow | None:
        db = self._db
        if isinstance(db, LoneStatements):
            if (seq := db.insert(_ADD_ONE[timer.origin], timer)) is None:
                return None
            return _row(timer, seq, timer.time + (db.now if timer.origin == _AFTER else 0))
        added = db.rows(_ADD_AND_RETURN[timer.origin], **timer._asdict())
        return _row(timer, *added[0]) if added else None

    def _holder_of_key(self, timer: NewTimer) -> TimerRow | None:
        rows = self._db.load(
            TimerRow,
            """SELECT seq, slot, origin, instant, target, name, metadata FROM duetime_firings
               WHERE lane = :queue AND key = :key AND key IS NOT NULL AND state <= 3""",
            queue=timer.queue,
            key=timer.key,
        )
        return rows[0] if rows else None


def _pending(target: str | None) -> str:
    return (
        _OF_TARGET if target is not None else "state <= 1 AND lane > 'timer:' AND lane < 'timer;'"
    )


def _row(timer: NewTimer, seq: int, instant: int) -> TimerRow:
    return TimerRow(
        seq, timer.nonce, timer.origin, instant, timer.target, timer.name, timer.metadata
    )
