"""The work of a task's timer: calling the task, between the framework's signals."""

from typing import Any, cast

from asgiref.sync import sync_to_async

from duetime.django.tasks.calls import Call, as_json, declared_task
from duetime.django.tasks.failures import failure_of, note_class
from duetime.django.tasks.frameworks import TaskResult, framework_of
from duetime.django.tasks.results import Record, Returned, Start, now
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.results import result_of
from duetime.model.fire import Fire
from duetime.model.verdicts import Fail
from duetime.status import Status
from duetime.store.states import State
from duetime.times import to_datetime
from duetime.work.payloads import encode_payload


def run_task(fire: Fire, **call: Any) -> Returned:
    run = _Run(fire, Call(**call))
    try:
        returned = run.checked(run.task.call(*run.args, **run.kwargs))
    except BaseException as error:
        run.end(error)
        raise
    run.end(None)
    return returned


async def run_async_task(fire: Fire, **call: Any) -> Returned:
    """Importing the task, reading its past and the signals' receivers may all block."""
    run = await sync_to_async(_Run)(fire, Call(**call))
    try:
        returned = run.checked(await run.task.acall(*run.args, **run.kwargs))
    except BaseException as error:
        await sync_to_async(run.end)(error)
        raise
    await sync_to_async(run.end)(None)
    return returned


class _Run:
    """One attempt at a task, which starts when this is made."""

    def __init__(self, fire: Fire, call: Call) -> None:
        try:
            self.task = call.applied_to(declared_task(call.task))
        except ImportError as error:
            note_class(error)
            raise
        self._attempt, self._framework = cast(Attempt, fire), framework_of(self.task)
        self._record = _record_so_far(self._attempt, call)
        result = self._send(self._framework.signals.task_started)
        context = self._framework.base.TaskContext(task_result=result)
        self.args = [context, *result.args] if self.task.takes_context else result.args
        self.kwargs = result.kwargs

    def checked(self, value: object) -> Returned:
        """A value that cannot be kept fails the task, or it would seem to have returned None."""
        try:
            returned = Returned(
                value=as_json(value, self.task), worker=self._record.starts[-1].worker
            )
            encode_payload(returned, "it")
        except (TypeError, ValueError, RecursionError) as error:
            note_class(error)
            path = self._record.call.task
            raise _Unkept(f"{path} ran, but what it returned cannot be kept: {error}") from error
        self._record.value = returned["value"]
        return returned

    def end(self, error: BaseException | None) -> None:
        """Send `task_finished`, unless the runner is going to give it another attempt."""
        if error and not isinstance(error, _Unkept):
            note_class(error)
        record, ending = self._record, result_of(self._attempt, error)
        if ending is None:
            record.status = Status.COMPLETED
        elif ending.is_final or ending.outcome == "cancelled":
            record.status = Status.FAILED
            outcome = ending.outcome or "skipped"
            record.failures.append(failure_of(outcome, ending.error or ending.reason))
        else:
            return
        record.finished_at = now()
        self._send(self._framework.signals.task_finished)

    def _send(self, signal: Any) -> TaskResult:
        """A receiver that raises is logged by Django, and does not change the task's outcome."""
        result = self._record.as_result(self.task)
        signal.send_robust(type(self.task.get_backend()), task_result=result)
        return result


class _Unkept(Fail):
    """The task has done its work, so it is not retried. Its error is reported as the cause's."""


def _record_so_far(attempt: Attempt, call: Call) -> Record:
    record, runner = Record(attempt.id, call, Status.RUNNING), attempt.batch.context
    if attempt.claim.state != State.NEW:
        with runner.store.read() as tx:
            record.add_past(tx.history.attempts(attempt.claim.seq))
    record.starts.append(Start(runner.name, to_datetime(attempt.batch.claimed_at)))
    return record
