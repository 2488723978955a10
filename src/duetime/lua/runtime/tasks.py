"""The Python half of `require("TaskScheduler")`."""

from collections.abc import Callable
from typing import NamedTuple, cast

from duetime.clock import Clock
from duetime.errors import UsageError
from duetime.lua.runtime.interpreter import Interpreter, LuaValue, bytes_of, text_of
from duetime.lua.runtime.world import LuaError, for_log, log
from duetime.status import Status
from duetime.timers import TimerHandle, Timers

_LONGEST_POLL = 3600


class _Task(NamedTuple):
    interpreter: Interpreter
    callback: LuaValue
    handle: LuaValue
    on_error: LuaValue

    def __call__(self) -> None:
        self.interpreter.call(self.callback)

    def report(self, timer: TimerHandle, error: LuaError) -> None:
        what = f"Lua task {timer.name or timer.id} failed: {error}"
        if self.on_error is not None:
            try:
                self.interpreter.call(self.on_error, self.handle, bytes_of(str(error)))
                return
            except LuaError as second:
                what += f"\nIts OnError failed too: {second}"
        log.warning("%s", for_log(what))


class Scheduler(Timers):
    """`Timers` with no threads: Lua runs one thing at a time, so its stepper runs the tasks."""

    def __init__(self, owner: "TaskSchedulers", poll_interval: float) -> None:
        super().__init__(min(poll_interval, _LONGEST_POLL), clock=owner.clock)
        self._owner = owner
        self._is_started = False
        self._rests_until = 0.0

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
        with self._lock:
            due = self._pending.take_due(self._clock.time(), self._clock.monotonic())
        for timer in due:
            task = cast(_Task, timer._callback)
            try:
                task()
            except LuaError as error:
                timer._finish(Status.FAILED)
                task.report(timer, error)
            else:
                timer._finish(Status.COMPLETED)
        if due and self.seconds_to_next() <= 0:
            # Or a task that schedules itself with no delay would never let go of the interpreter.
            self._rests_until = self._clock.monotonic() + self._poll_interval
        return len(due)

    def seconds_to_next(self) -> float:
        with self._lock:
            now = self._clock.monotonic()
            wait = self._pending.seconds_to_next(self._clock.time(), now)
        # To the microsecond, or rounding error would make a task that is due wait for one more.
        return round(max(wait, self._rests_until - now), 6)

    def add_at(self, when: float, *rest: LuaValue) -> TimerHandle:
        return self._add(self.schedule_at, when, *rest)

    def add_after(self, delay: float, *rest: LuaValue) -> TimerHandle:
        return self._add(self.schedule_after, delay, *rest)

    def _add(
        self,
        schedule: Callable[..., TimerHandle],
        time: float,
        target: object,
        name: bytes | None,
        *task: LuaValue,
    ) -> TimerHandle:
        callback = _Task(self._owner.interpreter, *task)
        return schedule(time, callback, target=target, name=text_of(name or b""))

    def _require_alive(self) -> None:
        if self._destroyed:
            raise UsageError("this TaskScheduler has been destroyed. Create a new one.")


class TaskSchedulers:
    """Those of one interpreter."""

    def __init__(self, interpreter: Interpreter, clock: Clock) -> None:
        self.interpreter, self.clock = interpreter, clock
        self.on_change: Callable[[], None] | None = None
        # Only those with something to do, so that Lua can collect the rest.
        self._busy: dict[Scheduler, None] = {}
        interpreter.exposed |= {"new_timers": self._new, "timers": self._ask, "timer": _property}

    def seconds_to_next(self) -> float | None:
        return min((each.seconds_to_next() for each in list(self._busy)), default=None)

    def run_due(self) -> None:
        with self.interpreter.lock:
            for scheduler in list(self._busy):
                if scheduler.is_running() and scheduler.seconds_to_next() <= 0:
                    scheduler.step()
                    self._note(scheduler)

    def close(self) -> None:
        while self._busy:
            self._busy.popitem()[0].destroy()

    def _new(self, poll_interval: float) -> Scheduler:
        return Scheduler(self, poll_interval)

    def _ask(self, scheduler: Scheduler, method: bytes, *arguments: LuaValue) -> LuaValue:
        """task_scheduler.lua names the method. Modules cannot choose it."""
        answer = getattr(scheduler, method.decode())(*arguments)
        self._note(scheduler)
        if self.on_change and method in (b"start", b"add_at", b"add_after"):
            self.on_change()
        return answer

    def _note(self, scheduler: Scheduler) -> None:
        if scheduler.is_running() and scheduler.pending_count():
            self._busy[scheduler] = None
        else:
            self._busy.pop(scheduler, None)


def _property(timer: TimerHandle, name: bytes) -> LuaValue:
    value = getattr(timer, name.decode())
    return value.encode() if isinstance(value, str) else value
