"""The Python half of one TaskScheduler."""

import math
from collections.abc import Callable
from functools import partial

from duetime.clock import Clock
from duetime.errors import UsageError
from duetime.lua.runtime.interpreter import Interpreter, LuaValue
from duetime.lua.runtime.task_queue import NEVER, Moment, TaskQueue
from duetime.timers import TimerHandle

_AT_ONCE = 0.001
"""Seconds. A shorter delay counts as none."""
_LONGEST_POLL = 3600


class Scheduler(TaskQueue):
    def __init__(
        self,
        interpreter: Interpreter,
        clock: Clock,
        is_in_task: Callable[[], bool],
        poll_interval: float,
    ) -> None:
        super().__init__(clock)
        self._interpreter, self._is_in_task = interpreter, is_in_task
        self._poll_interval = min(max(poll_interval, _AT_ONCE), _LONGEST_POLL)
        self._is_started = False
        self._last_ran = clock.monotonic()
        self._rests_until = -math.inf

    def start(self) -> bool:
        self._require_alive()
        was_started, self._is_started = self._is_started, True
        return not was_started

    def stop(self) -> bool:
        was_started, self._is_started = self._is_started, False
        return was_started

    def is_running(self) -> bool:
        return self._is_started

    def step(self) -> int:
        self._require_alive()
        return sum(map(self.run, self._pending.due(Moment.now(self._clock))))

    def run(self, timer: TimerHandle) -> bool:
        self._last_ran = self._clock.monotonic()
        return super().run(timer)

    def next_moment(self) -> Moment:
        if not self._is_started:
            return NEVER
        if not self._line and round(self._rests_until - self._clock.monotonic(), 6) > 0:
            return Moment(math.inf, self._rests_until)
        return super().next_moment()

    def add_at(self, when: float, target: object, start: LuaValue) -> TimerHandle:
        self._pace(when - self._clock.time())
        return self.schedule_at(when, partial(self._interpreter.enter, start), target=target)

    def add_after(self, delay: float, target: object, start: LuaValue) -> TimerHandle:
        self._pace(delay)
        return self.schedule_after(delay, partial(self._interpreter.enter, start), target=target)

    def _pace(self, delay: float) -> None:
        """Tasks that keep scheduling more with no delay must not keep the interpreter busy."""
        if delay < _AT_ONCE and self._is_in_task():
            self._rests_until = self._last_ran + self._poll_interval

    def _require_alive(self) -> None:
        if self._destroyed:
            raise UsageError("this TaskScheduler has been destroyed. Create a new one.")
