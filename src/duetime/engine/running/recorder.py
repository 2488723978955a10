"""Writing down how attempts ended, in batches."""

import gc
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.log import log
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.completion import complete
from duetime.engine.running.incidents import note_incidents
from duetime.engine.running.results import never_committed, storable, without_unstorable
from duetime.engine.running.verdict_entries import enter_verdicts
from duetime.engine.service import Service
from duetime.store.states import State
from duetime.store.tables.results import KeptRow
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
        self._confirm([a for a in attempts if a.has_written_completion and not a.result])
        # Completing these again would hide from the auditor a failover that lost their writes.
        for attempt in attempts:
            if attempt.has_completed_itself and not attempt.result:
                attempt.recorded_as = State.COMPLETED
        locked = []
        unwritten = [a for a in attempts if a.result or not a.has_completed_itself]
        keeping = [attempt for attempt in attempts if attempt.kept]
        if unwritten or keeping:
            with self._context.transaction() as tx:
                locked = self._write(tx, unwritten) if unwritten else []
                tx.results.keep(_kept(keeping), self._context.id)
        self._unwritten = locked
        recorded = [each for each in attempts if each not in locked] if locked else attempts
        try:
            self._unpark_behind(recorded)
        finally:
            self._tell_observers(recorded)
        return _WHILE_LOCKED if locked else None

    def _confirm(self, attempts: list[Attempt]) -> None:
        """Find out whether the work committed the completions that it wrote."""
        if not (attempts := [attempt for attempt in attempts if not attempt.is_confirmed]):
            return
        with self._context.read() as tx:
            statuses = tx.claims.statuses([attempt.claim.seq for attempt in attempts])
        for attempt in attempts:
            status = statuses.get(attempt.claim.seq)
            attempt.is_confirmed = not status or status.is_completed_by(self._context.id)
            if not attempt.is_confirmed:
                attempt.result = never_committed(attempt)
        if not all(attempt.is_confirmed for attempt in attempts):
            gc.collect()  # A connection that the work dropped holds its locks until it is freed.

    def _tell_observers(self, recorded: list[Attempt]) -> None:
        for observer in self.observers:
            try:
                observer(recorded)
            except Exception:
                log.exception("the attempts are recorded, but an observer of them failed")

    def _write(self, tx: Transaction, attempts: list[Attempt]) -> list[Attempt]:
        """Sets each one's `recorded_as`. Returns those whose rows another transaction holds."""
        # A write whose commit went unanswered may have been kept, and its repeat is then refused.
        written = {attempt: attempt.recorded_as for attempt in attempts if attempt.recorded_as}
        plain = [attempt for attempt in attempts if not attempt.result]
        completed = complete(tx, [(a.claim.seq, a.batch.token) for a in plain], skip_locked=True)
        states = tx.results.settle([a.result for a in attempts if a.result], self._context.name)
        settled = [a for a in attempts if a.claim.seq in states] if states else []
        enter_verdicts(tx, [a for a in settled if a.verdict])
        note_incidents(
            tx,
            ((a.claim, a.result, states[a.claim.seq]) for a in settled if a.result),
            mailed=(a.claim.seq for a in settled if a.batch.handler.work.mails_output),
        )
        all_completed = State.COMPLETED if completed == len(plain) else None
        for attempt in attempts:
            attempt.recorded_as = states.get(attempt.claim.seq) if attempt.result else all_completed
        in_doubt = [attempt for attempt in attempts if attempt.recorded_as is None]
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
                    attempt.recorded_as = status.state
        return locked

    def _unpark_behind(self, attempts: list[Attempt]) -> None:
        """After the commit, so that this sees a new parked firing or its parker sees the end."""
        if claims := [attempt.claim for attempt in attempts if attempt.claim.revision is not None]:
            with self._context.read() as tx:
                has_parked = tx.claims.has_parked({claim.queue for claim in claims})
            if has_parked:
                with self._context.transaction() as tx:
                    tx.claims.unpark(claim.queued_target for claim in claims)


def _kept(attempts: list[Attempt]) -> Iterator[KeptRow]:
    """An attempt that was handed back has nothing, and must not erase what an earlier one left."""
    for attempt in attempts:
        assert attempt.kept is not None
        result, why, logs = attempt.kept.result, attempt.kept.why_no_result, attempt.kept.logs
        if attempt.recorded_as is not None and (result or why or logs is not None):
            logs = logs and without_unstorable(logs)
            claim = attempt.claim
            yield KeptRow(
                claim.seq, claim.occurrence_key, claim.target, result, why and storable(why), logs
            )
