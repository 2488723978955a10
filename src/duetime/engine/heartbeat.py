"""Keeping a runner's lease, and telling the others what it declares."""

from collections.abc import Callable
from contextlib import suppress

import msgspec

from duetime.cadence import zone_data_version
from duetime.engine.context import RunnerContext
from duetime.engine.planning import reconciler
from duetime.engine.service import Service
from duetime.model.declared import Model
from duetime.model.identity import TIMER_QUEUE
from duetime.model.retention import own_retention
from duetime.store.tables.runners import RunnerRow
from duetime.store.transaction import Transaction
from duetime.times import LATEST


class _RollBack(Exception):
    """Ends a rehearsal's transaction."""


class Heartbeat(Service):
    def __init__(self, context: RunnerContext) -> None:
        super().__init__()
        self.poll = context.settings.heartbeat_interval
        self.on_started: Callable[[], None] = lambda: None
        self.on_enrol: list[Callable[[Transaction], None]] = []
        self._context = context
        self._declared: Model | None = None
        self._first_tried_at: int | None = None

    @property
    def has_declared(self) -> bool:
        return self._context.model is self._declared

    def step(self) -> None:
        """The first beat, or one after the others have given the runner up, also enrols it."""
        context, model = self._context, self._context.model
        if self._first_tried_at is None:
            self._first_tried_at = context.monotonic()
        with context.store.transaction(context.store_timeout, for_heartbeat=True) as tx:
            now = tx.now
            if context.started_at is None:
                context.check_clock(now, tx.runners.last_heartbeat() or LATEST)
                was_delayed = (
                    context.monotonic() - self._first_tried_at > context.settings.lease // 2
                )
                context.steady_since = now if was_delayed else tx.runners.database_started_at() or 0
            else:
                context.check_clock(now, context.heartbeat_at)
                if not context.is_steady(now):
                    context.steady_since = now
            if model is not self._declared or not tx.runners.beat(context.id, context.busy_at):
                self._enrol(tx, model)
            now = tx.now  # Enrolling may have waited for a lock.
        context.heartbeat_at, self._declared = now, model
        context.clock_offset = now - context.monotonic()
        if context.started_at is None:
            context.started_at = now
            self.on_started()

    def rehearse(self, model: Model) -> None:
        """Raise what declaring `model` would, as for a rename that the records contradict."""
        with suppress(_RollBack), self._context.transaction() as tx:
            reconciler.declare(tx, self._row(tx, model), model, is_start=False)
            raise _RollBack

    def leave(self, tx: Transaction) -> None:
        tx.runners.leave(self._context.id)
        if not self._context.ad_hoc:
            reconciler.reconcile(tx, self._context.name)

    def _enrol(self, tx: Transaction, model: Model) -> None:
        context = self._context
        for listener in self.on_enrol:
            listener(tx)
        row = self._row(tx, model)
        if context.ad_hoc:
            tx.runners.enrol(row, ())
        else:
            reconciler.declare(tx, row, model, is_start=context.started_at is None)
            use_cases = model.use_cases()
            timers = {TIMER_QUEUE + name: own_retention(work) for name, work in use_cases.items()}
            tx.retention.declare(context.id, context.settings.retention, timers)
        tx.limits.declare(context.id, model.limits.values())
        tx.formats.note_runner(context.id)

    def _row(self, tx: Transaction, model: Model) -> RunnerRow:
        context = self._context
        return RunnerRow(
            context.id,
            context.name,
            int(context.ad_hoc),
            context.started_at or tx.now,
            tx.now,
            context.settings.lease,
            zone_data_version(),
            msgspec.json.encode([] if context.ad_hoc else list(model.use_cases())).decode(),
        )
