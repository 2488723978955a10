"""What became of an instant."""

from datetime import datetime

from duetime.errors import UsageError
from duetime.operations.context import AppContext
from duetime.operations.explain.why import explain
from duetime.operations.queries import local_times
from duetime.operations.queries.former import Known, find_known
from duetime.operations.queries.recent import OccurrenceSummary, recent_outcomes
from duetime.operations.queries.schedules import present
from duetime.store.transaction import Transaction
from duetime.times import parse_time, to_datetime
from duetime.web.pages.reading import Data, or_404
from duetime.web.parameters import Parameters

_RECENT = 20


def why(context: AppContext, given: Parameters) -> Data:
    """Counting every target of a large fan-out takes a while, so it waits to be asked for."""
    name, target = given.required("name"), given.text("target")
    with context.store.peek() as tx:
        now = present(context, tx)
        known = or_404(lambda: find_known(context.model, tx, now, name))
        schedule, outcome = known.schedule, None
        is_local = local_times.has_local_times(schedule)
        at, local = (
            _asked_locally(tx, known, given) if tx and is_local else (given.time("at"), None)
        )
        if target is None and not given.flag("exact"):
            if schedule.is_per_recurrence:
                raise UsageError(
                    f"each recurrence of {name} has instants of its own,"
                    " so give a key as the target"
                )
            outcome = _too_large(tx, known.queue, at, local) if tx else None
    explanation = None if outcome else explain(context, known.view.name, at, target)
    zone = schedule.zone_for(None)
    if schedule.follows_targets and schedule.fans_out and (answer := explanation or outcome):
        with context.store.peek() as tx:
            if tx and is_local and local is None:
                local = local_times.local_time_of(tx, schedule, parse_time(answer.at), target)
            zone = (tx and target and local_times.zone_of(tx, schedule, target)) or zone
    return {
        "now": to_datetime(now),
        "schedule": known.view,
        "explanation": explanation,
        "outcome": outcome,
        "local": local,
        "shown_in": (schedule.rule.own_zone or zone).name,
    }


def _asked_locally(
    tx: Transaction, known: Known, given: Parameters
) -> tuple[int | None, datetime | None]:
    """A target's instant for a local time, which may be given as another zone's instant."""
    schedule, target = known.schedule, given.text("target")
    if (local := given.local_time("at")) is None:
        if (at := given.time("at")) is None:
            return None, None
        local = local_times.local_time_of(tx, schedule, at, target)
        if local is None or target is None:
            return at, local
    return local_times.instant_at(tx, known.queue, schedule, local, target), local


def _too_large(
    tx: Transaction, queue: str, at: int | None, local: datetime | None
) -> OccurrenceSummary | None:
    asked = [
        each
        for each in recent_outcomes(tx, queue, _RECENT, counted=True)
        if at is None or each.at == to_datetime(at) or (local and each.local == local)
    ]
    return asked[-1] if asked and asked[-1].at_least else None
