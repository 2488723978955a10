"""Handing back firings that are stored as running here, but that no worker here is running.

A claim whose commit was never answered leaves such a row, and so does a failover that loses a
completion. Nobody else would ever take it over, since this runner's heartbeat is healthy.
"""

from collections.abc import Callable

from duetime.engine.context import RunnerContext
from duetime.engine.running.attempt_log import log_ended_claims
from duetime.engine.running.completion import end_claims
from duetime.engine.running.pool import WorkerPool
from duetime.engine.running.results import interrupted, never_started
from duetime.engine.service import Service
from duetime.model.policies import OnCrash
from duetime.store.states import State
from duetime.store.tables.claims import HeldClaim
from duetime.store.tables.results import AttemptResult


class Auditor(Service):
    def __init__(
        self, context: RunnerContext, pool: WorkerPool, on_ended: Callable[[dict[int, State]], None]
    ) -> None:
        super().__init__()
        self.poll = context.settings.lease
        self._context, self._pool, self._on_ended = context, pool, on_ended

    def step(self) -> None:
        context = self._context
        with context.read() as tx:
            held = tx.claims.held_by(context.id)
        # One that was recorded since the read looks lost too, but its token is then refused.
        if lost := self._pool.not_holding(held):
            with context.transaction() as tx:
                states = end_claims(tx, lost, self._result_for, context.name)
            log_ended_claims(lost, states, "was stored as running, but was not")
            self._on_ended(states)

    def _result_for(self, claim: HeldClaim, on_crash: OnCrash) -> AttemptResult:
        if claim.token in self._pool.failed_claims:
            return never_started(claim)
        return interrupted(claim, on_crash, "the database lost the record of how it ended")
