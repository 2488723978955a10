"""Which queues have ready firings, in the order of their turns.

While any connection holds an old snapshot, PostgreSQL keeps an index entry for every firing that
has been ready since, and a sweep from the start of the index passes them all. So once sweeps are
slow they are made less often, and the looks between them start from a floor that moves.
"""

from collections import deque

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.running.handlers import work_for
from duetime.model.identity import TIMER_QUEUE, is_timer_queue
from duetime.store.tables.claims import QueueHead

POLL = 80 * MILLISECOND
"""The longest that another process's firing goes unnoticed, as long as looking is cheap."""
_POLL_PER_QUEUE = 100
"""With thousands of queues waiting, looking is itself work, and is done less often."""

NO_FLOOR = -(1 << 62)
_FLOOR_MARGIN = 250 * MILLISECOND
"""A firing that is committed later than this after it became ready may wait for a sweep."""
_SLOW_SWEEP = 2 * MILLISECOND
_TIME_BETWEEN_SWEEPS = 50
"""As a multiple of the time that one wastes."""
_LONGEST_BETWEEN_SWEEPS = 5 * SECOND
_MOST_FLOORS = 1_000


class ReadyQueues:
    def __init__(self, context: RunnerContext) -> None:
        self.due: dict[str, None] = {}
        """An ordered set. A queue leaves it for its turn, and joins the end if it may have more."""
        self.poll = POLL
        self.next_due_at: int | None = None
        """By the monotonic clock, when the first firing that is not ready yet will be."""
        self.found_due_at = 0
        """By the store's clock, when it last found a firing ready."""
        self._context = context
        self._arrivals: deque[int] = deque()
        self._heads: dict[str, int] = {}
        self._floor = NO_FLOOR
        """For the queues that had no head."""
        self._stale_at = self._sweep_at = 0
        self._quickest_look = _LONGEST_BETWEEN_SWEEPS
        """About a round trip, which is no waste."""
        self._last_waste = 0

    def add(self, ready_at: int) -> None:
        """From any thread: there are new firings, of which none is ready before this."""
        self._arrivals.append(ready_at)

    def floor_for_claims(self, queue: str) -> int:
        """A schedule has none, since its firings must be judged for overlap in order."""
        return self._floor_of(queue) if is_timer_queue(queue) else NO_FLOOR

    def refresh(self) -> None:
        """Ask the store, unless its last answer is recent and leaves the dispatcher work to do."""
        context = self._context
        if self.due and not self._arrivals and context.monotonic() < self._stale_at:
            return
        arrivals = [self._arrivals.popleft() for _ in range(len(self._arrivals))]
        if min(arrivals, default=self._floor) < self._floor:
            self._sweep_at = 0
        heads = [head for head in self._look() if work_for(context.model, head.queue)]
        self._heads = {head.queue: head.ready_at for head in heads}
        for head in heads:
            if head.wait <= 0:
                self.due[head.queue] = None
                self.found_due_at = head.ready_at - head.wait
        # Read after the query, so that the store's clock has surely come as far by then.
        now = context.monotonic()
        soonest = min((head.wait for head in heads if head.wait > 0), default=None)
        self.next_due_at = None if soonest is None else now + soonest
        self.poll = min(max(POLL, _POLL_PER_QUEUE * len(heads)), SECOND)
        self._stale_at = now + min(self.poll, soonest or self.poll)

    def _look(self) -> list[QueueHead]:
        context, model = self._context, self._context.model
        has_few_queues = len(model.works) + len(model.schedules) <= _MOST_FLOORS
        is_sweep = context.monotonic() >= self._sweep_at or not has_few_queues
        with context.read() as tx:
            began, claims = context.monotonic(), tx.claims
            heads = claims.queue_heads() if is_sweep else claims.queue_heads_from(self._floors())
        took = context.monotonic() - began
        self._floor = began + context.clock_offset - _FLOOR_MARGIN
        self._quickest_look = min(self._quickest_look, took)
        if is_sweep:
            self._plan_next_sweep(began, took - self._quickest_look)
        return heads

    def _plan_next_sweep(self, now: int, waste: int) -> None:
        # The lesser of two, since one can be slow by chance.
        steady_waste, self._last_waste = min(waste, self._last_waste), waste
        if steady_waste > _SLOW_SWEEP and self._context.store.location.is_postgres:
            self._sweep_at = now + min(steady_waste * _TIME_BETWEEN_SWEEPS, _LONGEST_BETWEEN_SWEEPS)

    def _floors(self) -> list[tuple[str, int]]:
        model = self._context.model
        timers = [TIMER_QUEUE + name for name in model.use_cases()]
        return [(queue, self._floor_of(queue)) for queue in (*model.schedules, *timers)]

    def _floor_of(self, queue: str) -> int:
        return min(self._floor, self._heads.get(queue, self._floor))
