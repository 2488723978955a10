"""Which instants are owed a firing, and which are dropped as missed."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from duetime.cadence import Rule, Zone
from duetime.model.identity import Origin, occurrence_key_of
from duetime.model.schedule import Schedule
from duetime.model.timeline import Stretch

# Counting stops here, so that a gap of years takes no longer to record than one of hours.
_COUNT_LIMIT = 2_000


class Occurrence(NamedTuple):
    """An instant that is owed, with all that its firings need to know."""

    schedule: Schedule
    revision: int
    zone: str
    instant: int
    occurrence_key: int
    origin: Origin = Origin.PLANNED


class Dropped(NamedTuple):
    first: int
    last: int
    total: int | None
    """None when there are more than _COUNT_LIMIT."""
    reason: str


class Plan(NamedTuple):
    owed: list[Occurrence]
    dropped: list[Dropped]
    cut_at: int | None
    """The last instant planned, when the limit left later ones for another time."""


def plan(
    stretches: Sequence[Stretch],
    target_zone: str | None,
    *,
    now: int,
    limit: int,
    pruned_through: int | None = None,
    missed_later: bool = False,
) -> Plan:
    """Account for the instants in `stretches`, owing no more than `limit` of them.

    With `missed_later`, the newest missed instant is not among them, so `run_once` runs none.
    """
    owed: list[Occurrence] = []
    dropped: list[Dropped] = []
    for index, stretch in enumerate(stretches):
        schedule, after = stretch.schedule, stretch.after
        rule, zone = schedule.rule, schedule.zone_for(target_zone)
        if pruned_through is not None and after < pruned_through:
            start, after = after, min(pruned_through, stretch.through)
            dropped += drop(rule, zone, start, after, "its history is pruned, so it may have run")
        newest = _newest_missed(stretch, target_zone, now)
        if newest is not None and newest > after and not _runs_all(stretch):
            runs_newest = schedule.on_misfire == "run_once" and not (
                missed_later or any_missed(stretches[index + 1 :], target_zone, now)
            )
            start, after = after, newest - runs_newest
            dropped += drop(rule, zone, start, after, f"missed (on_misfire {schedule.on_misfire})")
        origin = Origin.REPLAYED if stretch.replayed else Origin.PLANNED
        for instant in instants(rule, zone, after, stretch.through):
            occurrence_key = occurrence_key_of(rule, instant, zone)
            owed.append(
                Occurrence(schedule, stretch.revision, zone.name, instant, occurrence_key, origin)
            )
            if len(owed) >= limit:
                return Plan(owed, dropped, instant)
    return Plan(owed, dropped, None)


def any_missed(stretches: Iterable[Stretch], target_zone: str | None, now: int) -> bool:
    return last_missed(stretches, target_zone, now) is not None


def last_missed(stretches: Iterable[Stretch], target_zone: str | None, now: int) -> int | None:
    found = (_newest_missed(stretch, target_zone, now) for stretch in stretches)
    return max((instant for instant in found if instant is not None), default=None)


def instants(rule: Rule, zone: Zone, after: int, through: int) -> Iterator[int]:
    while (instant := rule.after(after, zone)) is not None and instant <= through:
        yield instant
        after = instant


def drop(rule: Rule, zone: Zone, after: int, through: int, reason: str) -> list[Dropped]:
    """The record of the instants in that time: one entry, or none if there are none."""
    span = _span(rule, zone, after, through)
    return [Dropped(*span, reason)] if span else []


@lru_cache(maxsize=1024)  # After an outage, schedules with one cadence have all missed the same.
def _span(rule: Rule, zone: Zone, after: int, through: int) -> tuple[int, int, int | None] | None:
    found = list(islice(instants(rule, zone, after, through), _COUNT_LIMIT + 1))
    if len(found) > _COUNT_LIMIT:
        return found[0], rule.before(through + 1, zone) or through, None
    return (found[0], found[-1], len(found)) if found else None


def _runs_all(stretch: Stretch) -> bool:
    return stretch.replayed or stretch.schedule.on_misfire == "run_all"


def _newest_missed(stretch: Stretch, target_zone: str | None, now: int) -> int | None:
    """An instant is missed as a whole once even the end of its window is past the grace."""
    schedule = stretch.schedule
    on_time_from = min(now - schedule.grace - schedule.stagger, stretch.through + 1)
    if on_time_from <= stretch.after:
        return None
    newest = schedule.rule.before(on_time_from, schedule.zone_for(target_zone))
    return newest if newest is not None and newest > stretch.after else None
