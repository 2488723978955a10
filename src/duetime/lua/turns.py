"""Giving Lua its turns: slices of handlers and tasks, each bounded in time, on the right thread."""

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING
from weakref import WeakSet

from duetime import forks
from duetime.durations import SECOND
from duetime.engine.coroutines import CALLERS_LOOP
from duetime.lua.runtime.world import RunOn, log
from duetime.model.work import HostedFirings

if TYPE_CHECKING:
    from duetime.lua.host import LuaHost

# Seconds, by the real clock even in a simulation: it is the host's time that is shared out.
_REST = 0.001
"""After a full slice, so that a loop finds its queue empty, and other threads get the lock."""
_GLANCE = 0.1
_STALLED_AFTER = 5
_OFFER_AGAIN_AFTER = 60
"""The host may have lost the job."""


class Turns:
    def __init__(self, host: "LuaHost") -> None:
        self._host = host
        self._start_afresh()
        forks.reset_in_child(self._start_afresh)  # The claims are the parent's to run.

    def _start_afresh(self) -> None:
        self._sources: WeakSet[HostedFirings] = WeakSet()
        """The runner's firings, and those of each fire by hand."""
        self._changed = threading.Condition()
        self._slices = 0
        """How many the host has run."""
        self._thread: int | None = None
        """The one on which it ran the last."""
        self._wanted_since: float | None = None
        """When it was first asked for the next."""
        self._offered_to: RunOn | None = None
        self._rests_until = 0.0
        self._is_in_slice = self._has_complained = False

    def pump(self, budget: int) -> int:
        self._thread, self._has_complained = threading.get_ident(), False
        try:
            return self._run_slice(budget)
        finally:
            with self._changed:
                self._wanted_since = self._offered_to = None
                self._slices += 1
                self._changed.notify_all()

    def serve(self, firings: HostedFirings) -> bool:
        with self._changed:
            self._sources.add(firings)
        return self.take(firings.has_waiting)

    def serve_here(self, firings: HostedFirings) -> bool:
        hosting = self._host.hosting
        # A command loads the host's settings, but never starts its loop.
        has_no_loop = not self._thread and not (self._host.context.runner and CALLERS_LOOP.get())
        is_ours = self._thread == threading.get_ident() or (hosting.pumped and has_no_loop)
        with self._changed:
            self._sources.add(firings)
        return is_ours and self._run_slice(hosting.slice) > 0

    def take(self, is_wanted: Callable[[], bool]) -> bool:
        """Have one slice run. False if that is left for whenever the host gets to it."""
        hosting = self._host.hosting
        if hosting.pumped:
            if self._seconds_waited() > _STALLED_AFTER:
                self._complain(f"app.lua.pump has not been called for {_STALLED_AFTER}s")
            return False
        if time.monotonic() < self._rests_until:
            time.sleep(_REST)
        if hosting.run_on:
            return self._hand_over(hosting.run_on, is_wanted)
        self._run_slice(hosting.slice)
        return True

    def _seconds_waited(self) -> float:
        with self._changed:
            self._wanted_since = self._wanted_since or time.monotonic()
            return time.monotonic() - self._wanted_since

    def _hand_over(self, run_on: RunOn, is_wanted: Callable[[], bool]) -> bool:
        """One job at a time, however many ask."""
        with self._changed:
            slices = self._slices
            is_new = self._offered_to != run_on or self._seconds_waited() > _OFFER_AGAIN_AFTER
            if is_new:
                self._offered_to, self._wanted_since = run_on, None
        if is_new:
            try:
                run_on(self._job)
            except Exception as error:  # As a closed loop does.
                self._offered_to = None
                self._complain(f"run_on refused a job: {error!r}")
                return False
        with self._changed:
            while self._slices == slices and is_wanted():
                if self._seconds_waited() > _STALLED_AFTER:
                    self._complain(f"run_on's job has waited for {_STALLED_AFTER}s")
                    return False
                self._changed.wait(_GLANCE)
        return True

    def _job(self) -> None:
        self.pump(self._host.hosting.slice)

    def _complain(self, cause: str) -> None:
        if not self._has_complained:
            self._has_complained = True
            log.error("Lua cannot reach the host's thread, so no handler or task runs: %s", cause)

    def _run_slice(self, budget: int) -> int:
        began, seconds, lock = time.monotonic(), budget / SECOND, self._host.lock
        if not lock.acquire(timeout=min(seconds, threading.TIMEOUT_MAX)):
            return 0
        is_nested, self._is_in_slice = self._is_in_slice, True
        try:
            return 0 if is_nested or not self._host.program else self._share_out(began, seconds)
        finally:
            self._is_in_slice = is_nested
            if (now := time.monotonic()) >= began + seconds:
                self._rests_until = now + _REST
            lock.release()

    def _share_out(self, began: float, seconds: float) -> int:
        """Tasks may have half the time before the handlers, and whatever those leave."""
        current, has_time = self._host.current, _until(began + seconds)
        current().put_in_use()
        ran = current().tasks.run_due(_until(began + seconds / 2))
        with self._changed:
            sources = list(self._sources)
        ran += sum(source.run(has_time) for source in sources)
        if ran and has_time():
            ran += current().tasks.run_due(has_time)
        return ran


def _until(end: float) -> Callable[[], bool]:
    return lambda: time.monotonic() < end
