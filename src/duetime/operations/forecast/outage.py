"""What a runner that comes back would replay, and what it would drop."""

from bisect import bisect_left
from typing import NamedTuple

from duetime.model.lateness import too_late
from duetime.model.planning import instants
from duetime.model.spread import PLACES
from duetime.operations.forecast.series import Series
from duetime.operations.forecast.walker import Walker


class Outage(NamedTuple):
    """No runner is up after `began`, until `ended`."""

    began: int
    ended: int


class Aftermath(NamedTuple):
    """In instants. A fraction is the part of a fan-out."""

    missed: int
    """All that fell in the outage."""
    replayed: float
    lost: float
    first_replayed: int | None


def aftermath(walker: Walker, series: Series, outage: Outage, start: int) -> Aftermath:
    schedule, zone, rule = series.schedule, series.zone, series.schedule.rule
    after, through, now = outage.began, outage.ended - 1, outage.ended
    missed = walker.count(rule, zone, after, through)
    # Whatever the policy, the instants that are owed are the newest.
    owed = walker.plan(schedule, zone, after, now, now=now, limit=1).owed
    owed_from = owed[0].instant if owed else now
    owed_from += bisect_left(
        range(owed_from, now),
        True,
        key=lambda t: not too_late(schedule, t, t + schedule.stagger, now),
    )
    first = rule.after(owed_from - 1, zone)
    replayed: float = walker.count(rule, zone, owed_from - 1, through)
    lost = missed - replayed
    if schedule.group and schedule.on_misfire == "skip":
        for instant in instants(rule, zone, max(start - 1, after - schedule.stagger), after):
            lost += _part_covered(series, instant, outage)
        for instant in instants(rule, zone, owed_from - 1, now - schedule.grace - 1):
            part = _part_covered(series, instant, outage)
            replayed, lost = replayed - part, lost + part
    return Aftermath(missed, replayed, lost, first if replayed else None)


def _part_covered(series: Series, instant: int, outage: Outage) -> float:
    spread, on_time_from = series.schedule.spread, outage.ended - series.schedule.grace
    done = spread.places_due(outage.began - instant)
    return max(0, spread.places_due(on_time_from - 1 - instant) - done) / PLACES
