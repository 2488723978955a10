"""The one background thread that steps a started `Timers`."""

import math
import threading
from collections.abc import Callable

from duetime.timers.pool import log


class Ticker:
    """Calls `tick` under `lock`, then sleeps for the seconds it returns, or until woken.

    Hold `lock` to call `start` or `stop`. So no tick is under way when `stop` returns, and
    nobody ever has to wait for the thread.
    """

    def __init__(self, lock: threading.RLock, tick: Callable[[], float], retry: float) -> None:
        self.running = False
        self._tick = tick
        self._retry = retry
        self._alarm = threading.Condition(lock)
        self._has_thread = False

    def start(self) -> None:
        # A thread that was told to stop but has not yet noticed simply carries on.
        if not self._has_thread:
            threading.Thread(target=self._run, name="duetime-timers-loop", daemon=True).start()
            self._has_thread = True
        self.running = True

    def stop(self) -> None:
        self.running = False
        self.wake()

    def wake(self) -> None:
        with self._alarm:
            self._alarm.notify()

    def _run(self) -> None:
        with self._alarm:
            while self.running:
                pause = self._pause_after_tick()
                if self.running:
                    self._alarm.wait(None if pause == math.inf else pause)
            self._has_thread = False

    def _pause_after_tick(self) -> float:
        try:
            return self._tick()
        except Exception:
            log.exception("Could not check for due timers; will try again")
            return self._retry
