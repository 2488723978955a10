"""Announcing dead letters, on a thread of its own: a slow pager must not hold up recording."""

from collections import deque
from collections.abc import Callable, Mapping

from duetime.durations import MINUTE
from duetime.engine.context import RunnerContext
from duetime.engine.service import AGAIN, Service
from duetime.store.reports.history import FiringRow
from duetime.store.states import State

_AT_ONCE = 100


class DeadLetterHooks(Service):
    poll = MINUTE

    def __init__(self, context: RunnerContext, announce: Callable[[FiringRow], None]) -> None:
        super().__init__()
        self._context, self._announce = context, announce
        self._dead: deque[int] = deque()

    def add(self, states: Mapping[int, State | None]) -> None:
        """Takes the new states of some firings, and announces the dead ones."""
        self._dead.extend(seq for seq, state in states.items() if state == State.DEAD)
        if self._dead:
            self.wake()

    def step(self) -> int | None:
        if not self._dead:
            return None
        seqs = [self._dead[index] for index in range(min(len(self._dead), _AT_ONCE))]
        with self._context.read() as tx:
            rows = tx.history.rows(seqs)
        for _ in seqs:
            self._dead.popleft()
        for row in rows:
            self._announce(row)
        return AGAIN
