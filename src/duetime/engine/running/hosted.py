"""Firings that are claimed ahead for a host, which runs them in slices on its own thread."""

from collections.abc import Callable
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING

from duetime.durations import SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.running.batch import Batch
from duetime.model.work import Host

if TYPE_CHECKING:
    from duetime.engine.running.pool import WorkerPool

FEWEST_AHEAD, MOST_AHEAD = 250, 2_000
_SLICES_AHEAD = 4
_PATIENCE = 2
"""Seconds. What waits longer goes back, to be judged again or taken by another runner."""
_PATIENCE_BY_HAND = 60
"""Since the host last ran any."""


class HostedQueue:
    """Oldest first. Nothing here touches the database, so the host never waits for it."""

    def __init__(self, context: RunnerContext, pool: "WorkerPool") -> None:
        self.is_served = False
        """Whether a thread of ours is getting the host to run them."""
        self.after_batch: Callable[[], None] = lambda: None
        self._context, self._pool = context, pool
        self._host: Host | None = None
        self._heap: list[tuple[int, int, Batch]] = []
        """By when each batch's next firing was due, as last seen, and then by arrival."""
        self._arrivals = count()
        self._limit = FEWEST_AHEAD

    def add(self, batch: Batch) -> None:
        batch.start_by = min(batch.began + self._patience, _deadline_of(batch))
        with self._pool.changed:
            self._host = batch.handler.work.host
            heappush(self._heap, (batch.waiting[0].due_at, next(self._arrivals), batch))
        self._have_served()

    def has_waiting(self) -> bool:
        return self._first() is not None

    def room(self) -> int:
        """0 until half are gone, so that claims are few and large, or if the recorder is behind."""
        held = [batch for batch in self._pool.batches() if batch.handler.work.host]
        waiting = sum(len(batch.waiting) for batch in held)
        if waiting > self._limit // 2 or sum(len(b.unrecorded) for b in held) > 2 * MOST_AHEAD:
            return 0
        return self._limit - waiting

    def run(self, has_time: Callable[[], bool]) -> int:
        ran, monotonic = 0, self._context.clock.monotonic

        def may_go_on(batch: Batch, due_at: int | None) -> bool:
            """Once it reaches a later time, another batch may have the oldest."""
            return has_time() and monotonic() < batch.start_by and _next_due(batch) == due_at

        try:
            while (batch := self._first()) and (not ran or has_time()):
                if monotonic() < batch.start_by:
                    ran += self._pool.run_here(batch, partial(may_go_on, batch, _next_due(batch)))
                else:
                    self._pool.hand_back(batch)
                self.after_batch()
        finally:
            self._after_slice(ran)
        return ran

    def serve_here(self) -> bool:
        return bool(self._host and self.has_waiting() and self._host.serve_here(self))

    def hand_back_late(self) -> float | None:
        """Returns the seconds until the next batch will be late."""
        now = self._context.clock.monotonic()
        with self._pool.changed:
            waiting = [batch for *_, batch in self._heap if batch.waiting]
        for batch in waiting:
            if now >= batch.start_by:
                self._limit = FEWEST_AHEAD
                self._pool.hand_back(batch)
        return min((batch.start_by - now for batch in waiting if batch.waiting), default=None)

    @property
    def _patience(self) -> int:
        return _PATIENCE_BY_HAND if self._context.ad_hoc else _PATIENCE

    def _first(self) -> Batch | None:
        with self._pool.changed:
            while self._heap:
                seen, arrival, batch = self._heap[0]
                if (due_at := _next_due(batch)) == seen:
                    return batch
                heappop(self._heap)
                if due_at is not None:
                    heappush(self._heap, (due_at, arrival, batch))
            return None

    def _after_slice(self, ran: int) -> None:
        self._limit = min(max(self._limit, _SLICES_AHEAD * ran), MOST_AHEAD)
        if self._context.ad_hoc:
            for batch in self._pool.batches():
                batch.start_by = self._context.clock.monotonic() + self._patience
        if ran:
            self._pool.announce_room()
        self._have_served()

    def _have_served(self) -> None:
        with self._pool.changed:
            if not self.is_served and self.has_waiting():
                self.is_served = True
                self._pool.run_beside_workers(self._serve)

    def _serve(self) -> None:
        assert self._host is not None
        while True:
            is_attentive = self._host.serve(self)
            with self._pool.changed:
                if not (is_attentive and self.has_waiting()):
                    self.is_served = False
                    self._pool.changed.notify_all()
                    return


def _next_due(batch: Batch) -> int | None:
    try:
        return batch.waiting[0].due_at
    except IndexError:  # Another thread may hand it back at any moment.
        return None


def _deadline_of(batch: Batch) -> float:
    """By the monotonic clock. Firings that someone asked for have none."""
    planned = batch.handler.planned
    instants = [claim.instant for claim in batch.waiting if claim.is_first_try]
    if not instants or not planned or planned.deadline is None:
        return float("inf")
    return batch.began + (min(instants) + planned.deadline - batch.claimed_at) / SECOND
