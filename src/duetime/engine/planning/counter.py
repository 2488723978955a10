"""Counting firings into their occurrences as they end, which is also what releases followers."""

from collections import deque
from collections.abc import Callable, Sequence

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.planning.counting import Counting
from duetime.engine.running.attempt import Attempt
from duetime.engine.service import AGAIN, Service
from duetime.store.tables.uncounted import ALL_SEQS

_REST_PER_STEP, _LONGEST_REST = 10, 250 * MILLISECOND
"""It rests for a multiple of a step's time, since a busy upstream is always waking it."""


class OccurrenceCounter(Service):
    """It serves every schedule, declared here or not, since all that it needs is stored."""

    poll = SECOND

    def __init__(self, context: RunnerContext, on_released: Callable[[], None]) -> None:
        super().__init__()
        self._context, self._on_released = context, on_released
        self._ended: deque[tuple[str, range]] = deque()
        self._rests_until = 0
        self._releases = 0

    def note_recorded(self, attempts: Sequence[Attempt]) -> None:
        """Followers should not wait for the next regular look."""
        for upstream in self._context.model.upstreams:
            if seqs := [each.claim.seq for each in attempts if each.claim.queue == upstream]:
                self._ended.append((upstream, range(min(seqs), max(seqs) + 1)))
                self.wake()

    def step(self) -> int | None:
        began = self._context.monotonic()
        if began < self._rests_until:
            return self._rests_until - began
        ended: dict[str, range] = {}
        for name, seqs in [self._ended.popleft() for _ in range(len(self._ended))]:
            known = ended.get(name, seqs)
            ended[name] = range(min(known.start, seqs.start), max(known.stop, seqs.stop))
        if self._count(ended, None):
            return AGAIN
        now = self._context.monotonic()
        self._rests_until = now + min((now - began) * _REST_PER_STEP, _LONGEST_REST)
        return None

    def catch_up(self) -> bool:
        """For when nothing else is stepping. Returns whether a follower was given anything."""
        self._ended.clear()
        with self._context.read() as tx:
            now, upstreams, before = tx.now, self._context.model.upstreams, self._releases
            listed = tx.uncounted.schedules_among(upstreams) if upstreams else []
        ended = dict.fromkeys(listed, ALL_SEQS)
        while self._count(ended, now):
            ended = {}
        return self._releases > before

    def _count(self, ended: dict[str, range], through: int | None) -> bool:
        """Look at the lists that are due by then, or may hold these. True if there is more."""
        with self._context.read() as tx:
            through = tx.now if through is None else through
            names = {*ended, *tx.uncounted.schedules_due(through)}
        has_more = False
        for name in sorted(names):
            with self._context.transaction() as tx:
                counting = Counting(tx, name)
                if name in ended:
                    tx.uncounted.hasten(name, ended[name], through)
                has_more |= counting.count(through)
            if counting.has_released:
                self._releases += 1
                self._on_released()
                has_more = True  # What was released as skipped may have followers of its own.
        return has_more
