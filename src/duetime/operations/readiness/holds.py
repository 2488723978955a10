"""Work that waits for an upstream or a limit. That is no ill health, unless it cannot end."""

from collections.abc import Iterator, Mapping, Sequence

from duetime.durations import DAY, HOUR, format_duration, roughly
from duetime.model.identity import is_timer_queue, schedule_of
from duetime.model.limits import Limit, Rate
from duetime.model.schedule import Schedule
from duetime.operations.forecast.census import Census
from duetime.operations.forecast.walker import Walker
from duetime.operations.phrases import subject_of
from duetime.operations.queries.holds import limits_in_words, waits_for_dead_letters
from duetime.operations.queries.paging import MOST_COUNTED
from duetime.operations.readiness.finding import Finding
from duetime.operations.readiness.survey import Survey
from duetime.plurals import counted, some_of
from duetime.times import format_time

_LONG_RUN = 364 * DAY
_LONG_WAIT = HOUR
_TO_FIT = "Raise the rate, or ask for less. Until then its firings start later and later."


def check(
    survey: Survey, schedules: Sequence[Schedule], source: Mapping[str, Limit]
) -> Iterator[Finding]:
    yield from _upstreams(survey)
    yield from _held(survey)
    by_name = {schedule.name: schedule for schedule in schedules}
    for name, versions in sorted(({n: [source[n]] for n in source} | survey.limits).items()):
        if len(settings := sorted(set(map(str, versions)))) > 1:
            message = f"Runners disagree about the limit {name}: {' or '.join(settings)}."
            advice = "The strictest holds until the deploy is finished."
            yield Finding("limit_differs", "info", None, message, advice)
        if rates := [each.rate for each in versions if each.rate]:
            slowest = min(rates, key=lambda rate: rate.starts / rate.period)
            queues = sorted({queue for each in versions for queue in each.queues})
            users = [by_name[queue] for queue in queues if queue in by_name]
            if finding := _outgrown(survey, name, slowest, users) or _flooded(
                survey, name, slowest, queues
            ):
                yield finding


def _upstreams(survey: Survey) -> Iterator[Finding]:
    for follower in survey.tx.followers.all():
        if waits := waits_for_dead_letters(survey.tx, follower):
            wait, others = waits[0], len(waits) - 1
            message = f"{follower.name} at {format_time(wait.at)} is {wait.message}."
            message += f" It also waits at {counted(others, 'earlier instant')}." if others else ""
            yield Finding("waiting_for_upstream", "warning", follower.name, message, wait.advice)


def _held(survey: Survey) -> Iterator[Finding]:
    queues = [
        q for q in sorted(survey.held) if survey.ready_at.get(q, survey.now + 1) <= survey.now
    ]
    for queue, count in survey.health.backlogs(queues, MOST_COUNTED).items() if queues else ():
        waiting = counted(count, "timer" if is_timer_queue(queue) else "firing", limit=MOST_COUNTED)
        yield Finding(
            *("waiting_for_limit", "info", schedule_of(queue)),
            f"{subject_of(queue)} has {waiting} waiting for {limits_in_words(survey.held[queue])},"
            f" the oldest for {roughly(survey.now - survey.ready_at[queue])}.",
            "They start as it allows. Waiting is no misfire.",
        )


def _outgrown(survey: Survey, name: str, rate: Rate, users: list[Schedule]) -> Finding | None:
    """By the cadences, with one attempt for each firing."""
    users = [each for each in users if each.enabled]
    census, walker = Census.take(survey.tx, users, roughly=True), Walker()
    parts = [(each.schedule, each.firings) for user in users for each in census.audiences(user)]
    allowed = rate.starts * _LONG_RUN / (rate.period + rate.margin)
    # The shortest gap gives a bound, which spares most limits the counting.
    gaps = ((schedule.rule.shortest_gap(), firings) for schedule, firings in parts)
    if sum(firings * _LONG_RUN / gap for gap, firings in gaps if gap) <= allowed:
        return None
    wanted = sum(n * _instants(walker, schedule, survey.now) for schedule, n in parts)
    if wanted <= allowed:
        return None
    days = _LONG_RUN // DAY
    return Finding(
        *("limit_too_low", "warning", users[0].name if len(users) == 1 else None),
        f"The limit {name} ({rate}) allows {_number(allowed / days)} starts a day, and will never"
        f" fit the {_number(wanted / days)} firings a day of {some_of([u.name for u in users])}.",
        _TO_FIT,
    )


def _instants(walker: Walker, schedule: Schedule, now: int) -> int:
    """In the long run. Four weeks tell that of a cadence that fires several times a day."""
    is_frequent = (schedule.rule.shortest_gap() or DAY) < DAY
    span = 28 * DAY if is_frequent else _LONG_RUN
    return walker.estimate(schedule, now, span) * (_LONG_RUN // span)


def _flooded(survey: Survey, name: str, rate: Rate, queues: list[str]) -> Finding | None:
    """Timers have no cadence. They are judged by whether a long queue is still growing."""
    periods = max(1, MOST_COUNTED // rate.starts)
    span = min(periods * rate.period, max(_LONG_WAIT, rate.period))
    allowed = rate.starts * span // rate.period
    for queue in filter(is_timer_queue, queues):
        waited = survey.now - survey.ready_at.get(queue, survey.now)
        is_long = waited > max(_LONG_WAIT, 2 * span) and queue in survey.held
        if is_long and survey.health.arrivals(queue, survey.now - span, allowed + 1) > allowed:
            return Finding(
                *("limit_too_low", "warning", None),
                f"Timers of {subject_of(queue)} have waited for up to {roughly(waited)}, and in the"
                f" last {format_duration(span)} more came due than the limit {name} ({rate})"
                " allows.",
                _TO_FIT,
            )
    return None


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
