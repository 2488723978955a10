"""A runner in this process: in the foreground, or inside a host program."""

import atexit
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from types import FrameType
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from duetime import forks
from duetime.app.hangups import Hangups
from duetime.app.redeclarer import Redeclarer
from duetime.durations import SECOND, Duration, parse_duration
from duetime.engine.log import indented, log
from duetime.engine.threads import Threads
from duetime.errors import Advice, DuetimeError, UsageError, worded
from duetime.model.fire import CURRENT_FIRE
from duetime.monitoring.alerts.urls import unsent_mail, urls_of
from duetime.monitoring.systemd import Systemd
from duetime.operations.context import AppContext

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


_SIGNAL_POLL = 0.25
"""A signal may land on any thread, and Python handles it only when the main one next wakes."""

_MONITORING = ("ping", "listen", "notify")

_REPLACED: dict[int, Any] = {}
"""The signal handlers that a foreground runner has taken the place of."""


def _restore_signals() -> None:
    while _REPLACED:
        number, handler = _REPLACED.popitem()
        signal.signal(number, handler or signal.SIG_DFL)


# A process that work forks, as multiprocessing does, must still die of SIGTERM.
forks.reset_in_child(_restore_signals)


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
        if context.runner:
            raise UsageError("this app already has a runner, or a simulation. Stop that first.")
        if unknown := options.keys() - RunnerOptions.__annotations__:
            raise TypeError(f"a runner has no option {min(unknown)!r}")
        given: dict[str, Any] = {k: v for k, v in options.items() if k not in _MONITORING}
        given |= {key: parse_duration(given[key]) for key in ("lease", "drain") if key in given}
        settings = replace(context.settings, **given)
        self.has_started = False
        self._context = context
        self._runner = context.new_runner(settings, Threads(), loop)
        self._runner.add_ons.append(Redeclarer(context, self._runner))
        if options.get("ping") or options.get("listen") is not None:
            from duetime.monitoring.attach import monitor

            monitor(self._runner, ping=options.get("ping"), listen=options.get("listen"))
        if urls := urls_of(options.get("notify")):
            from duetime.monitoring.alerts.attach import alert

            alert(self._runner, urls)
        self._urls = urls
        self._warn_of_unsent_mail()
        self._failure: BaseException | None = None
        self._news: SimpleQueue[Literal["end", "hangup"]] = SimpleQueue()
        self._pid = os.getpid()

    def start(self, *, once: bool = False) -> None:
        try:
            if not once:
                self._runner.enter_lifespans()
            self._context.runner = self._runner  # Before any work can look for it.
            if not once:
                self._runner.start()
        except BaseException:
            self._context.runner = None
            self._runner.close()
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
        environment = self._runner.context.environment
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

    def run(self, *, once: bool, duration: int | None, reload: Callable[[], None]) -> None:
        """Until a signal, the end of `duration`, or a failure."""
        is_main = threading.current_thread() is threading.main_thread()
        self._is_signalled = self._has_hangup = False
        hangups, systemd = Hangups(), Systemd(self._runner, once=once)
        end = math.inf
        try:
            if is_main:
                self._handle_signals()
            # On another thread the runner is a guest, and its host speaks to systemd.
            with systemd if is_main else nullcontext():
                self.start(once=once)
                systemd.started()
                if duration is not None:
                    end = time.monotonic() + duration / SECOND
                while self._wait_for_news(end) == "hangup":
                    self._has_hangup = False
                    if hangups.means_stop():
                        self._is_signalled = True
                        break
                    self._reload(reload, systemd)
                if self._is_signalled:
                    log.info("stopping; a second signal exits at once")
                if self._is_signalled or not once:
                    systemd.stopping()
                self.stop()
        finally:
            if is_main:
                _restore_signals()
        if self._runner.context.started_at is None and not self._is_signalled:
            raise self._runner.outage.error or UsageError("the runner was stopped before it began")

    def _handle_signals(self) -> None:
        handlers = dict.fromkeys((signal.SIGINT, signal.SIGTERM), self._on_signal)
        if signal.getsignal(signal.SIGHUP) in (signal.SIG_DFL, signal.SIG_IGN):
            handlers[signal.SIGHUP] = self._on_hangup  # A program's own handler stays.
        _REPLACED.update({number: signal.signal(number, on) for number, on in handlers.items()})

    def _wait_for_news(self, end: float) -> Literal["end", "hangup"]:
        while (left := end - time.monotonic()) > 0:
            with suppress(Empty):
                return self._news.get(timeout=min(left, _SIGNAL_POLL))
        return "end"

    def _reload(self, reload: Callable[[], None], systemd: Systemd) -> None:
        """Whatever goes wrong, the runner carries on."""
        if self._is_signalled or self._runner.should_stop.is_set():
            return
        systemd.reloading()
        refused = "nothing was reloaded, and the old definitions stay in force"
        try:
            reload()
        except DuetimeError as error:
            for_cli = worded(error, "cli")
            log.error("%s:%s", refused, Advice(indented(str(error)), cli=indented(for_cli)))
            systemd.reloaded(for_cli)
        except Exception as error:
            log.exception("the reload failed, and the runner carries on")
            systemd.reloaded(type(error).__name__)
        else:
            self._warn_of_unsent_mail()
            systemd.reloaded()

    def _warn_of_unsent_mail(self) -> None:
        for warning in unsent_mail(self._runner.context.model, self._urls):
            log.warning("%s", warning._replace(warning=False))

    def _on_hangup(self, number: int, frame: FrameType | None) -> None:
        """Those that come before the reload has begun are answered by one."""
        if not self._has_hangup:
            self._has_hangup = True
            self._news.put("hangup")

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._is_signalled:
            os._exit(128 + number)
        self._is_signalled = True
        if not self.has_started:
            os.write(2, b"duetime: stopping once it has started; a second signal exits at once\n")
        self._news.put("end")  # Unlike an Event, safe inside a signal handler.

    def _wait_for_the_end(self) -> None:
        if os.getpid() == self._pid:
            self._runner.should_stop.set()
            if not self._would_wait_for_itself():
                while self._keeper.is_alive():
                    self._keeper.join(_SIGNAL_POLL)

    def _would_wait_for_itself(self) -> bool:
        """Work cannot wait for its own end, nor a loop for its tasks'. The runner stops later."""
        pool, loop = self._runner.pool, self._runner.context.environment.loop
        return (
            threading.current_thread().name.startswith("duetime")
            or CURRENT_FIRE.get() in pool.attempts()
            or (loop.is_current and any(worker.loop for worker in pool.workers()))
        )

    def _keep(self, once: bool) -> None:
        runner = self._runner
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
            self._news.put("end")
