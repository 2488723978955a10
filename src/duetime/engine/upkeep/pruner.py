"""Removing old history, a small batch at a time."""

from duetime.durations import HOUR, MILLISECOND, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.service import Service
from duetime.model.identity import is_timer_queue
from duetime.store.tables.pruning import AgedFiring
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.transaction import Transaction
from duetime.times import LATEST

INSTANTS_ALWAYS_KEPT = 3
_WINDOW = 10_000
_BETWEEN_WINDOWS = 10 * MILLISECOND


class Pruner(Service):
    def __init__(self, context: RunnerContext) -> None:
        super().__init__()
        self._context, settings = context, context.settings
        self._shortest_kept = min(settings.keep_completed, settings.keep_finished)
        self.poll = min(max(self._shortest_kept // 4, SECOND), HOUR)
        self._position = 0

    def step(self) -> int | None:
        """One window of a pass through the table. None once the pass reaches young rows."""
        settings, after = self._context.settings, self._position
        with self._context.read() as tx:
            window, now = tx.pruning.window(after, _WINDOW), tx.now
            through = window.last_seq or after
            old = tx.pruning.aged(
                after, through, now - settings.keep_completed, now - settings.keep_finished
            )
        if old:
            self._delete(old)
        if window.size < _WINDOW or (window.first_made_at or 0) >= now - self._shortest_kept:
            self._position = 0
            return None
        self._position = through
        return _BETWEEN_WINDOWS

    def _delete(self, old: list[AgedFiring]) -> None:
        schedules = {queue for queue in {row.queue for row in old} if not is_timer_queue(queue)}
        with self._context.transaction() as tx:
            doomed = _no_longer_needed(tx, schedules, old) if schedules else old
            marks = {row.queue: row.instant for row in doomed if row.queue in schedules}
            tx.pruning.delete([row.seq for row in doomed], marks)


def _no_longer_needed(
    tx: Transaction, schedules: set[str], old: list[AgedFiring]
) -> list[AgedFiring]:
    """Oldest first."""
    tx.schedules.lock(schedules)
    kept = {name: tx.pruning.last_keys(name, INSTANTS_ALWAYS_KEPT) for name in schedules}
    # The mark must not pass instants that are still to be planned.
    rows = tx.schedules.named(schedules)
    planned = {name: _planned_through(tx, row) for name, row in rows.items()}
    return [
        row
        for row in sorted(old, key=lambda row: row.instant)
        if row.occurrence_key not in kept.get(row.queue, ())
        and row.instant <= planned.get(row.queue, LATEST)
    ]


def _planned_through(tx: Transaction, row: ScheduleRow) -> int:
    schedule = row.in_force
    cursors = [cursor for cursor in tx.cursors.of(row.name) if schedule and cursor.serves(schedule)]
    return min((cursor.through for cursor in cursors), default=LATEST)
