"""Firings that were skipped or discarded, which leave no dead letter to be noticed."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from duetime.model.identity import schedule_of
from duetime.model.lateness import MINUTE_ENDED
from duetime.operations import steps
from duetime.operations.phrases import subject_of
from duetime.operations.readiness.finding import Finding
from duetime.operations.readiness.survey import Survey
from duetime.plurals import counted
from duetime.store.reports.recent import Recent
from duetime.store.states import State
from duetime.store.tables.setbacks import REMEMBERED_FOR, Kind
from duetime.times import format_time

_MOST_READ = 20
_NEWEST_READ = 200


def check(survey: Survey) -> Iterator[Finding]:
    yield from _overloads(survey)
    stored: dict[tuple[str, Kind], Counter[str]] = defaultdict(Counter)
    cut_short = set()
    for state in (State.SKIPPED, State.FAILED):
        ended = survey.health.lately_ended(state, survey.now - REMEMBERED_FOR, _MOST_READ)
        read: Counter[str] = Counter()
        for queue, reason, count in ended:
            read[queue] += count
            if reason != MINUTE_ENDED or queue not in survey.setbacks(Kind.OVERLOAD):
                kind = Kind.OVERLAP if reason.startswith("overlap") else Kind(state.status)
                stored[queue, kind][reason] = count
        cut_short |= {(queue, state) for queue in read if read[queue] >= _MOST_READ}
    kinds = (Kind.OVERLAP, Kind.SKIPPED, Kind.FAILED)
    for queue, kind in sorted({*stored, *((q, k) for k in kinds for q in survey.setbacks(k))}):
        reasons = stored[queue, kind]
        total = reasons.total() + sum(each.total for each in survey.setbacks(kind).get(queue, ()))
        state = State.FAILED if kind is Kind.FAILED else State.SKIPPED
        # Once the reading was cut short, any of its counts may be too low.
        limit = 0 if (queue, state) in cut_short else None
        if kind is Kind.OVERLAP:
            if queue not in survey.failing:  # Its retries are in the way, not its speed.
                yield _overlap(survey, queue, counted(total, "firing", limit=limit))
        else:
            firings = counted(total, f"{kind} firing", limit=limit)
            yield _otherwise(queue, kind.value, firings, next(iter(reasons), None))


def _overloads(survey: Survey) -> Iterator[Finding]:
    """Only Lua's schedules have a deadline."""
    for name, hours in sorted(survey.setbacks(Kind.OVERLOAD).items()):
        total, latest = sum(hour.total for hour in hours), hours[-1]
        share = "" if latest.total == total else f" {latest.total:,} of them"
        yield Finding(
            *("overload", "warning", name),
            f"{name} skipped {counted(total, 'firing')} in the last day,{share} in the hour from"
            f" {format_time(latest.at)}: more were due than could start within their minute.",
            "Give `app.lua.pump` a larger budget or `run_on` a longer `slice`, make the handlers"
            " cheaper or rarer, or add runners.",
        )


def _overlap(survey: Survey, name: str, firings: str) -> Finding:
    newest = Recent(survey.tx.session).newest(name, _NEWEST_READ)
    was_retried = any(each.attempts > 1 for each in newest)
    remedy = (
        "One had to be retried. Shorten the waits between attempts"
        if was_retried
        else "Make the work quicker or the cadence slower"
    )
    return Finding(
        *("overlap", "warning", name),
        f"{name} skipped {firings} in the last day for overlap: the one before had not finished.",
        f"{remedy}, or set on_overlap queue or allow.",
    )


def _otherwise(queue: str, status: str, firings: str, reason: str | None) -> Finding:
    """There is no `reason` when all have been pruned."""
    what = f"{subject_of(queue)} has {firings} from the last day"
    if reason is None:
        message, advice = f"{what}, since pruned.", "See the runner's log, or raise keep_finished."
    else:
        message, advice = f"{what}: {reason}.", "See which: " + steps.listing(queue, status)
    return Finding(status, "warning", schedule_of(queue), message, advice)
