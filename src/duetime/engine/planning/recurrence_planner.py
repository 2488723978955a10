"""Planning recurrences as they come due, and as the runners have room for their firings."""

from collections.abc import Callable

from duetime.durations import MILLISECOND
from duetime.engine.context import RunnerContext
from duetime.engine.planning.recurrence_batch import RecurrenceBatch, SharedPlans
from duetime.engine.planning.recurrence_lookout import RecurrenceLookout
from duetime.engine.service import AGAIN, Service
from duetime.model.schedule import Schedule
from duetime.model.spread import PLACES
from duetime.store.tables.cursors import OWN_ZONE, Cursor
from duetime.store.tables.recurrence_sets import RecurrenceSet
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.transaction import Transaction
from duetime.times import LATEST

RECURRENCES_AT_ONCE = 1_000
_ENOUGH_WAITING = 4_000
_MOST_SHARED = 10_000
_LONGEST_STEP = 100 * MILLISECOND
_WHILE_ANOTHER_PLANS = 20 * MILLISECOND
_WHILE_BEING_EDITED = 100 * MILLISECOND


class RecurrencePlanner(Service):
    poll = 500 * MILLISECOND

    def __init__(self, context: RunnerContext, on_made: Callable[[], None]) -> None:
        super().__init__()
        self.until = LATEST
        """No instant later than this is planned."""
        self.is_backlogged = False
        self._context, self._on_made = context, on_made
        self._shared: dict[tuple[str, int], SharedPlans] = {}
        """By schedule and its last change, for as long as recurrences are due."""
        self.lookout = RecurrenceLookout(context)

    def step(self) -> int | None:
        if not (names := self._context.model.with_recurrences()):
            return None
        with self._context.read() as tx:
            now, found = tx.now, self.lookout.look(tx, names)
            rows = tx.schedules.named(each.schedule for each, _ in found)
        self.is_backlogged = False
        waits = []
        for recurrences, head in found:
            if not (schedule := _switched_on(rows.get(name := recurrences.schedule))):
                continue
            wake_at = LATEST if head.wake_at is None else head.wake_at
            if wake_at <= min(now, self.until) or _needs_rewaking(recurrences, schedule):
                waits.append(self._attend(name, wake_at))
            elif wake_at < self.until:
                waits.append(wake_at - now)
        is_busy = self.is_backlogged or AGAIN in waits
        if not is_busy or sum(map(len, self._shared.values())) > _MOST_SHARED:
            self._shared.clear()
        return min(waits, default=None)

    def _attend(self, name: str, wake_at: int) -> int:
        with self.lookout.standing_in(), self._context.transaction() as tx:
            # Those who pause, deploy or rename the schedule wait for its cursor.
            if not (cursor := tx.cursors.try_to_hold(name, OWN_ZONE)):
                return _WHILE_ANOTHER_PLANS
            row, recurrence_set = tx.schedules.get(name), tx.recurrence_sets.get(name)
            if not (row and recurrence_set and (schedule := _switched_on(row))):
                return AGAIN
            self.lookout.note(recurrence_set, tx.now)
            _note_attendance(recurrence_set, wake_at, schedule.grace, tx.now)
            if is_rewaking := _needs_rewaking(recurrence_set, schedule):
                _rewake_some(tx, recurrence_set, schedule)
            tx.recurrence_sets.save(recurrence_set)
            if tx.firings.backlog(name, _ENOUGH_WAITING, with_parked=False) >= _ENOUGH_WAITING:
                self.is_backlogged = True
                return max(schedule.grace // 2, _WHILE_BEING_EDITED)
            if not (batch := self._plan(tx, row, recurrence_set)):
                return AGAIN if is_rewaking else _WHILE_BEING_EDITED
            tx.cursors.move([Cursor(name, OWN_ZONE, max(cursor.through, batch.through), None)])
        self._on_made()
        batch.log()
        return AGAIN

    def _plan(
        self, tx: Transaction, row: ScheduleRow, recurrence_set: RecurrenceSet
    ) -> RecurrenceBatch | None:
        context = self._context
        due = tx.recurrences.lock_due(
            recurrence_set.id, min(tx.now, self.until), RECURRENCES_AT_ONCE
        )
        if not due:
            return None
        batch = RecurrenceBatch(
            row,
            recurrence_set,
            tx.schedules.timeline(row, min(each.through for each in due)),
            self._shared.setdefault((row.name, row.changed_at), {}),
            now=tx.session.refresh_now(),  # Later than every edit that it has found.
            until=self.until,
            default=context.settings.retention,
        )
        enough_at = context.monotonic() + _LONGEST_STEP
        for each in due:
            batch.add(each)
            if len(batch.firings) >= 2 * RECURRENCES_AT_ONCE or context.monotonic() > enough_at:
                break
        batch.write(tx)
        return batch


def _switched_on(row: ScheduleRow | None) -> Schedule | None:
    schedule = row.in_force if row and row.enabled and row.paused_at is None else None
    return schedule if schedule and schedule.is_per_recurrence else None


def _note_attendance(recurrence_set: RecurrenceSet, wake_at: int, grace: int, now: int) -> None:
    """Waiting for room is no misfire. An outage is when one was due, and no runner looked."""
    # If it is in the future, the clock has been set back, and it proves nothing.
    attended_at = recurrence_set.attended_at if recurrence_set.attended_at <= now else 0
    if max(attended_at, wake_at) < now - grace or recurrence_set.attended_since > now:
        recurrence_set.attended_since = now
    recurrence_set.attended_at = now


def _needs_rewaking(recurrence_set: RecurrenceSet, schedule: Schedule) -> bool:
    return bool(recurrence_set.rewake_by) or recurrence_set.spread != schedule.spread


def _rewake_some(tx: Transaction, recurrence_set: RecurrenceSet, schedule: Schedule) -> None:
    """A deploy has changed the stagger, so a recurrence may be due sooner than it would wake."""
    if recurrence_set.spread != schedule.spread:
        recurrence_set.rewake_by = max(recurrence_set.rewake_by, recurrence_set.stagger)
        recurrence_set.rewake_from = 0
        recurrence_set.stagger, recurrence_set.rotation = schedule.spread
    if recurrence_set.rewake_by:
        limit = 5 * RECURRENCES_AT_ONCE
        recurrence_set.rewake_from = tx.recurrences.wake_sooner(
            recurrence_set.id, recurrence_set.rewake_by, recurrence_set.rewake_from, limit
        )
        if recurrence_set.rewake_from >= PLACES:
            recurrence_set.rewake_by = 0
