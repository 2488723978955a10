"""Is what is due being planned and claimed, by the runners whose heartbeats say they are well?"""

from collections.abc import Iterator
from typing import NamedTuple

from duetime.durations import MINUTE, SECOND, roughly
from duetime.engine.planning.tenant_reader import FRESH_FOR, LONGEST_WAIT, READING
from duetime.errors import Advice
from duetime.model.identity import schedule_of
from duetime.model.target import TENANTS
from duetime.operations import steps
from duetime.operations.phrases import subject_of
from duetime.operations.queries.paging import MOST_COUNTED
from duetime.operations.readiness.finding import Finding
from duetime.operations.readiness.survey import Survey
from duetime.plurals import counted, some_of
from duetime.store.tables.runners import RunnerRow
from duetime.times import format_time

_SHORTEST_TIMEOUT = 2 * SECOND
LONGEST_TIMEOUT = MINUTE


class _Duty(NamedTuple):
    """The live runners' duty to one queue."""

    runners: list[RunnerRow]
    since: int
    """They cannot be blamed for the time before they started, or before a pause ended."""
    timeout: int
    group: str | None

    def is_late(self, due_at: int, now: int, allowance: int = 0) -> bool:
        return now - max(due_at, self.since) > self.timeout + allowance

    @property
    def advice(self) -> str:
        names = some_of([runner.name for runner in self.runners])
        return f"Read the log of {names}, look for a lock held in the database, and restart it."


def overdue_after(lease: int, grace: int = 0) -> int:
    """How long something may be due, with nothing moving, before it is overdue."""
    return min(max(lease, grace, _SHORTEST_TIMEOUT), LONGEST_TIMEOUT)


def check(survey: Survey) -> Iterator[Finding]:
    return (finding for _, finding in by_queue(survey))


def by_queue(survey: Survey) -> Iterator[tuple[str, Finding]]:
    yield from _future_cursors(survey)
    yield from _overdue(survey)


def _future_cursors(survey: Survey) -> Iterator[tuple[str, Finding]]:
    cursors = sorted(survey.tx.cursors.in_the_future(MINUTE), key=lambda cursor: cursor.through)
    for name, through in sorted({cursor.schedule: cursor.through for cursor in cursors}.items()):
        message = (
            f"{name} is planned through {format_time(through)}, {roughly(through - survey.now)}"
            " ahead of the clock, and fires nothing until then."
        )
        advice = "If the clock is right now: " + steps.rewind(name)
        yield name, Finding("cursor_in_future", "error", name, message, advice)


def _overdue(survey: Survey) -> Iterator[tuple[str, Finding]]:
    now = survey.now
    late = now - _SHORTEST_TIMEOUT
    unplanned = dict(survey.health.unplanned(late))
    unexpanded = {name: rest for name, *rest in survey.health.unexpanded(late)}
    unclaimed = {queue: time for queue, time in survey.ready_at.items() if time < late}
    duties = _duties(survey, {*unplanned, *unexpanded, *unclaimed})
    waiting = [
        queue
        for queue, duty in duties.items()
        if queue in unclaimed and duty.is_late(unclaimed[queue], now) and queue not in survey.held
    ]
    backlogs = survey.health.backlogs(waiting, MOST_COUNTED) if waiting else {}
    for queue, duty in sorted(duties.items()):
        if queue in unplanned and duty.is_late(unplanned[queue], now):
            yield queue, _unplanned(queue, duty, unplanned[queue], now)
        if queue in unexpanded and _is_stalled(survey, queue, duty, *unexpanded[queue]):
            yield queue, _stalled(queue, duty, now - unexpanded[queue][0])
        if backlogs.get(queue):
            yield queue, _unclaimed(survey, queue, duty, backlogs[queue])


def _duties(survey: Survey, queues: set[str]) -> dict[str, _Duty]:
    """For the queues that are switched on and declared. The others are not expected to move."""
    declarers = survey.declarers(queues)
    rows = survey.tx.schedules.named(declarers) if declarers else {}
    duties = {}
    for queue, runners in declarers.items():
        since = min(runner.started_at for runner in runners)
        grace, group = 0, None
        if row := rows.get(queue):
            if row.paused_at is not None or not row.enabled or not (schedule := row.in_force):
                continue
            since, grace, group = max(since, row.changed_at), schedule.grace, schedule.group
        timeout = overdue_after(max(runner.lease for runner in runners), grace)
        duties[queue] = _Duty(runners, since, timeout, group)
    return duties


def _unplanned(name: str, duty: _Duty, due_at: int, now: int) -> Finding:
    message = (
        f"{name} has been due since {format_time(due_at)}, for {roughly(now - due_at)}, and is not"
        " being planned, though its runner's heartbeat is healthy."
    )
    return Finding("planning_overdue", "error", name, message, duty.advice)


def _is_stalled(
    survey: Survey, name: str, duty: _Duty, due_at: int, attended_at: int, place: int
) -> bool:
    now = survey.now
    if survey.ready_at.get(name, now + 1) <= now:
        return False  # It waits for its own firings to start, which is judged separately.
    if not duty.is_late(max(due_at, attended_at), now):
        return False
    reading = survey.tx.metadata.get(READING) if duty.group == TENANTS and not place else None
    awaits_the_source = reading is not None and now - reading["at"] > FRESH_FOR
    return duty.is_late(due_at, now, LONGEST_WAIT if awaits_the_source else 0)


def _stalled(name: str, duty: _Duty, delay: int) -> Finding:
    message = f"A fan-out of {name} has stalled: its next target was due {roughly(delay)} ago."
    return Finding("fan_out_stalled", "error", name, message, duty.advice)


def _unclaimed(survey: Survey, queue: str, duty: _Duty, count: int) -> Finding:
    name = schedule_of(queue)
    waiting = counted(count, "firing" if name else "timer", limit=MOST_COUNTED)
    what = (
        f"{waiting} of {subject_of(queue)} {'is' if count == 1 else 'are'} due and not started,"
        f" the oldest for {roughly(survey.now - survey.ready_at[queue])}"
    )
    if _is_attended(survey, queue, duty):
        advice = Advice(
            "Raise concurrency= or max_concurrency, add a runner, or look for hung work:"
            " app.firings(status='running')",
            cli="Raise --concurrency or max_concurrency, add a runner, or look for hung work:"
            " duetime firings list --status running",
            page="Raise the runners' concurrency or max_concurrency, add a runner, or look for"
            " hung work among the running firings.",
        )
        return Finding("backlog", "warning", name, f"{what}. The runners are busy.", advice)
    message = f"{what}. No runner is claiming, though heartbeats are healthy."
    code = "firing_overdue" if name else "timer_overdue"
    return Finding(code, "error", name, message, duty.advice)


def _is_attended(survey: Survey, queue: str, duty: _Duty) -> bool:
    """Whether a runner has lately claimed something, or has had no room to."""
    if not duty.is_late(max(runner.busy_at for runner in duty.runners), survey.now):
        return True
    # Firings that are old from birth, or were just rescued, can be ahead of the next heartbeat.
    starts = (survey.latest_starts.get(runner.id, 0) for runner in duty.runners)
    made_at = survey.health.first_ready_was_made_at(queue) or survey.now
    return not duty.is_late(max(made_at, *starts), survey.now)
