"""How far a schedule's fan-outs have come."""

from dataclasses import dataclass
from datetime import datetime

from duetime.model.spread import PLACES
from duetime.store.reports.recent import Recent
from duetime.store.transaction import Transaction
from duetime.times import to_datetime


@dataclass(frozen=True, slots=True)
class Progress:
    """A fan-out that has begun."""

    at: datetime
    zone: str | None
    reached: float
    """About what share of its targets have a firing so far, from 0 to 1."""
    next_due_at: datetime


def fan_out_progress(tx: Transaction, schedule: str, limit: int) -> list[Progress]:
    """Targets are spread evenly over the places or the seconds, which so say how far it is."""
    progress = []
    for row in Recent(tx.session).expansions(schedule, limit):
        scatter = tx.schedules.definition(row.revision).scatter
        done = row.second / scatter.seconds if scatter else row.place / PLACES
        instant, due_at = to_datetime(row.instant), to_datetime(row.due_at)
        progress.append(Progress(instant, row.zone or None, done, due_at))
    return progress
