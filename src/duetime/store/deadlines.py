"""Deadlines for calls that block, which one thread watches for the whole process."""

import threading
import time
from collections.abc import Callable

from duetime import forks
from duetime.durations import SECOND

_TICK = 0.2
_LONGEST_TICK = 0.5
"""Time for which the whole process stood still is not held against the database."""
_TICKS_UNTIL_IDLE = 10


class Deadline:
    """Calls `on_missed`, from another thread, if it is not cancelled within `timeout`.

    When `extend_if` returns true, it gives the same time again instead.
    """

    def __init__(
        self,
        timeout: int,
        on_missed: Callable[[], None],
        extend_if: Callable[[], bool] | None = None,
    ) -> None:
        self.seconds_left = self._seconds = timeout / SECOND
        self.is_missed = self._is_cancelled = False
        self._on_missed, self._extend_if = on_missed, extend_if
        self._lock = threading.Lock()

    def start(self) -> None:
        _monitor.watch(self)

    def cancel(self) -> None:
        """Once this returns, `on_missed` has finished or will never be called."""
        with self._lock:
            self._is_cancelled = True
            _monitor.deadlines.discard(self)

    def expire(self) -> None:
        is_extended = self._extend_if and self._extend_if()
        with self._lock:
            if self._is_cancelled:
                return
            if is_extended:
                self.seconds_left = self._seconds
                _monitor.watch(self)
            else:
                self.is_missed = True
                self._on_missed()


class _Monitor:
    def __init__(self) -> None:
        self._reset()
        forks.reset_in_child(self._reset)

    def _reset(self) -> None:
        self.deadlines: set[Deadline] = set()
        self._running = threading.Lock()
        self._idle_ticks = 0

    def watch(self, deadline: Deadline) -> None:
        self.deadlines.add(deadline)
        self._idle_ticks = 0
        self._start()

    def _start(self) -> None:
        if self.deadlines and self._running.acquire(blocking=False):
            try:
                threading.Thread(target=self._run, name="deadlines-duetime", daemon=True).start()
            except RuntimeError:  # The interpreter is exiting, or has no thread to spare just now.
                self._running.release()

    def _run(self) -> None:
        try:
            while self._idle_ticks < _TICKS_UNTIL_IDLE:
                self._tick()
        finally:
            self._running.release()
            self._start()  # For a deadline that came as this thread was ending.

    def _tick(self) -> None:
        began, watched = time.monotonic(), self.deadlines.copy()
        self._idle_ticks = 0 if watched else self._idle_ticks + 1
        time.sleep(_TICK)
        passed = min(time.monotonic() - began, _LONGEST_TICK)
        for deadline in watched & self.deadlines:
            deadline.seconds_left -= passed
            if deadline.seconds_left <= 0:
                self.deadlines.discard(deadline)
                threading.Thread(target=deadline.expire, daemon=True).start()


_monitor = _Monitor()
