"""Moving recurrences on to newer dates of their holidays."""

from duetime.durations import MILLISECOND, MINUTE
from duetime.engine.context import RunnerContext
from duetime.engine.planning import holiday_editions, recurrence_edits
from duetime.engine.service import Service

_RECURRENCES_AT_ONCE = 500
_BETWEEN_STEPS = 50 * MILLISECOND


class HolidayUpdater(Service):
    poll = MINUTE

    def __init__(self, context: RunnerContext) -> None:
        super().__init__()
        self._context = context

    def step(self) -> int | None:
        if not self._context.model.with_recurrences():
            return None
        with self._context.read() as tx:
            editions, in_force = tx.holidays.editions(), tx.holidays.in_force()
            newer = {e.id: in_force[e.code].id for e in editions if e.id != in_force[e.code].id}
            has_stragglers = tx.recurrences.any_go_by(list(newer))
        # Working the dates out is slow, so that is done first, outside any transaction.
        if codes := holiday_editions.outdated(in_force, in_force):
            with self._context.transaction() as tx:
                holiday_editions.bring_up_to_date(tx, codes)
            return _BETWEEN_STEPS
        if not has_stragglers:
            return None
        with self._context.transaction() as tx:
            rows = tx.recurrences.lock_going_by(list(newer), _RECURRENCES_AT_ONCE)
            recurrence_edits.change_dates(tx, rows, newer)
        return _BETWEEN_STEPS if rows else None
