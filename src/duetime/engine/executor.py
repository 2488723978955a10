"""Running claimed firings and recording them, under a lease.

A `Runner` adds the services that plan and claim. Firing by hand uses this alone.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from duetime.durations import SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.heartbeat import Heartbeat
from duetime.engine.log import log
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.attempt_log import log_attempts
from duetime.engine.running.batch import Batch
from duetime.engine.running.completion import end_claims
from duetime.engine.running.pool import WorkerPool
from duetime.engine.running.recorder import Recorder
from duetime.engine.running.results import RUNNER_STOPPED
from duetime.engine.service import AGAIN, OutageTracker, Service, ServiceLoop
from duetime.engine.upkeep.cancel_watcher import CancelWatcher
from duetime.engine.upkeep.dead_letter_hooks import DeadLetterHooks
from duetime.engine.upkeep.output_writer import OutputWriter
from duetime.engine.upkeep.watchdog import Watchdog
from duetime.errors import DuetimeError, StoreError
from duetime.store.reports.history import FiringRow
from duetime.store.tables.command_lines import CommandLines

_STOP_TIMEOUT = 3.0
"""Seconds for interrupted work to return, and for the services to finish their steps."""
_TRIES_WHILE_LOCKED = 30


class RunnerFailed(DuetimeError):
    """One of the runner's own threads died, so it stopped."""


class Executor:
    def __init__(self, context: RunnerContext, on_dead_letter: Callable[[FiringRow], None]) -> None:
        self.context = context
        self.heartbeat = Heartbeat(context)
        self.recorder = Recorder(context)
        self.pool = WorkerPool(context, self.recorder.add, self.fail)
        self.watchdog = Watchdog(context, self.pool)
        self.cancel_watcher = CancelWatcher(context, self.pool)
        self.output_writer = OutputWriter(context, self.pool)
        self.dead_letter_hooks = DeadLetterHooks(context, on_dead_letter)
        if context.ad_hoc:  # It declares nothing, but its firings bear these names.
            self.heartbeat.on_enrol.append(lambda tx: CommandLines(tx.session).store(context.model))
        self.pool.on_start += [self.watchdog.watch, self._start_output_writer]
        self.pool.on_room.append(self.recorder.wake)
        self.recorder.observers += [self._on_recorded, log_attempts]
        self.outage = OutageTracker()
        self.failure: RunnerFailed | None = None
        self.should_stop = threading.Event()
        self._loops: dict[Service, ServiceLoop] = {}

    def start_services(self, *services: Service) -> None:
        for service in services:
            loop = self._loops[service] = ServiceLoop(service, self.context, self.outage, self.fail)
            self.context.threads.start_service(loop)

    def stop_services(self, services: Iterable[Service]) -> None:
        loops = [self._loops.pop(each) for each in services if each in self._loops]
        for loop in loops:
            loop.stop()
        self.context.threads.join_services(loops, _STOP_TIMEOUT)

    def fail(self, error: BaseException, name: str = "") -> None:
        """A runner that has lost a thread must not go on looking healthy."""
        name = name or threading.current_thread().name
        trace = None if isinstance(error, StoreError) else error
        log.critical("the runner is stopping, because %s died: %s", name, error, exc_info=trace)
        self.failure = self.failure or RunnerFailed(f"{name} died: {error}")
        self.should_stop.set()

    def finish(self, drain: int) -> None:
        """Wait for running work, interrupt the rest, record it all, and end the heartbeat last."""
        pool = self.pool
        pool.is_closed = True
        for batch in pool.batches():
            if batch.is_claimed_ahead:
                pool.hand_back(batch)
        if not pool.wait_until_idle(drain / SECOND):
            pool.interrupt()
            pool.wait_until_idle(_STOP_TIMEOUT)
        pool.abandon()
        self.stop_services([each for each in self._loops if each is not self.heartbeat])
        try:
            if self.context.started_at is not None:
                self._sign_off()
        except StoreError as error:
            log.error("could not sign off, so others take over when the lease passes: %s", error)
        finally:
            self.stop_services([self.heartbeat])
            self.context.threads.close()

    def _sign_off(self) -> None:
        context = self.context
        for _ in range(_TRIES_WHILE_LOCKED):
            if (wait := self.recorder.step()) is None:
                break
            self.pool.wait_for(lambda: False, wait / SECOND)
        self.stop_services([self.heartbeat])
        with context.transaction() as tx:
            tx.schedules.lock_revisions()
            self.heartbeat.leave(tx)
            result_for = partial(self.pool.result_of_unreported, why=RUNNER_STOPPED)
            states = end_claims(tx, tx.claims.held_by(context.id), result_for, context.name)
        self.dead_letter_hooks.add(states)
        while self.dead_letter_hooks.step() == AGAIN:
            pass

    def _start_output_writer(self, batch: Batch) -> None:
        """With the first command, unless the services are being stepped without threads."""
        is_wanted = batch.handler.work.name.kind == "command" and self.watchdog in self._loops
        if is_wanted and self.output_writer not in self._loops:
            self.start_services(self.output_writer)

    def _on_recorded(self, attempts: Sequence[Attempt]) -> None:
        self.dead_letter_hooks.add({a.claim.seq: a.recorded_as for a in attempts if a.result})
        self.pool.forget(attempts)
