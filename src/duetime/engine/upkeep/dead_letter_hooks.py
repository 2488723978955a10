"""Announcing dead letters, on a thread of its own: a slow pager must not hold up recording."""

from collections import deque
from collections.abc import Callable, Iterable

from duetime.durations import MINUTE
from duetime.engine.heartbeat import Member
from duetime.engine.service import AGAIN, Service
from duetime.store.reports.history import FiringRow

_AT_ONCE = 100


class Notifier(Service):
    poll = MINUTE

    def __init__(self, member: Member, announce: Callable[[FiringRow], None] | None) -> None:
        super().__init__()
        self._member, self._announce = member, announce
        self._dead: deque[int] = deque()

    def add(self, seqs: Iterable[int]) -> None:
        if self._announce:
            self._dead.extend(seqs)
            if self._dead:
                self.wake()

    def step(self) -> int | None:
        if not self._dead or not self._announce:
            return None
        seqs = [self._dead[index] for index in range(min(len(self._dead), _AT_ONCE))]
        with self._member.store.read() as tx:
            rows = tx.history.rows(seqs)
        for _ in seqs:
            self._dead.popleft()
        for row in rows:
            self._announce(row)
        return AGAIN
