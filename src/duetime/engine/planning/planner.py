"""Turning instants into firings: lock a due cursor, insert what it owes, advance it."""

from collections.abc import Callable

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.log import log
from duetime.engine.planning.drops import record_with_followers
from duetime.engine.planning.reconciler import insert_occurrences
from duetime.engine.service import AGAIN, Service
from duetime.model.planning import Occurrence, plan
from duetime.store.tables.cursors import Cursor, CursorFilter
from duetime.store.tables.ledger import Entry, dropped_entry
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.transaction import Transaction
from duetime.times import LATEST, format_time

CURSORS_AT_ONCE = 500
INSTANTS_AT_ONCE = 1_000
"""From one cursor. A longer catch-up goes on only as its firings start, so nothing piles up."""

_LONGEST_STEP = 100 * MILLISECOND
"""The transaction holds locks that heartbeats may be waiting for, so it is kept short."""
_WHILE_ANOTHER_PLANS = 20 * MILLISECOND
_MOST_LOGGED = 20


class Planner(Service):
    poll = SECOND

    def __init__(
        self, context: RunnerContext, on_planned: Callable[[list[Occurrence]], None]
    ) -> None:
        super().__init__()
        self.until = LATEST
        """No instant later than this is planned."""
        self.backlogged: set[str] = set()
        """Schedules whose catch-up waits for their firings to start."""
        self._context = context
        self._on_planned = on_planned

    def step(self) -> int | None:
        context = self._context
        with context.read() as tx:
            self.backlogged = {name for name in self.backlogged if _is_backlogged(tx, name)}
            cursor_filter = CursorFilter(context.id, self.until, list(self.backlogged))
            wait = tx.cursors.next_wake_in(cursor_filter)
        if wait is None or wait > 0:
            return wait
        with context.transaction() as tx:
            if not (cursors := tx.cursors.lock_due(cursor_filter, CURSORS_AT_ONCE)):
                return _WHILE_ANOTHER_PLANS
            owed, dropped = self._plan(tx, cursors)
        self._on_planned(owed)
        log_dropped(dropped)
        return AGAIN

    def _plan(self, tx: Transaction, cursors: list[Cursor]) -> tuple[list[Occurrence], list[Entry]]:
        rows = tx.schedules.named({cursor.schedule for cursor in cursors})
        owed: list[Occurrence] = []
        dropped: list[Entry] = []
        moved: list[Cursor] = []
        enough_at = self._context.monotonic() + _LONGEST_STEP
        for cursor in cursors:
            if advanced := self._advance(tx, cursor, rows[cursor.schedule], owed, dropped):
                moved.append(advanced)
            else:
                self.backlogged.add(cursor.schedule)
            if len(owed) >= 2 * INSTANTS_AT_ONCE or self._context.monotonic() > enough_at:
                break
        insert_occurrences(tx, owed)
        record_with_followers(tx, dropped)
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
        if planned.cut_at is not None and _is_backlogged(tx, name):
            return None
        owed += planned.owed
        dropped += (dropped_entry(name, each, zone=zone) for each in planned.dropped)
        if planned.cut_at is not None:
            return Cursor(name, zone, planned.cut_at, tx.now)
        if not schedule.enabled or not cursor.serves(schedule):
            return Cursor(name, zone, through, None)
        rule = (timeline.terms[-1].schedule or schedule).rule  # It knows its earlier holidays.
        return Cursor(name, zone, through, rule.after(through, schedule.zone_for(zone)))


def _is_backlogged(tx: Transaction, schedule: str) -> bool:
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
