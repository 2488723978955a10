"""Explaining a follower's instant that has no firing, by what became of its upstream's."""

from collections.abc import Callable
from dataclasses import replace

from duetime.engine.planning.following import counts_of
from duetime.operations.explain import waiting
from duetime.operations.explain.case import Case, Past
from duetime.operations.explain.explanation import Explanation
from duetime.operations.queries.holds import how_to_release, waiting_for
from duetime.status import Status
from duetime.store.tables.followers import Follower


def explain_by_upstream(case: Case, explain: Callable[[Case], Explanation]) -> Explanation | None:
    """None if the upstream does not account for it."""
    follower = case.tx.followers.get(case.name) if case.row and case.own_keys else None
    if not follower or not case.schedule.after or not (theirs := _upstreams_case(case, follower)):
        return None
    key, upstream = min(case.own_keys), follower.upstream
    record = case.tx.occurrences.find(upstream, [key]).get(key)
    is_strict = follower.schedule.after_outcome == "completed"
    if record and record.ended_at is not None:
        is_over = record.settled_at is not None or not is_strict
        if record.ended_at < follower.since or (is_over and not case.target):
            return None
    if case.drops and not (record and record.extent):
        return None
    answer = explain(theirs)
    counts = counts_of(case.tx, upstream, key) if record and not case.target else {}
    if case.target and answer.firing:
        counts = {answer.firing.status: 1}
    if is_strict and (dead := counts.get(Status.DEAD)):
        advice = how_to_release(follower, case.at, case.target or None, dead)
        return case.answer("waiting", f"It is {waiting_for(upstream, counts)}.", advice, "upstream")
    if answer.verdict in ("running", "waiting"):
        if answer.waiting_for == "future" and not counts:
            message = f"It is still in the future, and follows {upstream}."
            return waiting.or_for_a_runner(case, case.answer("waiting", message, "", "future"))
        message = f"It is waiting for {upstream}. Of that: {answer.message}"
        return case.answer("waiting", message, answer.advice, "upstream")
    if record and record.extent and record.ended_at is None and not case.target:
        message = f"It is {waiting_for(upstream, counts)}. Of that: {answer.message}"
        return case.answer("waiting", message, "", "upstream")
    if answer.verdict in ("not_owed", "disabled") and not case.drops:
        message = f"Its upstream {upstream} did not fire. Of that: {answer.message}"
        return case.answer("not_owed", message, answer.advice)
    return None


def with_the_unreleased(
    case: Case, answer: Explanation, explain: Callable[[Case], Explanation]
) -> Explanation:
    """A follower's fan-out is not over while its upstream may release more targets."""
    is_over = answer.verdict in ("completed", "incomplete")
    if not (
        is_over and (rest := explain_by_upstream(case, explain)) and rest.waiting_for == "upstream"
    ):
        return answer
    message = f"{answer.message} For the rest: {rest.message}"
    return replace(
        answer, verdict="waiting", message=message, advice=rest.advice, waiting_for="upstream"
    )


def _upstreams_case(case: Case, follower: Follower) -> Case | None:
    """A global follower of `tz target` is told of the date's first zone, which covers the rest."""
    past = Past(case.tx, follower.upstream, None, case.target, case.now)
    if not (schedule := past.schedule_at(case.at)) or (case.target and not past.member(schedule)):
        return None
    instants = [case.at]
    if schedule.follows_targets and not case.schedule.follows_targets:
        instants = past.instants_of(schedule, min(case.own_keys))
    return Case(past, schedule, instants[0]) if instants else None
