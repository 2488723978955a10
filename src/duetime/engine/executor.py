"""What runs claimed firings and records them, under a lease: a runner, or a firing by hand."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from duetime.durations import SECOND
from duetime.engine.heartbeat import Member
from duetime.engine.log import log
from duetime.engine.running import results as outcomes
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.attempt_log import narrate
from duetime.engine.running.pool import Crew
from duetime.engine.running.recorder import Recorder
from duetime.engine.service import AGAIN, OutageTracker, Service, ServiceThread
from duetime.engine.upkeep.cancel_watcher import Recaller
from duetime.engine.upkeep.dead_letter_hooks import Notifier
from duetime.engine.upkeep.rescuer import end_claims, on_crash_of
from duetime.engine.upkeep.watchdog import Watchdog
from duetime.errors import DuetimeError, StoreError
from duetime.store.reports.history import FiringRow
from duetime.store.states import State

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_LAST_WORDS = 3.0
"""Seconds for interrupted work to return, and for a service to finish its step."""


class RunnerFailed(DuetimeError):
    """One of the runner's own threads died, so it stopped."""


class Worker:
    def __init__(
        self,
        member: Member,
        *,
        loop: "AbstractEventLoop | None" = None,
        on_dead_letter: Callable[[FiringRow], None] | None = None,
    ) -> None:
        self.member = member
        self.crew = Crew(member.settings.concurrency, self._on_slot_freed, self.fail, loop)
        self.recorder = Recorder(member, self.crew)
        self.watchdog = Watchdog(member, self.crew)
        self.recaller = Recaller(member, self.crew)
        self.notifier = Notifier(member, on_dead_letter)
        self.outage = OutageTracker(longest_backoff=min(member.settings.lease // 6, 2 * SECOND))
        self.failure: RunnerFailed | None = None
        self.should_stop = threading.Event()
        self.crew.on_deadline = self.watchdog.wake
        self.recorder.observers += [self._on_recorded, narrate]
        self._threads: dict[Service, ServiceThread] = {}

    def keep_going(self, *services: Service) -> None:
        """Give each a thread."""
        for service in services:
            self._threads[service] = ServiceThread(service, self.outage, self.fail)
            self._threads[service].start()

    def fail(self, error: BaseException) -> None:
        """A runner that has lost a thread must not go on looking healthy."""
        name = threading.current_thread().name
        trace = None if isinstance(error, StoreError) else error
        log.critical("the runner is stopping, because %s died: %s", name, error, exc_info=trace)
        self.failure = self.failure or RunnerFailed(f"{name} died: {error}")
        self.should_stop.set()

    def finish(self, drain: int) -> None:
        """Drain, interrupt the rest, flush, and end the heartbeat last."""
        crew = self.crew
        for slot in crew.slots():
            if slot.batch.size > slot.batch.slots:
                crew.hand_back(slot.batch)
        if not crew.wait_until_idle(drain / SECOND):
            crew.interrupt()
            crew.wait_until_idle(_LAST_WORDS)
            crew.abandon()
        self.halt(service for service in list(self._threads) if service is not self.member)
        try:
            if self.member.started_at is not None:
                self._sign_off()
        except StoreError as error:
            log.error("could not sign off, so others take over when the lease passes: %s", error)
        finally:
            self.halt([self.member])
            crew.close()

    def halt(self, services: Iterable[Service]) -> None:
        threads = [self._threads.pop(each) for each in services if each in self._threads]
        for thread in threads:
            thread.ask_to_stop()
        for thread in threads:
            with suppress(RuntimeError):  # Its own thread, when a hook stops the app.
                thread.join(_LAST_WORDS)

    def _sign_off(self) -> None:
        member = self.member
        self.recorder.step()
        self.halt([member])
        with member.transaction() as tx:
            tx.session.lock("revisions")
            held = tx.claims.held_by(member.id)
            results = [outcomes.interruption(h.seq, h.token, on_crash_of(tx, h)) for h in held]
            states = end_claims(tx, held, results, member.name)
            member.leave(tx)
        self._on_ended(states)
        while self.notifier.step() == AGAIN:
            pass

    def _on_slot_freed(self) -> None:
        self.recorder.wake()

    def _on_recorded(self, attempts: Sequence[Attempt]) -> None:
        self._on_ended({a.claim.seq: a.state for a in attempts if a.ending and a.state is not None})

    def _on_ended(self, states: dict[int, State]) -> None:
        """Told of firings that did not simply complete."""
        self.notifier.add(seq for seq, state in states.items() if state == State.DEAD)
