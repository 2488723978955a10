"""Running the firings in this process, under a lease like a runner's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from duetime.durations import SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.environment import Environment
from duetime.engine.executor import Executor
from duetime.engine.planning.following import fill_upstream
from duetime.engine.running.allocation import LARGEST_BATCH
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.batch import Batch
from duetime.engine.running.handlers import Handlers
from duetime.engine.running.limit_gate import LimitGate, start_within
from duetime.engine.threads import Threads
from duetime.operations.actions.by_hand.inserter import Inserter
from duetime.operations.actions.by_hand.request import Fired
from duetime.operations.context import AppContext
from duetime.status import Status

_EXAMPLES = 10
_PATIENCE = 10 * SECOND
"""What a limit would hold for longer than this is left for a runner."""


class InPlace(Executor):
    def __init__(self, app: AppContext, inserter: Inserter, environment: Environment) -> None:
        settings = replace(app.settings, trust_clock=inserter.request.force)
        context = RunnerContext(
            app.store,
            app.model,
            settings,
            Threads(),
            app.random,
            environment=environment,
            ad_hoc=True,
        )
        super().__init__(context, partial(app.announce, environment))
        self.recorder.observers.insert(0, self._tally)
        self._app, self._inserter, self._handlers = app, inserter, Handlers(app.model)
        self._work = app.model.works[inserter.schedule.work]
        self._examples: list[int] = []
        self._claimed_at = self._held_until = context.monotonic()

    def run(self, on_progress: Callable[[Fired], None]) -> list[int]:
        """Returns the rows to show: the only one, or a few that did not complete."""
        inserter, pool, drain = self._inserter, self.pool, 0
        self.heartbeat.step()
        try:
            self.start_services(self.heartbeat, self.recorder, self.watchdog)
            self.start_services(self.cancel_watcher, self.dead_letter_hooks)
            while not self.failure and (self._has_more() or pool.batches()):
                has_claimed = self._has_more() and self._claim_next()
                if not has_claimed and not pool.hosted.serve_here():
                    with pool.changed:
                        pool.changed.wait(0.02)
                on_progress(inserter.fired)
            drain = self.context.settings.drain  # Not reached on Ctrl-C, which waits for nothing.
        finally:
            self.finish(drain)
            if not self._app.runner:
                self._work.close()
        if self.failure:
            raise self.failure
        return self._examples

    def _has_more(self) -> bool:
        # Nobody moves a fake clock while this waits.
        patience = 0 if self.context.store.clock else _PATIENCE
        is_held_for_long = self._held_until > self._claimed_at + patience
        return not self._inserter.is_done and not is_held_for_long

    def _claim_next(self) -> bool:
        context, pool, schedule = self.context, self.pool, self._inserter.declared
        if context.monotonic() < self._held_until:
            return False
        workers = 0 if self._work.host else pool.size - len(pool.workers())
        queue = self._inserter.schedule.name
        within = start_within(context.model, schedule.name)
        each = pool.pace.firings_per_worker(queue, within) if schedule.on_crash == "rerun" else 1
        room = pool.hosted.room() if self._work.host else workers * each
        if room <= 0 or sum(len(batch.unrecorded) for batch in pool.batches()) > LARGEST_BATCH:
            return False
        token = context.random_id()
        with pool.claiming(token) as batches, context.transaction() as tx:
            gate = LimitGate(tx, context.model, [schedule.name])
            room = gate.room(schedule.name, min(room, LARGEST_BATCH))
            seqs = self._inserter.insert_next(tx, room) if room else []
            gate.take(schedule.name, len(seqs) if room else 1)
            for hold in gate.write().values():
                if not (hold.is_for_an_ending and pool.batches()):
                    self._held_until = context.monotonic() + hold.length
            if not seqs:
                return False
            self._claimed_at = context.monotonic()
            claims = tx.claims.by_seq(seqs)
            tx.claims.start(seqs, context.id, token)
            handler = self._handlers.get(tx, schedule.name, claims[0].revision)
            fill_upstream(tx, handler.planned, claims)
            batches.append(
                Batch(context, handler, claims, token=token, claimed_at=tx.now, workers=workers)
            )
        return True

    def _tally(self, attempts: Sequence[Attempt]) -> None:
        for attempt in attempts:
            status = Status.RUNNING if attempt.recorded_as is None else attempt.recorded_as.status
            self._inserter.fired.counts[status] += 1
            is_notable = self._inserter.is_single or status != Status.COMPLETED
            if is_notable and len(self._examples) < _EXAMPLES:
                self._examples.append(attempt.claim.seq)
