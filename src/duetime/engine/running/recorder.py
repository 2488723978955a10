"""Writing down how attempts ended, in batches."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from duetime.durations import SECOND
from duetime.engine.heartbeat import Member
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.pool import Crew
from duetime.engine.service import Service
from duetime.store.states import State
from duetime.store.transaction import Transaction

Observer = Callable[[Sequence[Attempt]], None]
"""Told of attempts once they are recorded. It must be quick."""


class Recorder(Service):
    poll = 5 * SECOND

    def __init__(self, member: Member, crew: Crew) -> None:
        super().__init__()
        self.observers: list[Observer] = []
        self._member, self._crew = member, crew
        self._unwritten: list[Attempt] = []
        """Kept through an outage, however long."""
        self._turn = threading.Lock()

    def holder(self) -> Callable[[int], bool]:
        """A test for whether a row's attempt has ended here, but is not yet written."""

        @cache
        def held() -> set[int]:
            ended = [*self._crew.finished.copy(), *self._unwritten]
            return {attempt.claim.seq for attempt in ended}

        return lambda seq: seq in held()

    def step(self) -> None:
        if self._crew.finished or self._unwritten:
            with self.transaction():
                pass

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """One that begins by recording what has ended. Sharing it saves a wait for the disk."""
        with self._turn:
            with self._member.transaction() as tx:
                attempts = self._collect()
                counts = self._write(tx, attempts) if attempts else None
                yield tx
            self._unwritten = []
            if counts:
                self._crew.recorded(counts, attempts)
                for observer in self.observers:
                    observer(attempts)

    def _collect(self) -> list[Attempt]:
        # Copied before they are removed, so that `holder` finds each in one place or the other.
        finished = self._crew.finished
        arrived = finished.copy()
        self._unwritten += arrived
        for _ in arrived:
            finished.popleft()
        return self._unwritten

    def _write(self, tx: Transaction, attempts: list[Attempt]) -> Counter[str]:
        completed: dict[int, list[int]] = defaultdict(list)
        for attempt in attempts:
            if attempt.ending is None:
                completed[attempt.batch.token].append(attempt.claim.seq)
            attempt.state = State.COMPLETED
        others = [attempt for attempt in attempts if attempt.ending]
        written = sum(tx.results.complete(seqs, token) for token, seqs in completed.items())
        states = tx.results.settle([a.ending for a in others if a.ending], self._member.name)
        for attempt in others:
            attempt.state = states.get(attempt.claim.seq)
        if written + len(states) < len(attempts):
            self._explain_the_fenced(tx, [a for a in attempts if a.claim.seq not in states])
        batches = Counter([attempt.batch for attempt in attempts])
        if schedules := {batch.queue for batch in batches if batch.job.planned}:
            tx.claims.release(schedules, [attempt.claim.seq for attempt in attempts])
        counts: Counter[str] = Counter()
        for batch, count in batches.items():
            counts[batch.queue] += count
        return counts

    def _explain_the_fenced(self, tx: Transaction, attempts: list[Attempt]) -> None:
        """Either `fire.transaction()` has completed it, or another runner has taken it."""
        ours = tx.claims.completed_by(self._member.id, [each.claim.seq for each in attempts])
        for attempt in attempts:
            attempt.state = State.COMPLETED if attempt.claim.seq in ours else None
