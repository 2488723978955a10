"""Giving Lua its turns: slices of handlers and tasks, each bounded in time, on the right thread."""

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING
from weakref import WeakSet

from duetime.durations import SECOND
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
        self._sources: WeakSet[HostedFirings] = WeakSet()
        """The runner's firings, and those of each fire by hand."""
        self._changed = threading.Condition()
        self._slices = 0
        self._rests_until = 0.0
        self._offer: tuple[RunOn, float] | None = None
        """The `run_on` that has a job which has not yet run, and since when."""
        self._thread: int | None = None
        """The one that last ran a slice for the host."""
        self._is_in_slice = self._has_complained = False

    def pump(self, budget: int) -> int:
        self._thread, self._has_complained = threading.get_ident(), False
        return self._run_slice(budget)

    def serve(self, firings: HostedFirings) -> bool:
        with self._changed:
            self._sources.add(firings)
        return self.take(firings.has_waiting)

    def serve_here(self, firings: HostedFirings) -> bool:
        hosting = self._host.hosting
        # A command such as `duetime fire` loads the host's settings, but never starts its loop.
        is_ours = self._thread == threading.get_ident() or (hosting.pumped and not self._thread)
        with self._changed:
            self._sources.add(firings)
        return is_ours and self._run_slice(hosting.slice) > 0

    def take(self, is_wanted: Callable[[], bool]) -> bool:
        """Have one slice run. False if that is left for whenever the host gets to it."""
        hosting = self._host.hosting
        if hosting.pumped:
            return False
        if time.monotonic() < self._rests_until:
            time.sleep(_REST)
        if hosting.run_on:
            return self._hand_over(hosting.run_on, is_wanted)
        self._run_slice(hosting.slice)
        return True

    def _hand_over(self, run_on: RunOn, is_wanted: Callable[[], bool]) -> bool:
        """One job at a time, however many ask."""
        with self._changed:
            slices, offer, now = self._slices, self._offer, time.monotonic()
            is_new = not offer or offer[0] != run_on or now > offer[1] + _OFFER_AGAIN_AFTER
            _, since = self._offer = offer if offer and not is_new else (run_on, now)
        if is_new:
            try:
                run_on(self._job)
            except Exception as error:  # As a closed loop does.
                self._offer = None
                return self._complain(f"run_on refused a job: {error!r}")
        with self._changed:
            while self._slices == slices and is_wanted():
                if time.monotonic() > since + _STALLED_AFTER:
                    return self._complain(f"run_on's job has waited for {_STALLED_AFTER}s")
                self._changed.wait(_GLANCE)
        return True

    def _complain(self, cause: str) -> bool:
        if not self._has_complained:
            self._has_complained = True
            log.error("Lua cannot reach the host's thread, so no handler or task runs: %s", cause)
        return False

    def _job(self) -> None:
        try:
            self.pump(self._host.hosting.slice)
        finally:
            with self._changed:
                self._offer = None
                self._slices += 1
                self._changed.notify_all()

    def _run_slice(self, budget: int) -> int:
        """Tasks may have half of it before the handlers, and whatever those leave."""
        host, began, seconds = self._host, time.monotonic(), budget / SECOND

        def within(share: float) -> Callable[[], bool]:
            end = began + share * seconds
            return lambda: time.monotonic() < end

        if not host.lock.acquire(timeout=min(seconds, threading.TIMEOUT_MAX)):
            return 0
        is_nested, self._is_in_slice = self._is_in_slice, True
        try:
            if is_nested or not host.program:
                return 0
            host.current().put_in_use()
            ran = self._run_tasks(within(0.5))
            with self._changed:
                sources = list(self._sources)
            ran += sum(source.run(within(1)) for source in sources)
            return ran + (self._run_tasks(within(1)) if ran and within(1)() else 0)
        finally:
            self._is_in_slice = is_nested
            if not within(1)():
                self._rests_until = time.monotonic() + _REST
            host.lock.release()

    def _run_tasks(self, has_time: Callable[[], bool]) -> int:
        return self._host.current().tasks.run_due(has_time)
