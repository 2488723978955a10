"""Replacing workers whose work was asked to stop and has not, since a thread cannot be killed."""

from duetime.durations import SECOND, roughly
from duetime.engine.context import RunnerContext
from duetime.engine.log import log
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.pool import WorkerPool
from duetime.engine.running.worker import Worker
from duetime.engine.service import Service
from duetime.plurals import counted
from duetime.store.tables.runners import Hung

MOST_REPLACED_PER_WORKER = 4
_LONGEST_GRACE = 10 * SECOND
_GRACES_UNTIL_UNHEALTHY = 30
"""How long a hung attempt may keep its firing running, and so hold up a retry or a schedule."""


class HungWorkers(Service):
    """It never touches the database, so an outage delays no replacement."""

    def __init__(self, context: RunnerContext, pool: WorkerPool) -> None:
        super().__init__()
        self.poll = context.settings.heartbeat_interval
        self.status: Hung | None = None
        self._context, self._pool = context, pool
        self._grace = min(context.settings.lease // 3, _LONGEST_GRACE)
        self._limit = MOST_REPLACED_PER_WORKER * pool.size

    def step(self) -> int | None:
        self._pool.end_stranded()
        now, waits = self._context.monotonic(), []
        hung: dict[Worker, Attempt] = {}
        for worker in self._pool.workers():
            if (attempt := worker.attempt) and attempt.stopped_at is not None:
                if (left := attempt.stopped_at + self._grace - now) > 0:
                    waits.append(left)
                else:
                    hung[worker] = attempt
        replaced = sum(worker.is_replaced for worker in hung)
        for worker in [each for each in hung if not each.is_replaced][: self._limit - replaced]:
            self._replace(worker, hung[worker])
        self.status = self._describe(list(hung.values()), now) if hung else None
        return min(waits, default=None)

    def _replace(self, worker: Worker, attempt: Attempt) -> None:
        log.error(
            "%s: %s was asked to stop %s ago and has not, so another worker takes its place",
            *(attempt.claim.queue, attempt.id, roughly(self._grace)),
            extra={"schedule": attempt.schedule, "firing": attempt.id},
        )
        self._pool.replace(worker, attempt)

    def _describe(self, hung: list[Attempt], now: int) -> Hung:
        message = (
            f"Runner {self._context.name} has {counted(len(hung), 'hung attempt')}: work that was"
            f" asked to stop and has not, such as {hung[0].batch.handler.work.name.name}"
            f" ({hung[0].id})."
        )
        if len(hung) > self._limit:
            return Hung(f"{message} It replaces no more than {self._limit} workers.", True)
        long_ago = now - _GRACES_UNTIL_UNHEALTHY * self._grace
        for attempt in hung:
            holds_up = not attempt.is_abandoned or attempt.batch.handler.work.host
            if holds_up and attempt.stopped_at is not None and attempt.stopped_at < long_ago:
                since = roughly(now - attempt.stopped_at)
                return Hung(f"{message} {attempt.id} has held up others for {since}.", True)
        return Hung(message, False)
