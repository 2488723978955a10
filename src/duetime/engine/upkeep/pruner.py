"""Removing old history, a small batch at a time."""

from duetime.durations import HOUR, MILLISECOND
from duetime.engine.context import RunnerContext
from duetime.engine.service import Service
from duetime.model.identity import is_timer_queue
from duetime.store.states import State
from duetime.store.tables.pruning import AgedFiring
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.transaction import Transaction
from duetime.times import LATEST

INSTANTS_ALWAYS_KEPT = 3
_WINDOW = 1_000
_BETWEEN_WINDOWS = 20 * MILLISECOND


class Pruner(Service):
    poll = HOUR

    def __init__(self, context: RunnerContext) -> None:
        super().__init__()
        self._context = context
        self._position = 0
        settings = context.settings
        self._keep: dict[int, int] = {State.COMPLETED: settings.keep_completed} | dict.fromkeys(
            (State.FAILED, State.SKIPPED, State.CANCELLED), settings.keep_finished
        )

    def step(self) -> int | None:
        """One window of a pass through the table. None once the pass reaches young rows."""
        with self._context.read() as tx:
            window, now = tx.pruning.window(self._position, _WINDOW), tx.now
        if old := [row for row in window if self._is_old(row, now)]:
            self._delete(old)
        young_from = now - min(self._keep.values())
        if len(window) < _WINDOW or all(row.created_at >= young_from for row in window):
            self._position = 0
            return None
        self._position = window[-1].seq
        return _BETWEEN_WINDOWS

    def _is_old(self, row: AgedFiring, now: int) -> bool:
        if row.state not in self._keep or row.finished_at is None:
            return False
        # A coming instant that was fired by hand must stay until the planner has passed it.
        instant = 0 if is_timer_queue(row.queue) else row.instant
        return max(row.finished_at, instant) < now - self._keep[row.state]

    def _delete(self, old: list[AgedFiring]) -> None:
        schedules = {row.queue for row in old if not is_timer_queue(row.queue)}
        with self._context.transaction() as tx:
            tx.schedules.lock(schedules)
            kept = {name: tx.pruning.last_keys(name, INSTANTS_ALWAYS_KEPT) for name in schedules}
            # The mark must not pass instants that are still to be planned.
            planned = {
                name: _planned_through(tx, row)
                for name, row in tx.schedules.named(schedules).items()
            }
            doomed = [
                row
                for row in old
                if row.occurrence_key not in kept.get(row.queue, ())
                and row.instant <= planned.get(row.queue, LATEST)
            ]
            doomed.sort(key=lambda row: row.instant)
            marks = {row.queue: row.instant for row in doomed if row.queue in schedules}
            tx.pruning.delete([row.seq for row in doomed], marks)


def _planned_through(tx: Transaction, row: ScheduleRow) -> int:
    schedule = row.in_force
    cursors = [cursor for cursor in tx.cursors.of(row.name) if schedule and cursor.serves(schedule)]
    return min((cursor.through for cursor in cursors), default=LATEST)
