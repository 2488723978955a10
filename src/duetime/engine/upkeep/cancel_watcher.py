"""Stopping work that an operator has cancelled, or that another runner has taken over."""

from duetime.durations import MILLISECOND
from duetime.engine.context import RunnerContext
from duetime.engine.running.pool import WorkerPool
from duetime.engine.service import Service


class CancelWatcher(Service):
    poll = 500 * MILLISECOND

    def __init__(self, context: RunnerContext, pool: WorkerPool) -> None:
        super().__init__()
        self._context, self._pool = context, pool

    def step(self) -> None:
        if not (running := [attempt for attempt in self._pool.attempts() if not attempt.stopped]):
            return
        with self._context.read() as tx:
            statuses = tx.claims.statuses([attempt.claim.seq for attempt in running])
        for attempt in running:
            status = statuses.get(attempt.claim.seq)
            if status is None or status.is_completed_by(self._context.id):
                continue  # Its own fire.transaction() has committed.
            if status.token != attempt.batch.token:
                attempt.stop("lost")
            elif status.cancelled_by:
                attempt.stop("cancelled")
