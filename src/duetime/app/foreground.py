"""`App.run`: waiting on a runner, while answering signals and keeping systemd informed."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from queue import Empty, SimpleQueue
from types import FrameType
from typing import Any, Literal

from duetime import forks
from duetime.app.hangups import HangupHolder, Hangups
from duetime.app.hosting import SIGNAL_POLL, Hosted
from duetime.durations import SECOND
from duetime.engine.log import indented, log
from duetime.errors import Advice, DuetimeError, UsageError, worded
from duetime.monitoring.systemd import Systemd

_News = Literal["end", "hangup"]

_REPLACED: dict[int, Any] = {}
"""The signal handlers that a foreground runner has taken the place of."""


def _restore_signals() -> None:
    while _REPLACED:
        number, handler = _REPLACED.popitem()
        signal.signal(number, handler or signal.SIG_DFL)


# A process that work forks, as multiprocessing does, must still die of SIGTERM.
forks.reset_in_child(_restore_signals)


class Foreground:
    def __init__(self, hosted: Hosted, reload: Callable[[], None], *, once: bool) -> None:
        self._hosted, self._runner = hosted, hosted.runner
        self._reload, self._once = reload, once
        self._systemd = Systemd(hosted.runner, once=once)
        self._hangups = Hangups()
        self._is_signalled = self._has_hangup = False
        # Unlike an Event, it is safe inside a signal handler.
        self._news: SimpleQueue[_News] = SimpleQueue()
        hosted.on_end = lambda: self._news.put("end")

    def run(self, duration: int | None) -> None:
        """Until a signal, the end of `duration`, or a failure."""
        is_main = threading.current_thread() is threading.main_thread()
        try:
            if is_main:
                self._handle_signals()
            # On another thread the runner is a guest, and its host speaks to systemd.
            with self._systemd if is_main else nullcontext():
                self._hosted.start(once=self._once)
                self._systemd.started()
                self._wait(math.inf if duration is None else time.monotonic() + duration / SECOND)
                if self._is_signalled:
                    log.info("stopping; a second signal exits at once")
                if self._is_signalled or not self._once:
                    self._systemd.stopping()
                self._hosted.stop()
        finally:
            if is_main:
                _restore_signals()
        if self._runner.context.started_at is None and not self._is_signalled:
            raise self._runner.outage.error or UsageError("the runner was stopped before it began")

    def _handle_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            _REPLACED[number] = signal.signal(number, self._on_signal)
        handler = signal.getsignal(signal.SIGHUP)
        if isinstance(handler, HangupHolder):
            self._hangups, _REPLACED[signal.SIGHUP] = handler.hangups, handler.replaced
            handler.hand_over(self._on_hangup)
        elif handler in (signal.SIG_DFL, signal.SIG_IGN):  # A program's own handler stays.
            _REPLACED[signal.SIGHUP] = signal.signal(signal.SIGHUP, self._on_hangup)

    def _wait(self, end: float) -> None:
        while self._next_news(end) == "hangup":
            self._has_hangup = False
            if self._hangups.means_stop():
                self._is_signalled = True
                return
            if not (self._is_signalled or self._runner.should_stop.is_set()):
                self._try_to_reload()

    def _next_news(self, end: float) -> _News:
        while (left := end - time.monotonic()) > 0:
            with suppress(Empty):
                return self._news.get(timeout=min(left, SIGNAL_POLL))
        return "end"

    def _try_to_reload(self) -> None:
        """Whatever goes wrong, the runner carries on."""
        self._systemd.reloading()
        refused = "nothing was reloaded, and the old definitions stay in force"
        try:
            self._reload()
        except DuetimeError as error:
            for_cli = worded(error, "cli")
            log.error("%s:%s", refused, Advice(indented(str(error)), cli=indented(for_cli)))
            self._systemd.reloaded(for_cli)
        except Exception as error:
            log.exception("the reload failed, and the runner carries on")
            self._systemd.reloaded(type(error).__name__)
        else:
            self._hosted.warn_of_unsent_mail()
            self._systemd.reloaded()

    def _on_hangup(self, number: int, frame: FrameType | None) -> None:
        """Those that come before the reload has begun are answered by one."""
        if not self._has_hangup:
            self._has_hangup = True
            self._news.put("hangup")

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._is_signalled:
            os._exit(128 + number)
        self._is_signalled = True
        if not self._hosted.has_started:
            os.write(2, b"duetime: stopping once it has started; a second signal exits at once\n")
        self._news.put("end")
