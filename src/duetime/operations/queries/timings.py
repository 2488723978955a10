"""How late a schedule's latest firings started, and how long they took."""

from dataclasses import dataclass
from datetime import datetime

from duetime.durations import SECOND
from duetime.model.identity import Origin
from duetime.status import Status
from duetime.store.reports.recent import Recent
from duetime.store.states import State
from duetime.store.transaction import Transaction
from duetime.times import to_datetime

_TIMED_FIRINGS = 60
_TIMED_FAN_OUTS = 12


@dataclass(frozen=True, slots=True)
class Timing:
    firing: str
    at: datetime
    status: Status
    duration: float | None
    """Seconds, of its latest attempt."""
    lateness: float | None
    """Seconds from due to start. None if it was retried, or was run by hand."""


def recent_timings(tx: Transaction, schedule: str) -> list[Timing]:
    """Of the latest firings that started, oldest first. For fan-outs, a sample of each."""
    recent = Recent(tx.session)
    rows = recent.newest(schedule, _TIMED_FIRINGS)
    if any(row.target for row in rows):
        keys = recent.keys(schedule, _TIMED_FAN_OUTS)
        rows = recent.samples(schedule, keys, _TIMED_FIRINGS // max(1, len(keys)))
    # Failures are kept for longer, so what pruning has left of an instant is no fair sample.
    stored = tx.schedules.get(schedule)
    timings = []
    for row in sorted(rows, key=lambda row: row.due_at):
        if row.started_at is None or (stored and stored.is_pruned(row.instant)):
            continue
        ran = row.state in (State.COMPLETED, State.FAILED, State.DEAD) and row.finished_at
        is_first_try = row.attempts <= 1 and not row.crashes and row.origin < Origin.BACKFILLED
        timings.append(
            Timing(
                row.id(schedule),
                to_datetime(row.instant),
                row.state.status,
                max(0, ran - row.started_at) / SECOND if ran else None,
                max(0, row.started_at - row.due_at) / SECOND if is_first_try else None,
            )
        )
    return timings
