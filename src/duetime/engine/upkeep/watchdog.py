"""Enforcing timeouts. It never touches the database, so an outage delays none."""

from duetime.durations import SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.running.attempt_log import log_timeout
from duetime.engine.running.batch import Batch
from duetime.engine.running.pool import WorkerPool
from duetime.engine.service import Service

_PATIENCE = 2.5
"""Firings that were claimed ahead go back if they wait this many times longer than was expected."""


class Watchdog(Service):
    poll = 5 * SECOND

    def __init__(self, context: RunnerContext, pool: WorkerPool) -> None:
        super().__init__()
        self.next_timeout: int | None = None
        """How long after the last step the first running attempt times out."""
        self._context, self._pool = context, pool

    def watch(self, batch: Batch) -> None:
        if batch.handler.timeout is not None or batch.is_claimed_ahead:
            self.wake()

    def step(self) -> int | None:
        now = self._context.monotonic()
        self.next_timeout = min(self._enforce_timeouts(now), default=None)
        waits = [self.next_timeout, *self._hand_back_late_batches(now)]
        return min((wait for wait in waits if wait is not None), default=None)

    def _enforce_timeouts(self, now: int) -> list[int]:
        """Returns the time that each of the other attempts has left."""
        waits = []
        for worker in self._pool.workers():
            timeout, attempt = worker.batch.handler.timeout, worker.attempt
            if timeout is None:
                continue
            left = timeout - (now - round(attempt.began * SECOND) if attempt else 0)
            if attempt and left <= 0 and attempt.stop("timed out"):
                log_timeout(attempt)
            if not attempt or not attempt.stopped:
                waits.append(max(1, left))
            elif worker.batch.waiting:  # Its next attempt may begin at any moment.
                waits.append(max(1, timeout))
        return waits

    def _hand_back_late_batches(self, now: int) -> list[int]:
        """Returns the time that each of the other batches has left."""
        waits, patience = [], _PATIENCE * self._pool.pace.seconds_ahead
        if (for_host := self._pool.hosted.hand_back_late()) is not None:
            waits.append(max(1, round(for_host * SECOND)))
        for batch in self._pool.batches():
            # Firing by hand runs in place, so it keeps what it has claimed.
            if batch.is_claimed_ahead and batch.workers and not self._context.ad_hoc:
                if (left := round((batch.began + patience) * SECOND) - now) > 0:
                    waits.append(left)
                else:
                    self._pool.hand_back(batch)
        return waits
