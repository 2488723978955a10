"""Work that never ends, because `on_overlap replace` cancels each firing for the next."""

from collections.abc import Iterator
from itertools import takewhile

from duetime.operations.queries.siblings import latest_by_target
from duetime.operations.readiness.finding import Finding
from duetime.operations.readiness.survey import Survey
from duetime.store.reports.failures import Failures, Sibling
from duetime.store.states import State
from duetime.store.tables.schedules import ScheduleRow
from duetime.times import format_time

_TOO_OFTEN = 3
"""In a row. Fewer is what the policy is for."""
_CANCELLED_READ = 20


def check(survey: Survey) -> Iterator[Finding]:
    for name, row in survey.schedules.items():
        is_replacing = row.in_force and row.in_force.on_overlap == "replace"
        # If it is failing, its retries are what gets replaced, and that has a finding of its own.
        if is_replacing and name not in survey.failing:
            yield from _starved(survey, name, row)


def _starved(survey: Survey, name: str, row: ScheduleRow) -> Iterator[Finding]:
    if not (hashes := Failures(survey.tx.session).replaced_targets(name, _CANCELLED_READ)):
        return
    latest, _ = latest_by_target(survey.tx, name, hashes)
    streaks = (_streak(firings, row) for firings in latest.values())
    if not (starved := [streak for streak in streaks if len(streak) >= _TOO_OFTEN]):
        return
    longest = max(starved, key=len)
    first = longest[-1]
    whom = f" for {first.target}{' and other targets' * (len(starved) > 1)}" if first.target else ""
    yield Finding(
        *("replaced", "warning", name),
        f"{name} is not completing{whom}: at least {len(longest):,} firings in a row, from"
        f" {format_time(first.instant)}, were each replaced by the next.",
        "Make the work quicker or the cadence slower, or set on_overlap skip to let it finish.",
    )


def _streak(newest_first: list[Sibling], row: ScheduleRow) -> list[Sibling]:
    """The replaced firings since the last that ended in another way."""
    # Completed ones are pruned first, and would leave the replaced ones side by side.
    whole = (each for each in newest_first if not row.is_pruned(each.instant))
    ended = (each for each in whole if each.state >= State.COMPLETED)
    tried = (each for each in ended if each.state is not State.SKIPPED or each.has_succeeded)
    return list(takewhile(lambda each: each.was_replaced, tried))
