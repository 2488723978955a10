"""Is there a live runner for everything that should fire?"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from duetime.durations import roughly
from duetime.errors import Advice
from duetime.model.identity import is_timer_queue
from duetime.model.schedule import Schedule
from duetime.operations import steps
from duetime.operations.phrases import subject_of
from duetime.operations.readiness.finding import Finding
from duetime.operations.readiness.survey import Survey
from duetime.plurals import some_of
from duetime.store.tables.schedules import ScheduleRow
from duetime.times import format_time

_START_ONE = (
    "Start one with "
    + Advice("app.run()", cli="`duetime run`")
    + ", under a supervisor that restarts it."
)


def check(survey: Survey, source: Mapping[str, Schedule]) -> Iterator[Finding]:
    if not survey.runners:
        yield _no_runner(survey)
        return
    yield from _schedules(survey, source)
    yield from _timers(survey)
    yield from _zone_data(survey)


def _no_runner(survey: Survey) -> Finding:
    message = "No runner is live, so nothing fires."
    silent = [runner for runner in survey.tx.runners.all() if not runner.ad_hoc]
    if last := max(silent, key=lambda runner: runner.heartbeat_at, default=None):
        silence = survey.now - last.heartbeat_at
        when = f"{roughly(silence)} ago" if silence > 0 else "in the future, by a wrong clock"
        message += f" The last heartbeat, from {last.name}, was {when}."
    return Finding("no_runner", "error", None, message, _START_ONE)


def _schedules(survey: Survey, source: Mapping[str, Schedule]) -> Iterator[Finding]:
    declared = set(survey.health.declared_by([runner.id for runner in survey.runners]))
    for name in sorted((survey.schedules.keys() | source.keys()) - declared):
        row = survey.schedules.get(name)
        if row and _has_run_its_course(survey, row):
            continue
        if row and row.revision is not None:
            yield Finding(
                *("orphaned", "error", name),
                f"{name} is declared by no live runner, so it does not fire."
                + " Its upstream goes on queueing firings for it."
                * bool(survey.tx.followers.get(name)),
                "Start a runner that declares it or, if it is gone for good: " + steps.retire(name),
            )
        elif name in source or name in survey.ready_at:
            is_retired = row and row.retired_at is not None
            where = "is in the source" if name in source else "has firings queued by hand"
            yield Finding(
                *("not_deployed", "warning" if is_retired else "error", name),
                f"{name} {'is retired, yet ' if is_retired else ''}{where},"
                " and no live runner declares it.",
                "Restart the runners with a source that holds it, and on this database.",
            )
    for name, schedule in source.items():
        row = survey.schedules.get(name)
        if schedule.defined_as:
            yield _differs(name, f"under another name than the source's, {schedule.defined_as}")
        elif name in declared and row and row.definition != schedule.definition():
            yield _differs(name, "with another definition than the source's")


def _differs(name: str, how: str) -> Finding:
    advice = "Restart the runners to deploy the source."
    return Finding("source_differs", "info", name, f"{name} is in force {how}.", advice)


def _has_run_its_course(survey: Survey, row: ScheduleRow) -> bool:
    """Then nothing is lost for want of a runner."""
    if not (row.in_force and row.in_force.has_ended(survey.now)) or row.name in survey.ready_at:
        return False
    has_cursor_due = any(cursor.wake_at is not None for cursor in survey.tx.cursors.of(row.name))
    return not has_cursor_due and not survey.tx.expansions.of(row.name)


def _timers(survey: Survey) -> Iterator[Finding]:
    queues = {queue for queue in survey.ready_at if is_timer_queue(queue)}
    for queue in sorted(queues - survey.declarers(queues).keys()):
        ready_at = survey.ready_at[queue]
        is_due = ready_at <= survey.now
        yield Finding(
            *("timers_undeclared", "error" if is_due else "warning", None),
            f"Timers wait for {subject_of(queue)}, which no live runner declares."
            f" The first {'was' if is_due else 'is'} due at {format_time(ready_at)}.",
            "Start a runner that declares that use case, or cancel the timers.",
        )


def _zone_data(survey: Survey) -> Iterator[Finding]:
    by_version = defaultdict(list)
    for runner in survey.runners:
        by_version[runner.zone_data].append(runner.name)
    if len(by_version) > 1:
        who = (f"{version} on {some_of(names)}" for version, names in sorted(by_version.items()))
        yield Finding(
            *("zone_data", "warning", None),
            f"Runners have different zone data, and may disagree on instants: {'; '.join(who)}.",
            "Install the same version of the tzdata package for every runner.",
        )
