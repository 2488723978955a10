"""Turning instants into firings: lock a due cursor, insert what it owes, advance it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.heartbeat import Member
from duetime.engine.log import log
from duetime.engine.planning.reconciler import owe
from duetime.engine.service import AFTER_YOU, AGAIN, Service
from duetime.model.planning import Occurrence, plan
from duetime.store.tables.cursors import Cursor, CursorFilter
from duetime.store.tables.ledger import Entry, dropped_entry
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.transaction import Transaction
from duetime.times import LATEST, format_time

CURSORS_AT_ONCE = 500
INSTANTS_AT_ONCE = 1_000
"""From one cursor. A longer catch-up goes on only as its firings start, so nothing piles up."""

_LEAD = 6 * MILLISECOND
"""Planning begins this long before an instant, so that only the commit is left when it comes."""
_LONGEST_STEP = 0.1
"""Seconds of thought in one transaction, which holds locks that heartbeats may be waiting for."""
_WHILE_ANOTHER_PLANS = 20 * MILLISECOND
_MOST_LOGGED = 20


class Planner(Service):
    poll = SECOND

    def __init__(self, member: Member, on_planned: Callable[[list[Occurrence]], None]) -> None:
        super().__init__()
        self.until = LATEST
        """No instant later than this is planned."""
        self.crowded: set[str] = set()
        """Schedules whose catch-up waits for their firings to start."""
        self._member = member
        self._on_planned = on_planned
        self._lead = 0 if member.store.clock else _LEAD

    def step(self) -> int | None:
        member = self._member
        with member.store.read() as tx:
            self.crowded = {name for name in self.crowded if _is_crowded(tx, name)}
            cursor_filter = CursorFilter(member.id, self.until, list(self.crowded))
            wait = tx.cursors.next_wake_in(cursor_filter)
        if wait is None:
            return None
        if wait > self._lead:
            return wait - self._lead
        with member.transaction() as tx:
            cursors = tx.cursors.lock_due(cursor_filter, tx.now + self._lead, CURSORS_AT_ONCE)
            if not cursors:
                return _WHILE_ANOTHER_PLANS
            with _as_at(tx, cursors[0].wake_at or 0):
                owed, dropped = self._plan(tx, [c for c in cursors if (c.wake_at or 0) <= tx.now])
        self._on_planned(owed)
        log_dropped(dropped)
        return AFTER_YOU if wait > 0 else AGAIN

    def _plan(self, tx: Transaction, cursors: list[Cursor]) -> tuple[list[Occurrence], list[Entry]]:
        rows = tx.schedules.named({cursor.schedule for cursor in cursors})
        owed: list[Occurrence] = []
        dropped: list[Entry] = []
        moved: list[Cursor] = []
        enough_at = time.monotonic() + _LONGEST_STEP
        for cursor in cursors:
            if advanced := self._advance(tx, cursor, rows[cursor.schedule], owed, dropped):
                moved.append(advanced)
            else:
                self.crowded.add(cursor.schedule)
            if len(owed) >= 2 * INSTANTS_AT_ONCE or time.monotonic() > enough_at:
                break
        owe(tx, owed)
        tx.ledger.record(dropped)
        tx.cursors.move(moved)
        return owed, dropped

    def _advance(
        self,
        tx: Transaction,
        cursor: Cursor,
        row: ScheduleRow,
        owed: list[Occurrence],
        dropped: list[Entry],
    ) -> Cursor | None:
        """Adds to `owed` and `dropped`. None if it must wait for room."""
        name, zone, schedule = cursor.schedule, cursor.zone, row.in_force
        if schedule is None or row.paused_at is not None:
            return Cursor(name, zone, cursor.through, None)
        through = max(cursor.through, min(tx.now, self.until))
        timeline = tx.schedules.timeline(row, cursor.through)
        stretches = [
            stretch
            for stretch in timeline.stretches(cursor.through, through)
            if cursor.serves(stretch.schedule)
        ]
        planned = plan(
            stretches, zone, now=tx.now, limit=INSTANTS_AT_ONCE, pruned_through=row.pruned_through
        )
        if planned.cut_at is not None and _is_crowded(tx, name):
            return None
        owed += planned.owed
        dropped += (dropped_entry(name, each, zone=zone) for each in planned.dropped)
        if planned.cut_at is not None:
            return Cursor(name, zone, planned.cut_at, tx.now)
        if not schedule.enabled or not cursor.serves(schedule):
            return Cursor(name, zone, through, None)
        return Cursor(name, zone, through, schedule.rule.after(through, schedule.zone_for(zone)))


@contextmanager
def _as_at(tx: Transaction, instant: int) -> Iterator[None]:
    """Act as if a coming instant were here, and leave the block no sooner than it is."""
    early, began = (instant - tx.now) / SECOND, time.monotonic()
    tx.session.now = max(tx.now, instant)
    yield
    if (left := began + early - time.monotonic()) > 0:
        time.sleep(left)


def _is_crowded(tx: Transaction, schedule: str) -> bool:
    waiting = tx.firings.backlog(schedule, INSTANTS_AT_ONCE, with_parked=True)
    return waiting + len(tx.expansions.of(schedule)) >= INSTANTS_AT_ONCE


def log_dropped(entries: list[Entry]) -> None:
    for entry in entries[:_MOST_LOGGED]:
        assert entry.first is not None and entry.last is not None
        span = " to ".join(dict.fromkeys(map(format_time, (entry.first, entry.last))))
        which = f" in {entry.zone}" if entry.zone else ""
        which += " for some targets" if entry.targets else ""
        log.warning(
            "%s: dropped %s%s: %s",
            *(entry.schedule, span, which, entry.detail),
            extra={"schedule": entry.schedule},
        )
    if len(entries) > _MOST_LOGGED:
        log.warning("%d more dropped ranges are in the ledger", len(entries) - _MOST_LOGGED)
