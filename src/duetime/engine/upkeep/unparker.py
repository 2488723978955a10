"""Finding parked firings that nothing blocks any longer.

The recorder unparks a firing just after it commits the end of its blocker. This catches those that
a crash or a failover left between the two.
"""

from duetime.durations import MILLISECOND
from duetime.engine.context import RunnerContext
from duetime.engine.service import Service

_PAGE = 1_000
_BETWEEN_PAGES = 100 * MILLISECOND
_START = ("", 0)


class Unparker(Service):
    def __init__(self, context: RunnerContext) -> None:
        super().__init__()
        self.poll = context.settings.lease
        self._context = context
        self._after = _START

    def step(self) -> int | None:
        with self._context.read() as tx:
            page = tx.claims.parked(self._after, _PAGE)
        if page:
            with self._context.transaction() as tx:
                tx.claims.unpark(claim.queued_target for claim in page)
        self._after = (page[-1].queue, page[-1].seq) if len(page) == _PAGE else _START
        return None if self._after == _START else _BETWEEN_PAGES
