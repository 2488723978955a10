"""Explaining an instant of a recurrence, under the version that governed it."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import msgspec

from duetime.cadence import Zone
from duetime.errors import UsageError
from duetime.model.identity import keys_in_any_zone
from duetime.model.recurrence import VERSIONS_KEPT, Mode, Span, Version, coming, paused_since, spans
from duetime.model.recurrence_planning import from_the_first_put, plan_recurrence, why_off
from duetime.model.schedule import Schedule
from duetime.model.timeline import Timeline
from duetime.operations import steps
from duetime.operations.explain import unrecorded, waiting
from duetime.operations.explain.case import Case, Past
from duetime.operations.explain.explanation import Explanation
from duetime.operations.explain.fan_out import explain_fan_out
from duetime.operations.explain.pruned import explain_pruned
from duetime.operations.explain.recorded import explain_firing
from duetime.operations.queries.recurrences import (
    no_such_recurrence,
    reaching_back,
    span_with_instant,
)
from duetime.store.tables.recurrences import RecurrenceRow
from duetime.times import format_time


class RecurrencePast(Past):
    """`recurrence` is None if it is unknown, or when the question is about all of them."""

    def __init__(self, past: Past) -> None:
        super().__init__(past.tx, past.name, past.source, past.target, past.now)
        self.terms, _ = self.timeline = from_the_first_put(Timeline(self.terms, self.pauses))
        self.recurrence_set = self.tx.recurrence_sets.get(self.name) if self.tx else None
        self.recurrence: RecurrenceRow | None = None
        if self.tx and self.recurrence_set and self.target:
            self.recurrence = self.tx.recurrences.get(self.recurrence_set.id, self.target)
        self.versions = self.recurrence.versions if self.recurrence else []
        self.spans = spans(reaching_back(self.versions)) if self.versions else []

    def span_at(self, time: int) -> Span | None:
        """The one that has that instant or, failing that, the nearest."""
        earlier = (span for span in reversed(self.spans) if span.after < time)
        return span_with_instant(self.spans, time) or next(earlier, None)

    def instant_by(self, time: int) -> int | None:
        ends = ((span, min(time, span.through)) for span in self.spans)
        found = ((span, span.rule.before(end + 1, span.zone)) for span, end in ends if span.rule)
        return max((at for span, at in found if at is not None and at > span.after), default=None)

    def instant_after(self, time: int) -> int | None:
        return next(coming(reaching_back(self.versions), time), None) if self.versions else None


class RecurrenceCase(Case):
    past: RecurrencePast

    def __init__(self, past: RecurrencePast, schedule: Schedule, at: int) -> None:
        self.span = span = past.span_at(at)
        if span and span.rule:
            schedule = msgspec.structs.replace(schedule, rule=span.rule)
        super().__init__(past, schedule, at)

    @cached_property
    def keys(self) -> list[int]:
        return sorted({*keys_in_any_zone(self.at), *self.own_keys})

    def zones_asked_in(self) -> list[Zone]:
        return [self.span.zone] if self.span else []

    def _zones_with_the_instant(self, schedule: Schedule) -> list[Zone]:
        span = span_with_instant(self.past.spans, self.at)
        return [span.zone] if span else []


def explain_recurrence(past: RecurrencePast, schedule: Schedule, at: int) -> Explanation:
    case = RecurrenceCase(past, schedule, at)
    return case.with_remark(_one_of_them(case)) if case.target else _all_of_them(case)


def _one_of_them(case: RecurrenceCase) -> Explanation:
    if case.row and (answer := explain_firing(case)):
        return answer
    if not case.past.recurrence:
        raise no_such_recurrence(case.name, case.target)
    its_own = (_removed, _unreadable, _not_an_instant, _not_yet_put, _paused, _unplanned)
    its_schedules = (unrecorded.disabled, unrecorded.dropped, unrecorded.retired, explain_pruned)
    for reason in (*its_own, *its_schedules):
        if answer := reason(case):
            return answer
    return unrecorded.no_record(case)


def _all_of_them(case: RecurrenceCase) -> Explanation:
    if case.row and (answer := explain_fan_out(case)):
        return answer
    raise UsageError(
        f"no recurrence of {case.name} has a firing at {format_time(case.at)}. Each has instants"
        " of its own, so ask about one by its key: " + steps.GIVE_THE_KEY
    )


def _version_at(case: RecurrenceCase) -> Version | None:
    return next((each for each in reversed(case.past.versions) if each.since < case.at), None)


def _removed(case: RecurrenceCase) -> Explanation | None:
    if not (version := _version_at(case)) or version.mode is not Mode.REMOVED:
        return None
    message = f"The recurrence was removed at {format_time(version.since)} by {version.actor}."
    return case.answer("not_owed", message)


def _unreadable(case: RecurrenceCase) -> Explanation | None:
    if not case.span or case.span.rule:
        return None
    message = f"Its cadence, {case.past.versions[case.span.place].cadence!r}, cannot be read."
    return case.answer("waiting", message, "Put it again, or upgrade duetime.", "planner")


def _not_an_instant(case: RecurrenceCase) -> Explanation | None:
    if case.zones or not case.span:
        return None
    versions, zone = case.past.versions, case.span.zone
    answer = unrecorded.no_instant_in(case, zone.name)
    if edit := _edit_away_from(case, versions):
        old, new = edit
        story = (
            f" It would be one of {old.cadence!r} in {old.zone}, but the recurrence was edited at"
            f" {format_time(new.since)}."
        )
        return replace(answer, message=answer.message + story)
    return answer


def _edit_away_from(
    case: RecurrenceCase, versions: list[Version]
) -> tuple[Version, Version] | None:
    """The nearest version that has that instant, and the edit that ended or began it."""

    def has_it(version: Version) -> bool:
        alone = spans(reaching_back([version]), case.at - 1, case.at)
        return any(any(span.instants()) for span in alone)

    ended = [(old, new) for old, new in pairwise(versions) if new.since < case.at and has_it(old)]
    begun = ((each, each) for each in versions if each.since >= case.at and has_it(each))
    return ended[-1] if ended else next(begun, None)


def _not_yet_put(case: RecurrenceCase) -> Explanation | None:
    if _version_at(case):
        return None
    message = f"The recurrence was put later, at {format_time(case.past.versions[0].since)}."
    if len(case.past.versions) > VERSIONS_KEPT:
        return case.answer("pruned", "It has been edited so often that its past then is gone.")
    return case.answer("not_owed", message, unrecorded.how_to_run(case))


def _paused(case: RecurrenceCase) -> Explanation | None:
    versions, version = case.past.versions, _version_at(case)
    if not version or version.mode is not Mode.PAUSED:
        return None
    if (began := paused_since(versions)) is not None and began < case.at:
        message = (
            "It is waiting for a pause to end. The recurrence was paused at"
            f" {format_time(began)} by {version.actor}."
        )
        advice = "To run it: " + steps.resume_recurrence(case.name, case.target)
        return case.answer("waiting", message, advice, "pause")
    ended = next(v for v in versions if v.since >= case.at and v.mode is not Mode.PAUSED)
    how = "removed" if ended.mode is Mode.REMOVED else "resumed without catching up"
    message = (
        f"It was dropped: the recurrence was paused then, by {version.actor}, and was {how} at"
        f" {format_time(ended.since)}."
    )
    return case.answer("dropped", message, "" if how == "removed" else unrecorded.how_to_run(case))


def _unplanned(case: RecurrenceCase) -> Explanation | None:
    past, due_at = case.past, case.schedule.due_at(case.at, case.target)
    assert past.recurrence is not None and past.recurrence_set is not None and case.span is not None
    if case.at <= past.recurrence.through:
        return None
    if why_off(past.versions, case.span.place):
        return case.answer("dropped", "It was due, but the recurrence was removed before it ran.")
    if held := waiting.for_the_switch(case):
        return held
    if due_at > case.now:
        return waiting.to_start(case, due_at)
    judged_at = past.recurrence_set.attended_since if case.has_runner else case.now
    judged_at -= due_at - case.at
    plan = plan_recurrence(past.versions, past.timeline, case.at - 1, case.now, judged_at=judged_at)
    return unrecorded.to_be_planned(case, any(each.first == case.at for each in plan.dropped))
