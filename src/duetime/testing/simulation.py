"""The real engine under a fake clock, leaping from one due time to the next."""

import asyncio
import os
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from duetime.app import App
from duetime.durations import DAY, SECOND, Duration, parse_duration
from duetime.engine.coroutines import on_own_thread
from duetime.engine.runner import Runner
from duetime.engine.service import AGAIN, Service
from duetime.engine.threads import Threads
from duetime.errors import StoreUnavailable, UsageError
from duetime.monitoring.alerts.urls import urls_of
from duetime.store import Location
from duetime.store.sqlite.store import SqliteStore
from duetime.store.store import USER_TRANSACTION
from duetime.testing.manual_clock import ManualClock
from duetime.timers.coroutines import CoroutineRunner, is_current
from duetime.times import Time, parse_time, to_datetime
from duetime.work.orm import loaded_orm

# The one runner never loses its lease, so a leap needs no heartbeats along the way.
_LONGEST_LEAP = 30 * DAY
_LEASE = 10 * _LONGEST_LEAP


class Simulation:
    """Inside the block, `app` uses a fake clock and a throwaway store. Work really runs."""

    def __init__(
        self,
        app: App,
        start: Time = "2026-01-01T00:00:00Z",
        *,
        db: str | os.PathLike[str] | None = None,
        concurrency: int = 16,
        trust_clock: bool = False,
        notify: str | Sequence[str] = (),
    ) -> None:
        """`db` replaces the throwaway store, for work that needs its own tables or PostgreSQL.

        Alerts are really sent, so only to `notify`, and never to the environment's URLs.
        """
        self._urls = urls_of(notify or ())
        self.clock = ManualClock(start)
        self._context, self._db = app._context.root, db
        self._settings = replace(
            self._context.settings,
            concurrency=concurrency,
            lease=_LEASE,
            drain=0,
            trust_clock=trust_clock,
        )
        self._now = parse_time(start)
        self._runner: Runner | None = None
        self._sleepers: dict[Future[None], int] = {}
        self._chores_at = 0
        self._is_settling = False
        self._cleanup: ExitStack | None = None
        self._hosts_loop: asyncio.AbstractEventLoop | None = None

    @property
    def now(self) -> datetime:
        """The simulated time, in UTC."""
        return to_datetime(self._now)

    @property
    def db(self) -> str:
        """The path or URL of the database in use."""
        return self._context.store.location.address

    def __enter__(self) -> Self:
        self._context.require_no_runner()
        with ExitStack() as cleanup:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="duetime-"))
            given = Location(self._db) if self._db else None
            spare = Location(Path(folder, "duetime.db"))
            store = self._context.simulated_store(given, spare, self.clock)
            if isinstance(store, SqliteStore):
                store.durable = False
            cleanup.callback(store.close)
            real_store = self._context.swap_store(store)
            cleanup.callback(self._context.swap_store, real_store)
            # One loop throughout, so that a client which is tied to it outlasts an outage.
            self._coroutines = CoroutineRunner(self._hosts_loop)
            cleanup.callback(self._coroutines.close)
            cleanup.callback(self._stop_runner)
            self._start_runner()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        cleanup, self._cleanup = self._cleanup, None
        if cleanup:
            cleanup.close()

    async def __aenter__(self) -> Self:
        """Coroutines then run on the caller's loop. Drive it through `aio`."""
        self._hosts_loop = asyncio.get_running_loop()
        return await on_own_thread(self.__enter__)

    async def __aexit__(self, *_: object) -> None:
        try:
            await on_own_thread(self.__exit__)
        finally:
            self._hosts_loop = None

    @property
    def aio(self) -> "AsyncSimulation":
        """`advance` and `outage`, as coroutines."""
        return AsyncSimulation(self)

    def advance(self, duration: Duration) -> None:
        """Let time pass with a runner up. What is due at the very end runs too."""
        end = self._now + parse_duration(duration)
        self._require_block()
        while runner := self._start_runner():
            self._is_settling = True
            try:
                wait = self._settle(runner)
            finally:
                self._is_settling = False
            if self._now >= end:
                self._do_chores(runner)
                break
            self._move_to(min(end, self._now + min(wait or _LONGEST_LEAP, _LONGEST_LEAP)))
        self._move_to(end)

    def outage(self, duration: Duration) -> None:
        """Let time pass with no runner. Work that is asleep is interrupted."""
        end = self._now + parse_duration(duration)
        self._require_block()
        if self._runner:
            self._runner.tenant_reader.step()
        self._stop_runner()
        self._move_to(end)

    def sleep(self, duration: Duration) -> Any:
        """Call this from work, or await it in a coroutine, to take that much simulated time."""
        if not self._runner or not self._runner.pool.workers():
            raise UsageError("sim.sleep is for work that `advance` runs. In a test, use advance.")
        if USER_TRANSACTION.get() and not self._context.store.location.is_postgres:
            raise UsageError("sim.sleep cannot hold SQLite's write lock: sleep before the block")
        woken: Future[None] = Future()
        wake_at, orm = self._now + parse_duration(duration), loaded_orm()
        resume = orm.resume_turn if orm and orm.give_up_turn() else None
        with self._runner.pool.changed:
            self._sleepers[woken] = wake_at
            self._runner.pool.changed.notify_all()
        with suppress(RuntimeError):
            asleep = asyncio.wrap_future(woken, loop=asyncio.get_running_loop())
            return _and_then(asleep, resume) if resume else asleep
        woken.result()
        return resume and resume()

    def _require_block(self) -> None:
        if self._cleanup is None:
            raise UsageError("a simulation works inside its block: with Simulation(app) as sim")
        if self._hosts_loop and is_current(self._hosts_loop):
            raise UsageError(
                "this would block the loop that the work needs. Under `async with`, use"
                " await sim.aio.advance(…) and await sim.aio.outage(…)."
            )

    def _start_runner(self) -> Runner | None:
        """None if it does not believe the clock."""
        if self._runner is None:
            runner = self._context.new_runner(self._settings, Threads(), self._coroutines.loop)
            if self._urls:
                from duetime.monitoring.alerts.attach import alert

                alert(runner, self._urls, with_health=False)
            try:
                runner.heartbeat.step()
            except StoreUnavailable as error:
                runner.outage.failed(runner.heartbeat, error)
                runner.close()
                return None
            try:
                runner.enter_lifespans()
            except BaseException:
                runner.stop()
                raise
            self._runner = self._context.runner = runner
            runner.pool.hosted.after_batch = self._follow_the_host
        elif self._runner.context.model is not self._context.model:
            self._runner.redeclare(self._context.model)
        return self._runner

    def _follow_the_host(self) -> None:
        """After `app.lua.pump`, record and claim, as a real runner's threads would."""
        if (runner := self._runner) and not self._is_settling:
            runner.settle(lambda: False)

    def _stop_runner(self) -> None:
        if runner := self._runner:
            runner.pool.interrupt()
            self._wake_sleepers(until=None)
            self._runner = self._context.runner = None
            runner.stop()

    def _settle(self, runner: Runner) -> int | None:
        """Run all that is due now. Returns how long until anything else is."""
        for service in runner.add_ons:
            _step_to_the_end(service)
        if self._now >= self._chores_at or not runner.heartbeat.has_declared:
            self._do_chores(runner)
        runner.cancel_watcher.step()
        self._wake_sleepers(until=self._now)
        self._wait_for_work(runner)
        waits = [runner.settle(lambda: self._wait_for_work(runner)), runner.watchdog.step()]
        waits += map(_step_to_the_end, runner.add_ons)
        waits.append(self._replace_hung_workers(runner))
        if runner.failure:
            raise runner.failure
        waits += (wake_at - self._now for wake_at in self._sleepers.values())
        return min((max(1, wait) for wait in waits if wait is not None), default=None)

    def _replace_hung_workers(self, runner: Runner) -> int | None:
        before, wait = runner.hung_workers.status, runner.hung_workers.step()
        if runner.hung_workers.status != before:
            runner.auditor.step()
            runner.settle(lambda: self._wait_for_work(runner))
        return wait

    def _do_chores(self, runner: Runner) -> None:
        self._chores_at = self._now + DAY
        runner.heartbeat.step()
        runner.rescuer.step()
        for service in (runner.history_mover, runner.pruner, runner.holiday_updater):
            while service.step() is not None:
                pass

    def _wait_for_work(self, runner: Runner) -> bool:
        """Until all of it has ended or is asleep. Returns whether any has ended."""
        pool = runner.pool
        while True:
            runner.watchdog.step()
            deadline = runner.watchdog.next_timeout
            with pool.changed:
                timeout = None if deadline is None else deadline / SECOND
                if pool.changed.wait_for(lambda: self._is_still(runner), timeout):
                    return bool(runner.recorder.has_work)
            # Work that outlasts its timeout in real time has outlasted it in simulated time.
            self._move_to(self._now + (deadline or 0))

    def _is_still(self, runner: Runner) -> bool:
        at_work = runner.pool.count_at_work()
        for woken in [woken for woken in self._sleepers if woken.cancelled()]:
            del self._sleepers[woken]
        unwinding = (attempt.is_unwinding for attempt in runner.pool.attempts())
        return bool(runner.failure) or (at_work <= len(self._sleepers) and not any(unwinding))

    def _wake_sleepers(self, until: int | None) -> None:
        for woken, wake_at in list(self._sleepers.items()):
            if until is None or wake_at <= until:
                del self._sleepers[woken]
                if woken.set_running_or_notify_cancel():
                    woken.set_result(None)

    def _move_to(self, time: int) -> None:
        if time > self._now:
            self.clock.advance(f"{time - self._now}us")
            self._now = time


def _step_to_the_end(service: Service) -> int | None:
    while (wait := service.step()) == AGAIN:
        pass
    return wait


async def _and_then(asleep: Awaitable[None], resume: Callable[[], None]) -> None:
    try:
        await asleep
    finally:
        await on_own_thread(resume)


class AsyncSimulation:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation

    async def advance(self, duration: Duration) -> None:
        await on_own_thread(lambda: self._simulation.advance(duration))

    async def outage(self, duration: Duration) -> None:
        await on_own_thread(lambda: self._simulation.outage(duration))
