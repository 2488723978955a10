"""The alarms of the threads that wait in `task.wait`, `task.delay` and `task.defer`."""

from functools import partial

from duetime.clock import Clock
from duetime.durations import LONGEST, SECOND
from duetime.lua.runtime.interpreter import Interpreter, LuaValue
from duetime.lua.runtime.task_queue import TaskQueue

_STEP = 1 / 60
"""The shortest wait, in seconds: one of Roblox's frames."""
_LONGEST = LONGEST / SECOND
_LONGEST_CHAIN = 10
"""Of threads that were each deferred by the last. Later ones wait a step, so that time passes."""


class Waits(TaskQueue):
    def __init__(self, interpreter: Interpreter, clock: Clock) -> None:
        super().__init__(clock)
        self._interpreter = interpreter
        self._chain = 0
        """How many deferrals in a row led to the thread that is running."""

    def add(self, thread: bytes, wake: LuaValue, seconds: float | None) -> int:
        """With no `seconds`, the thread is deferred. Returns the alarm's id."""
        chain = self._chain + 1 if seconds is None else 0
        ring = partial(self._ring, wake, chain)
        if 0 < chain <= _LONGEST_CHAIN:
            # Long overdue, so that the slice that is running reaches it.
            return self.schedule_at(0, ring, target=thread).id
        delay = min(seconds, _LONGEST) if seconds and seconds > _STEP else _STEP
        return self.schedule_after(delay, ring, target=thread).id

    def _ring(self, wake: LuaValue, chain: int) -> None:
        outer, self._chain = self._chain, chain
        try:
            self._interpreter.enter(wake)
        finally:
            self._chain = outer
