"""Writing down how attempts ended, in batches."""

from collections import deque
from collections.abc import Callable, Sequence

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.log import log
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.completion import complete
from duetime.engine.service import Service
from duetime.store.states import State
from duetime.store.transaction import Transaction

Observer = Callable[[Sequence[Attempt]], None]
"""Told of attempts once they are recorded. It must be quick."""

_WHILE_LOCKED = 100 * MILLISECOND


class Recorder(Service):
    poll = 5 * SECOND

    def __init__(self, context: RunnerContext) -> None:
        super().__init__()
        self.observers: list[Observer] = []
        self._context = context
        self._arrived: deque[Attempt] = deque()
        self._unwritten: list[Attempt] = []
        """Kept until they are written, however long an outage or a lock lasts."""

    @property
    def has_work(self) -> bool:
        return bool(self._arrived)

    def add(self, attempt: Attempt) -> None:
        """From any thread. It is written when the recorder is next woken."""
        self._arrived.append(attempt)

    def step(self) -> int | None:
        self._unwritten += [self._arrived.popleft() for _ in range(len(self._arrived))]
        if not (attempts := self._unwritten):
            return None
        # Completing these again would hide from the auditor a failover that lost their writes.
        for attempt in attempts:
            if attempt.has_completed_itself and not attempt.result:
                attempt.state = State.COMPLETED
        locked = []
        if unwritten := [a for a in attempts if a.result or not a.has_completed_itself]:
            with self._context.transaction() as tx:
                locked = self._write(tx, unwritten)
        self._unwritten = locked
        recorded = [each for each in attempts if each not in locked] if locked else attempts
        try:
            self._unpark_behind(recorded)
        finally:
            self._tell_observers(recorded)
        return _WHILE_LOCKED if locked else None

    def _tell_observers(self, recorded: list[Attempt]) -> None:
        for observer in self.observers:
            try:
                observer(recorded)
            except Exception:
                log.exception("the attempts are recorded, but an observer of them failed")

    def _write(self, tx: Transaction, attempts: list[Attempt]) -> list[Attempt]:
        """Sets each attempt's `state`. Returns those whose rows another transaction has locked."""
        # A write whose commit went unanswered may have been kept, and its repeat is then refused.
        written = {attempt: attempt.state for attempt in attempts if attempt.state}
        plain = [attempt for attempt in attempts if not attempt.result]
        completed = complete(tx, [(a.claim.seq, a.batch.token) for a in plain], skip_locked=True)
        states = tx.results.settle([a.result for a in attempts if a.result], self._context.name)
        all_completed = State.COMPLETED if completed == len(plain) else None
        for attempt in attempts:
            attempt.state = states.get(attempt.claim.seq) if attempt.result else all_completed
        in_doubt = [attempt for attempt in attempts if attempt.state is None]
        statuses = tx.claims.statuses([a.claim.seq for a in in_doubt]) if in_doubt else {}
        locked = []
        for attempt in in_doubt:
            if status := statuses.get(attempt.claim.seq):
                if status.token == attempt.batch.token:
                    locked.append(attempt)
                elif status.runner == self._context.id and status.state in (
                    State.COMPLETED,
                    written.get(attempt),
                ):
                    attempt.state = status.state
        return locked

    def _unpark_behind(self, attempts: list[Attempt]) -> None:
        """After the commit, so that this sees a new parked firing or its parker sees the end."""
        if claims := [attempt.claim for attempt in attempts if attempt.claim.revision is not None]:
            with self._context.read() as tx:
                has_parked = tx.claims.has_parked({claim.queue for claim in claims})
            if has_parked:
                with self._context.transaction() as tx:
                    tx.claims.unpark(claim.queued_target for claim in claims)
