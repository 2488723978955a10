"""How this runner would run a queue's firings."""

from typing import NamedTuple

from duetime.model.declared import Model
from duetime.model.expressions import input_problems
from duetime.model.identity import use_case_of
from duetime.model.policies import OnCrash, Retry
from duetime.model.schedule import ONE_ATTEMPT, Schedule, revision_of
from duetime.model.work import Work, WorkName
from duetime.store.transaction import Transaction


class Handler(NamedTuple):
    """The work, and the policies that it runs under."""

    work: Work
    retry: Retry
    timeout: int | None
    on_crash: OnCrash = "rerun"
    planned: Schedule | None = None
    """The revision under which the firing was planned. None for a timer."""
    inputs: tuple[tuple[str, str], ...] = ()
    keep_result: bool = False
    keep_logs: bool = False
    takes_a_place: bool = False
    """Whether a limit on concurrency counts it."""

    @property
    def fans_out(self) -> bool:
        return bool(self.planned and self.planned.group)


def work_for(model: Model, queue: str) -> Work | None:
    """None if the model does not declare the queue."""
    if use_case := use_case_of(queue):
        return model.work(WorkName("use_case", use_case))
    schedule = model.schedules.get(queue)
    return model.works[schedule.work] if schedule else None


class Handlers:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.has_hosted = any(work.host for work in model.works.values())
        self._known: dict[tuple[str, int | None], Handler] = {}

    def get(self, tx: Transaction, queue: str, revision: int | None) -> Handler:
        if (queue, revision) not in self._known:
            limits = (self.model.limits[name] for name in self.model.limits_of(queue))
            self._known[queue, revision] = self._resolve(tx, queue, revision)._replace(
                takes_a_place=any(limit.max_concurrency for limit in limits)
            )
        return self._known[queue, revision]

    def _resolve(self, tx: Transaction, queue: str, revision: int | None) -> Handler:
        work = work_for(self.model, queue)
        assert work is not None
        if revision is None:
            return Handler(
                work,
                work.retry or ONE_ATTEMPT,
                work.timeout,
                keep_result=work.keep_result,
                keep_logs=work.keep_logs,
            )
        ours = planned = self.model.schedules[queue]
        if revision != revision_of(ours.definition()):
            planned = tx.schedules.definition(revision)
        # A retry sees the same inputs across a deploy, as long as today's code can take them.
        source = planned if planned is ours or self._still_fits(planned) else ours
        work = self.model.work(source.work) or work
        return Handler(
            work,
            ours.retry,
            ours.timeout,
            planned.on_crash,
            planned,
            source.inputs,
            ours.keep_result,
            ours.keep_logs,
        )

    def _still_fits(self, planned: Schedule) -> bool:
        work = self.model.work(planned.work)
        if work is None or work.run_as_sudo != planned.run_as_sudo:
            return False
        return all(problem.warning for problem in input_problems(planned, work))
