"""Stopping work that was cancelled or replaced, or that another runner has taken over."""

from collections import defaultdict

from duetime.durations import MILLISECOND
from duetime.engine.context import RunnerContext
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.limit_gate import is_rate_spent
from duetime.engine.running.pool import WorkerPool
from duetime.engine.service import Service
from duetime.model.lateness import too_late
from duetime.store.tables.claims import Claim


class CancelWatcher(Service):
    poll = 500 * MILLISECOND

    def __init__(self, context: RunnerContext, pool: WorkerPool) -> None:
        super().__init__()
        self._context, self._pool = context, pool

    def step(self) -> None:
        if not (running := [attempt for attempt in self._pool.attempts() if not attempt.stopped]):
            return
        self._replace_stale(running)
        with self._context.read() as tx:
            statuses = tx.claims.statuses([attempt.claim.seq for attempt in running])
        for attempt in running:
            status = statuses.get(attempt.claim.seq)
            if status is None or status.is_completed_by(self._context.id):
                continue  # Its own fire.transaction() has committed.
            if status.token != attempt.batch.token:
                attempt.stop("lost")
            elif status.cancelled_by:
                attempt.cancelled_by = status.cancelled_by
                attempt.stop("cancelled")

    def _replace_stale(self, running: list[Attempt]) -> None:
        """The dispatcher does this too, but needs a free worker, and stale work may have all."""
        schedules = self._context.model.schedules
        by_queue: dict[str, dict[str, Claim]] = defaultdict(dict)
        for claim in (attempt.claim for attempt in running):
            if claim.queue in schedules and schedules[claim.queue].on_overlap == "replace":
                by_queue[claim.queue][claim.target] = claim
        for queue, ours in by_queue.items():
            with self._context.read() as tx:
                successors = [
                    each
                    for each in tx.claims.waiting_behind(queue, [c.hash for c in ours.values()])
                    if each.may_replace
                    and each.order > ours.get(each.target, each).order
                    and not too_late(schedules[queue], each.instant, each.due_at, tx.now)
                ]
                is_time = successors and not is_rate_spent(tx, self._context.model, queue)
            if is_time:
                with self._context.transaction() as tx:
                    if tx.schedules.lock([queue], skip_locked=True).get(queue):
                        tx.claims.replace(list({c.target: c for c in successors}.values()))
