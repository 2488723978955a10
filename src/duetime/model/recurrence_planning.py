"""What a recurrence is owed, by its own versions and by its schedule's past."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from duetime.cadence import load_zone
from duetime.model.planning import Dropped, Occurrence, drop, last_missed, plan
from duetime.model.recurrence import Mode, Span, Version, coming, paused_since, spans
from duetime.model.timeline import Stretch, Timeline
from duetime.times import EARLIEST, LATEST

INSTANTS_AT_ONCE = 100
"""From one recurrence. A longer catch-up takes turns with the others."""

REMOVED = "its recurrence was removed"


class Owed(NamedTuple):
    occurrence: Occurrence
    place: int
    """Of its version."""
    previous_at: int | None


class RecurrencePlan(NamedTuple):
    owed: list[Owed]
    dropped: list[Dropped]
    through: int
    next_at: int | None
    """The first instant that is left to plan, unless it is paused."""


def plan_recurrence(
    versions: Sequence[Version],
    timeline: Timeline,
    after: int,
    through: int,
    *,
    judged_at: int,
    pruned_through: int | None = None,
) -> RecurrencePlan:
    """Account for its instants in that time. One is missed if it was already late at `judged_at`.

    What a pause holds stays unplanned until the pause ends, and says what becomes of it.
    """
    timeline, held_from = from_the_first_put(timeline), paused_since(versions) or LATEST
    through = max(after, min(through, held_from))
    owed: list[Owed] = []
    parts, dropped = _sort_out(versions, timeline, after, through)
    missed = [last_missed(each, span.zone.name, judged_at) or EARLIEST for span, each in parts]
    for n, (span, stretches) in enumerate(parts):
        planned = plan(
            stretches,
            span.zone.name,
            now=judged_at,
            limit=INSTANTS_AT_ONCE,
            pruned_through=pruned_through,
            missed_later=n != missed.index(max(missed)),
        )
        owed += (Owed(each, span.place, previous_instant(each)) for each in planned.owed)
        dropped += planned.dropped
        through = min(through, planned.cut_at or through)
    # Spans may overlap, so only now is it known where the plan ends.
    owed = [each for each in owed if each.occurrence.instant <= through]
    owed.sort(key=lambda each: each.occurrence.instant)
    dropped = [each for each in dropped if each.first <= through]
    upcoming = takewhile(lambda instant: instant <= held_from, coming(versions, through))
    return RecurrencePlan(owed, dropped, through, next(upcoming, None))


def previous_instant(occurrence: Occurrence) -> int | None:
    return occurrence.schedule.rule.before(occurrence.instant, load_zone(occurrence.zone))


def from_the_first_put(timeline: Timeline) -> Timeline:
    """A recurrence is owed its instants even before a runner has first declared its schedule."""
    terms = [term._replace(since=EARLIEST) for term in timeline.terms[:1]]
    return timeline._replace(terms=[*terms, *timeline.terms[1:]])


def _sort_out(
    versions: Sequence[Version], timeline: Timeline, after: int, through: int
) -> tuple[list[tuple[Span, list[Stretch]]], list[Dropped]]:
    """The stretches in which it was switched on, and a record of the rest."""
    parts, dropped = [], []
    for span in spans(versions, after, through):
        if span.rule is None:
            why = "an earlier cadence of its recurrence cannot be read"
            dropped.append(Dropped(span.after + 1, span.through, None, why))
            continue
        stretches = []
        for stretch, reason in _divided(span, timeline):
            if reason := why_off(versions, span.place) or reason:
                dropped += drop(span.rule, span.zone, stretch.after, stretch.through, reason)
            else:
                is_replayed = stretch.replayed or versions[span.place].mode is Mode.REPLAYED
                # `plan` would allow for the whole window, but `judged_at` has its place in that.
                grace = stretch.schedule.grace - stretch.schedule.stagger
                schedule = replace(stretch.schedule, rule=span.rule, grace=grace)
                stretches.append(stretch._replace(schedule=schedule, replayed=is_replayed))
        parts.append((span, stretches))
    return parts, dropped


def why_off(versions: Sequence[Version], place: int) -> str | None:
    """Why the recurrence itself drops the unplanned instants of that version, if it does."""
    if versions[place].mode is Mode.PAUSED:
        return f"its recurrence was paused by {versions[place].actor}"
    return REMOVED if any(later.mode is Mode.REMOVED for later in versions[place:]) else None


def _divided(span: Span, timeline: Timeline) -> Iterator[tuple[Stretch, str | None]]:
    """Its time under each revision, with the reason wherever the schedule was off."""
    retired_at = max((t.since for t in timeline.terms if t.schedule is None), default=EARLIEST)
    for term in timeline.terms_within(span.after, span.through):
        if not term.schedule.is_per_recurrence:
            continue
        if term.through <= retired_at:
            yield term, "the schedule was retired"
        elif not term.schedule.enabled:
            yield term, "enabled false"
        else:
            yield from ((each, None) for each in timeline.stretches(term.after, term.through))
            for began, ended, replayed in timeline.pauses:
                start, stop = max(began, term.after), min(ended, term.through)
                if start < stop and not replayed:
                    yield term._replace(after=start, through=stop), "the schedule was paused"
