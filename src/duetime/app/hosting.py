"""A runner on background threads of this process."""

import atexit
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict

from duetime.app.redeclarer import Redeclarer
from duetime.durations import Duration, parse_duration
from duetime.engine.log import log_warning
from duetime.engine.threads import Threads
from duetime.errors import UsageError
from duetime.model.fire import CURRENT_FIRE
from duetime.monitoring.alerts.urls import unsent_mail, urls_of
from duetime.operations.context import AppContext

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


SIGNAL_POLL = 0.25
"""A signal may land on any thread, and Python handles it only when the main one next wakes."""

_MONITORING = ("ping", "listen", "notify")


class RunnerOptions(TypedDict, total=False):
    concurrency: int
    lease: Duration
    drain: Duration
    trust_clock: bool
    ping: str | None
    listen: str | int | None
    notify: str | Sequence[str] | None


class Hosted:
    """One run of a runner. A thread of its own stops it, whether asked to or because it failed."""

    def __init__(
        self, context: AppContext, options: RunnerOptions, loop: "AbstractEventLoop | None" = None
    ) -> None:
        context.require_no_runner()
        if unknown := options.keys() - RunnerOptions.__annotations__:
            raise TypeError(f"a runner has no option {min(unknown)!r}")
        given: dict[str, Any] = {k: v for k, v in options.items() if k not in _MONITORING}
        given |= {key: parse_duration(given[key]) for key in ("lease", "drain") if key in given}
        settings = replace(context.settings, **given)
        self.has_started = False
        self.on_end: Callable[[], None] = lambda: None
        self._context = context
        self.runner = context.new_runner(settings, Threads(), loop)
        self.runner.add_ons.append(Redeclarer(context, self.runner))
        if options.get("ping") or options.get("listen") is not None:
            from duetime.monitoring.attach import monitor

            monitor(self.runner, ping=options.get("ping"), listen=options.get("listen"))
        if urls := urls_of(options.get("notify")):
            from duetime.monitoring.alerts.attach import alert

            alert(self.runner, urls)
        self._urls = urls
        self.warn_of_unsent_mail()
        self._failure: BaseException | None = None
        self._pid = os.getpid()

    def start(self, *, once: bool = False) -> None:
        try:
            if not once:
                self.runner.enter_lifespans()
            self._context.runner = self.runner  # Before any work can look for it.
            if not once:
                self.runner.start()
        except BaseException:
            self._context.runner = None
            self.runner.close()
            raise
        self._keeper = threading.Thread(target=self._keep, args=[once], name="duetime", daemon=True)
        self._keeper.start()
        self.has_started = True
        atexit.register(self._wait_for_the_end)

    def stop(self) -> None:
        """Raises if the runner had failed."""
        self._wait_for_the_end()
        atexit.unregister(self._wait_for_the_end)
        if (failure := self._failure) and os.getpid() == self._pid:
            self._failure = None
            raise failure

    def require_stoppable_here(self) -> None:
        environment = self.runner.context.environment
        is_hosts_thread = not threading.current_thread().name.startswith("duetime")
        if (
            is_hosts_thread
            and environment.loop.is_current
            and any(hook.is_async for hook in environment.lifespans)
        ):
            raise UsageError(
                "app.stop() would block the event loop that the lifespans need in order to end."
                " Use: await app.aio.stop()"
            )

    def warn_of_unsent_mail(self) -> None:
        for warning in unsent_mail(self.runner.context.model, self._urls):
            log_warning(warning)

    def _wait_for_the_end(self) -> None:
        if os.getpid() == self._pid:
            self.runner.should_stop.set()
            if not self._would_wait_for_itself():
                while self._keeper.is_alive():
                    self._keeper.join(SIGNAL_POLL)

    def _would_wait_for_itself(self) -> bool:
        """Work cannot wait for its own end, nor a loop for its tasks'. The runner stops later."""
        pool, loop = self.runner.pool, self.runner.context.environment.loop
        return (
            threading.current_thread().name.startswith("duetime")
            or CURRENT_FIRE.get() in pool.attempts()
            or (loop.is_current and any(worker.loop for worker in pool.workers()))
        )

    def _keep(self, once: bool) -> None:
        runner = self.runner
        try:
            try:
                if once:
                    runner.run_once()
                else:
                    runner.should_stop.wait()
            finally:
                runner.stop()
            self._failure = runner.failure
        except BaseException as error:
            self._failure = error
        finally:
            self._context.runner = None
            self.on_end()
