"""Finding old history without reading the same rows again and again.

Queues with different retentions share one table, so no single position divides the rows that may
go from those that must stay. The pruner reads the table once, a window of rows at a time, and notes
when each window can next have something to delete. A pass visits the windows whose time has come,
and then reads on from where the last pass stopped.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from duetime.durations import DAY, MILLISECOND, MINUTE, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.service import Service
from duetime.engine.upkeep.pruning import ROWS_AT_ONCE, prune
from duetime.model.retention import Retentions
from duetime.store.tables.pruning import Window

_BETWEEN_STEPS = 5 * MILLISECOND
_LAST_SEQ = (1 << 63) - 1

_SWEEP_EVERY = DAY
"""Starting afresh finds what no note foresaw, such as a late commit or a dead letter's retry."""


@dataclass(slots=True)
class _Visit:
    after: int
    through: int
    due_at: int | None
    """None once nothing there will ever go."""


class Pruner(Service):
    poll = MINUTE

    def __init__(self, context: RunnerContext) -> None:
        super().__init__()
        self._context = context
        self._retentions = Retentions(context.settings.retention, {})
        self._visits: list[_Visit] = []
        """In the order of their rows."""
        self._read_through = 0
        self._began_at = 0
        self._swept_at: int | None = None
        self._pass: Iterator[None] | None = None

    def step(self) -> int | None:
        """One piece of a pass. None once the pass is over."""
        current, self._pass = self._pass or self._new_pass(), None  # An error ends the pass.
        for _ in current:
            self._pass = current
            return _BETWEEN_STEPS
        return None

    def _new_pass(self) -> Iterator[None]:
        now = self._begin()
        while self._swept_at == now and self._prune_ledger(now) == ROWS_AT_ONCE:
            yield
        for visit in self._visits:
            if visit.due_at is not None and visit.due_at <= now:
                window = self._window(visit.after, visit.through)
                visit.due_at = (yield from prune(self._context, window, now)) if window else None
                yield
        while window := self._window(self._read_through, _LAST_SEQ):
            if window.first_made_at >= now - self._retentions.shortest:
                return
            due_at = yield from prune(self._context, window, now)
            if window.size < ROWS_AT_ONCE:
                return  # The last window is still filling.
            self._visits.append(_Visit(window.after, window.through, due_at))
            self._read_through = window.through
            yield

    def _begin(self) -> int:
        """Drop the notes that no longer hold. Returns the time."""
        with self._context.read() as tx:
            now, retentions = tx.now, self._retentions._replace(own=tx.retention.own())
            unchanged = tx.pruning.unchanged_through(self._read_through, self._began_at)
        if self._swept_at is None or abs(now - self._swept_at) >= _SWEEP_EVERY:
            with self._context.transaction() as tx:
                tx.pruning.lock()
                tx.alerts.forget_untold()
                tx.occurrences.forget_old()
                tx.setbacks.forget_old()
            self._swept_at, unchanged = now, 0
        if retentions != self._retentions:
            unchanged = 0
        self._read_through = unchanged
        while self._visits and self._visits[-1].through > unchanged:
            self._read_through = min(unchanged, self._visits.pop().after)
        self._visits = [visit for visit in self._visits if visit.due_at is not None]
        self._retentions, self._began_at = retentions, now
        self.poll = min(max(retentions.shortest // 4, SECOND), MINUTE)
        return now

    def _prune_ledger(self, now: int) -> int:
        with self._context.transaction() as tx:
            before = now - self._context.settings.retention.finished
            return tx.ledger.forget_old(before, ROWS_AT_ONCE)

    def _window(self, after: int, through: int) -> Window | None:
        with self._context.read() as tx:
            return tx.pruning.window(after, through, ROWS_AT_ONCE)
