"""Finding out when an edit of a recurrence was committed, which no database records.

It was later than the last look that showed no unconfirmed edit. The planner looks at each step.
While it waits for SQLite's write lock, which the edit may be holding, this looks in its place.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from duetime.durations import MILLISECOND, MINUTE
from duetime.engine.context import RunnerContext
from duetime.engine.service import Service
from duetime.store.tables.recurrence_sets import Head, RecurrenceSet
from duetime.store.transaction import Transaction

_BETWEEN_LOOKS = 100 * MILLISECOND


class _Look(NamedTuple):
    at: int
    attended_at: int
    """The set's, as the look saw it."""


class RecurrenceLookout(Service):
    poll = MINUTE

    def __init__(self, context: RunnerContext) -> None:
        super().__init__()
        self._context = context
        self._looks: dict[str, _Look] = {}
        self._stands_in_from: int | None = None

    def look(self, tx: Transaction, names: list[str]) -> list[tuple[RecurrenceSet, Head]]:
        now, heads = tx.now, tx.recurrence_sets.heads(names)
        found = [(each, heads[name]) for name, each in tx.recurrence_sets.named(heads).items()]
        for each, head in found:
            if not head.has_unconfirmed:
                self._looks[each.schedule] = _Look(now, head.attended_at)
        return found

    def note(self, recurrences: RecurrenceSet, now: int) -> None:
        """A look counts only if the set is as it saw it: a failover may undo confirmations."""
        look = self._looks.pop(recurrences.schedule, None)
        if look and look.attended_at == recurrences.attended_at:
            recurrences.unseen_at = look.at
        if recurrences.unseen_at > now:  # The clock was set back.
            recurrences.unseen_at = 0

    @contextmanager
    def standing_in(self) -> Iterator[None]:
        self._stands_in_from = self._context.monotonic() + _BETWEEN_LOOKS
        self.wake()
        try:
            yield
        finally:
            self._stands_in_from = None

    def step(self) -> int | None:
        if (start := self._stands_in_from) is None:
            return None
        if self._context.monotonic() >= start:
            with self._context.read() as tx:
                self.look(tx, self._context.model.with_recurrences())
        return _BETWEEN_LOOKS
