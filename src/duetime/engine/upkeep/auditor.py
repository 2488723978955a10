"""Handing back firings that are stored as running here, but that no worker here is running.

A claim whose commit was never answered leaves such a row, and so does a failover that loses a
completion. Nobody else would ever take it over, since this runner's heartbeat is healthy.

It also stores what the runner knows of hung work, for the report.
"""

from collections.abc import Callable
from functools import partial

from duetime.engine.context import RunnerContext
from duetime.engine.running.attempt_log import log_ended_claims
from duetime.engine.running.completion import end_claims
from duetime.engine.running.pool import WorkerPool
from duetime.engine.service import Service
from duetime.engine.upkeep.hung_workers import HungWorkers
from duetime.store.states import State


class Auditor(Service):
    def __init__(
        self,
        context: RunnerContext,
        pool: WorkerPool,
        hung: HungWorkers,
        on_ended: Callable[[dict[int, State]], None],
    ) -> None:
        super().__init__()
        self.poll = context.settings.lease
        self._context, self._pool, self._hung, self._on_ended = context, pool, hung, on_ended

    def step(self) -> None:
        context = self._context
        with context.read() as tx:
            held, published = tx.claims.held_by(context.id), tx.runners.hung().get(context.id)
        # One that was recorded since the read looks lost too, but its token is then refused.
        if lost := self._pool.not_holding(held):
            why = "the database lost the record of how it ended"
            result_for = partial(self._pool.result_of_unreported, why=why)
            with context.transaction() as tx:
                states = end_claims(tx, lost, result_for, context.name)
            log_ended_claims(lost, states, "was stored as running, but was not")
            self._on_ended(states)
        if (status := self._hung.status) != published:
            with context.transaction() as tx:
                tx.runners.set_hung(context.id, status)
