"""A timer's record as the framework's `TaskResult`."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, cast

import msgspec

from duetime.clock import SYSTEM_CLOCK
from duetime.django.project import app
from duetime.django.tasks.calls import Call, for_django
from duetime.django.tasks.failures import Failure, failure_of
from duetime.django.tasks.frameworks import Task, TaskResult, framework_of
from duetime.model.identity import TimerKey, parse_firing_id
from duetime.operations.records import Firing
from duetime.status import Status
from duetime.times import to_datetime

if TYPE_CHECKING:
    from duetime.store.reports.history import AttemptRow
    from duetime.store.transaction import Transaction

_STATUSES = {Status.PENDING: "READY", Status.RUNNING: "RUNNING", Status.COMPLETED: "SUCCESSFUL"}
_UNKNOWN_WORKER = "unknown"


class Returned(TypedDict):
    """A firing's result. The store forgets a runner's name when it leaves, so it is kept here."""

    value: Any
    worker: str


class Start(NamedTuple):
    worker: str
    at: datetime


@dataclass
class Record:
    """All that has become of one call."""

    id: str
    call: Call
    status: Status = Status.PENDING
    starts: list[Start] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    finished_at: datetime | None = None
    value: Any = None

    def add_past(self, attempts: "list[AttemptRow]") -> None:
        for each in attempts:
            started_at = to_datetime(each.started_at or each.finished_at)
            self.starts.append(Start(each.runner or _UNKNOWN_WORKER, started_at))
            if each.outcome != "cancelled":  # The firing's own reason says more: by whom.
                self.failures.append(failure_of(each.outcome, each.error))

    def as_result(self, task: Task) -> TaskResult:
        base = framework_of(task).base
        times = [for_django(start.at) for start in self.starts]
        result = base.TaskResult(
            task=task,
            id=self.id,
            status=base.TaskResultStatus(_STATUSES.get(self.status, "FAILED")),
            enqueued_at=for_django(self.call.enqueued_at),
            started_at=times[0] if times else None,
            last_attempted_at=times[-1] if times else None,
            finished_at=self.finished_at and for_django(self.finished_at),
            args=self.call.args,
            kwargs=self.call.kwargs,
            backend=self.call.backend,
            errors=[base.TaskError(**failure._asdict()) for failure in self.failures],
            worker_ids=[start.worker for start in self.starts],
        )
        object.__setattr__(result, "_return_value", self.value)  # Backends have no other way.
        return cast(TaskResult, result)


def read_record(id: object) -> Record | None:
    """None unless it is the id of a task's timer."""
    if not isinstance(id, str) or not isinstance(key := parse_firing_id(id), TimerKey):
        return None
    with app._context.store.peek() as tx:
        if not tx or not (row := tx.history.find(key)):
            return None
        firing = Firing.of(row)
        past, worker = tx.history.attempts(row.seq), _UNKNOWN_WORKER
        if firing.status is Status.RUNNING:
            # The attempt may have ended since its row was read, and must not count twice.
            past = [each for each in past if each.finished_at <= (row.started_at or 0)]
            worker = _runner_of(tx, row.seq)
    try:
        call = msgspec.convert(firing.input, Call)
    except msgspec.ValidationError:
        return None
    record = Record(firing.id, call, firing.status, finished_at=firing.finished_at)
    record.add_past(past)
    if firing.result:
        record.value, worker = firing.result["value"], firing.result["worker"]
    if firing.started_at and firing.status in (Status.RUNNING, Status.COMPLETED, Status.SKIPPED):
        record.starts.append(Start(worker, firing.started_at))
    if firing.status in (Status.CANCELLED, Status.SKIPPED):
        record.failures.append(failure_of(firing.status.value, firing.reason))
    return record


def now() -> datetime:
    """By a simulation's clock, if there is one."""
    return datetime.fromtimestamp((app._context.store.clock or SYSTEM_CLOCK).time(), UTC)


def _runner_of(tx: "Transaction", seq: int) -> str:
    holders = [claim.runner for claim in tx.claims.statuses([seq]).values()]
    return next((each.name for each in tx.runners.all() if each.id in holders), _UNKNOWN_WORKER)
