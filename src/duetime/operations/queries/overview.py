"""How everything stands, at a glance."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from duetime.model.identity import use_case_of
from duetime.operations.context import AppContext
from duetime.operations.queries.directory import Listed, listed, schedule_names
from duetime.operations.queries.failing import Failing, failing_queues
from duetime.operations.queries.holds import current_waits
from duetime.operations.queries.schedules import present
from duetime.status import Status
from duetime.times import to_datetime

_OUTCOMES_READ = 5
_UNFINISHED = (Status.PENDING, Status.RUNNING)


@dataclass(frozen=True, slots=True)
class Trouble:
    error: str
    since: datetime
    firing: str
    target: str | None

    @classmethod
    def of(cls, failing: Failing) -> Self:
        return cls(failing.error, to_datetime(failing.since), failing.firing, failing.target)


@dataclass(frozen=True, slots=True)
class Standing:
    """One schedule."""

    name: str
    command: str | None
    switch: str
    last: str | None
    """How its latest instant went: a status, the worst of a fan-out's, or "dropped"."""
    last_at: datetime | None
    running: bool
    next_at: datetime | None
    """None unless its switch is on."""
    failing: Trouble | None
    waiting: str | None
    """Such as "waiting for bill: its firing is a dead letter"."""


@dataclass(frozen=True, slots=True)
class Overview:
    live: bool
    runners: list[str]
    """The names of the live ones."""
    schedules: list[Standing]
    """Failing ones first, then those that wait, and otherwise by name."""
    failing_use_cases: dict[str, Trouble]


def overview(context: AppContext) -> Overview:
    """Needs no source, and writes nothing."""
    model = context.model
    with context.store.peek() as tx:
        now = present(context, tx)
        names = sorted(schedule_names(model, tx), key=str.casefold)
        stored_as = tx.renames.resolve(names, model.schedules) if tx else {}
        failing = {q: Trouble.of(each) for q, each in failing_queues(tx).items()} if tx else {}
        waiting = {q: wait.message for q, wait in current_waits(tx).items()} if tx else {}
        runners = (
            [r.name for r in tx.runners.all() if r.is_live(now) and not r.ad_hoc] if tx else []
        )
        standings = []
        for each in listed(model, tx, now, names, _OUTCOMES_READ):
            queue = stored_as.get(each.schedule.name, each.schedule.name)
            is_running = bool(tx and each.recent and tx.claims.count_running(queue))
            standings.append(_standing(each, is_running, failing.get(queue), waiting.get(queue)))
    standings.sort(key=lambda each: (not each.failing, not each.waiting))
    use_cases = {name: each for queue, each in failing.items() if (name := use_case_of(queue))}
    return Overview(bool(runners), sorted(runners), standings, use_cases)


def _standing(
    found: Listed, is_running: bool, failing: Trouble | None, waiting: str | None
) -> Standing:
    view = found.schedule
    ended = [each for each in found.recent if each.status not in _UNFINISHED]
    last = next(reversed(ended or found.recent), None)
    return Standing(
        name=view.name,
        command=view.command,
        switch=view.switch,
        last=str(last.status) if last else None,
        last_at=last.at if last else None,
        running=is_running,
        next_at=found.next_at if view.switch in ("on", "unknown") else None,
        failing=failing,
        waiting=waiting,
    )
