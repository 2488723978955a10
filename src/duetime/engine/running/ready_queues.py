"""Which queues have ready firings, in the order of their turns."""

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.running.handlers import work_for

POLL = 80 * MILLISECOND
"""The longest that another process's firing goes unnoticed, as long as looking is cheap."""
_POLL_PER_QUEUE = 100
"""With thousands of queues waiting, looking is itself work, and is done less often."""


class ReadyQueues:
    def __init__(self, context: RunnerContext) -> None:
        self.due: dict[str, None] = {}
        """An ordered set. A queue leaves it for its turn, and joins the end if it may have more."""
        self.is_stale = True
        self.poll = POLL
        self.next_due_at: int | None = None
        """By the monotonic clock, when the first firing that is not ready yet will be."""
        self.found_due_at = 0
        """By the store's clock, when it last found a firing ready."""
        self._context = context
        self._stale_at = 0

    def refresh(self) -> None:
        """Ask the store, unless its last answer is recent and leaves the dispatcher work to do."""
        context = self._context
        if self.due and not self.is_stale and context.monotonic() < self._stale_at:
            return
        self.is_stale = False
        with context.read() as tx:
            heads = [
                head for head in tx.claims.queue_heads() if work_for(context.model, head.queue)
            ]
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
