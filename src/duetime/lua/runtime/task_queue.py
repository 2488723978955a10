"""Timers with no threads: Lua runs one thing at a time, so they start one by one, when asked."""

import math
from collections import deque
from typing import NamedTuple

from duetime.clock import Clock
from duetime.status import Status
from duetime.timers import TimerHandle, Timers
from duetime.timers.pending import PendingTimers


class Moment(NamedTuple):
    """A time on each of the two clocks. It has come as soon as either one has."""

    unix: float
    runtime: float

    @classmethod
    def now(cls, clock: Clock) -> "Moment":
        return cls(clock.time(), clock.monotonic())

    def or_sooner(self, other: "Moment") -> "Moment":
        return Moment(min(self.unix, other.unix), min(self.runtime, other.runtime))

    def seconds_after(self, now: "Moment") -> float:
        # To the microsecond, or rounding error would make a task that is due wait for one more.
        return round(min(self.unix - now.unix, self.runtime - now.runtime), 6)


NEVER = Moment(math.inf, math.inf)


class _PendingTasks(PendingTimers):
    def due(self, now: Moment) -> list[TimerHandle]:
        """In the order to start them. They stay pending, so each can be cancelled until then."""
        return self.peek_due(*now)

    def start(self, timer: TimerHandle) -> bool:
        """False if it is no longer pending."""
        if was_pending := self.cancel(timer):
            timer._status = Status.RUNNING
        return was_pending

    def first_due(self) -> Moment:
        return Moment(self._unix.first_due(), self._runtime.first_due())


class TaskQueue(Timers):
    """Use it only while holding the interpreter's lock."""

    _pending: _PendingTasks

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock=clock)
        self._pending = _PendingTasks()
        self._line: deque[TimerHandle] = deque()
        """The tasks that were due at the last look, and have not had their turn."""

    def next_moment(self) -> Moment:
        """When to ask for `next_task`. May be early, but is never late."""
        return self._pending.first_due()

    def next_task(self, now: Moment) -> TimerHandle | None:
        """The task whose turn it is, if one is due."""
        line = self._line
        while line and not line[0].is_pending():
            line.popleft()
        if self.next_moment().seconds_after(now) > 0:
            return None
        if not line:
            line += self._pending.due(now)
        return line[0] if line else None

    def run(self, timer: TimerHandle) -> bool:
        """False if it is no longer pending."""
        if has_started := self._pending.start(timer):
            callback = timer._callback
            # Neither collector can free a cycle that runs through both languages.
            timer._release()
            callback()
        return has_started
