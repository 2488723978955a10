"""All that one interpreter has put off until later, and whose turn it is."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial, reduce

from duetime.clock import Clock
from duetime.lua.runtime.interpreter import Interpreter, LuaValue, bytes_of, text_of
from duetime.lua.runtime.task_queue import NEVER, Moment, TaskQueue
from duetime.lua.runtime.task_scheduler import Scheduler
from duetime.lua.runtime.waits import Waits
from duetime.lua.runtime.world import LuaError, for_log, log
from duetime.status import Status
from duetime.timers import TimerHandle


class Tasks:
    def __init__(self, interpreter: Interpreter, clock: Clock) -> None:
        self.interpreter, self.clock = interpreter, clock
        self.on_change: Callable[[], None] | None = None
        """Called when `seconds_to_next` has become shorter."""
        self._busy: dict[TaskQueue, None] = {}
        """The queues that hold tasks, longest unserved first. Lua may collect any other."""
        self._next = NEVER
        """Only ever replaced whole, so that other threads can read it without the lock."""
        self._is_in_task = False
        self._is_open = False
        interpreter.exposed |= {
            "new_timers": self._new,
            "timers": self._ask,
            "timer": _property,
            "finish_timer": _finish,
            "waits": partial(self._ask, Waits(interpreter, clock)),
            "describe": lambda outcome: bytes_of(str(interpreter.failure(outcome))),
            "report": lambda text: log.warning("%s", for_log(text_of(text))),
        }

    def open(self) -> None:
        """Until this is called, `run_due` runs nothing."""
        self._is_open = True

    def seconds_to_next(self) -> float | None:
        """Safe from any thread. May be too short, as after a cancellation, but never too long."""
        moment = self._next
        return None if moment == NEVER else moment.seconds_after(Moment.now(self.clock))

    def run_due(self, has_time: Callable[[], bool] = lambda: True) -> int:
        """Run due tasks one by one, asking `has_time` after each. Returns how many ran."""
        ran = 0
        with self.interpreter.lock:
            was_in_task, self._is_in_task = self._is_in_task, True
            try:
                for queue, timer in self._turns(Moment.now(self.clock)):
                    _run(queue, timer)
                    ran += 1
                    if not has_time():
                        break
            finally:
                self._is_in_task = was_in_task
                self._busy = {queue: None for queue in self._busy if queue.pending_count()}
                moments = (queue.next_moment() for queue in self._busy)
                self._next = reduce(Moment.or_sooner, moments, NEVER)
        return ran

    def close(self) -> int:
        """Drop every pending task and waiting thread, and return how many there were."""
        with self.interpreter.lock:
            queues, self._busy, self._next, self._is_open = self._busy, {}, NEVER, False
            return sum(queue.clear() for queue in queues)

    def _turns(self, now: Moment) -> Iterator[tuple[TaskQueue, TimerHandle]]:
        """A task from each queue in rotation, until none has one that was due by `now`."""
        while ready := deque(queue for queue in self._busy if queue.next_task(now)):
            while ready:
                if not self._is_open:
                    return
                queue = ready.popleft()
                if timer := queue.next_task(now):
                    ready.append(queue)
                    self._busy[queue] = self._busy.pop(queue)
                    yield queue, timer

    def _new(self, poll_interval: float) -> Scheduler:
        return Scheduler(self.interpreter, self.clock, lambda: self._is_in_task, poll_interval)

    def _ask(self, queue: TaskQueue, method: bytes, *arguments: LuaValue) -> LuaValue:
        """Our own Lua code names the method. Modules cannot choose it."""
        answer = getattr(queue, method.decode())(*arguments)
        if not queue.pending_count():
            self._busy.pop(queue, None)
            return answer
        self._busy[queue] = None
        if (sooner := self._next.or_sooner(queue.next_moment())) != self._next:
            self._next = sooner
            if self.on_change:
                self.on_change()
        return answer


def _run(queue: TaskQueue, timer: TimerHandle) -> None:
    try:
        queue.run(timer)
    except LuaError as error:  # Not the task's own error, which Lua has dealt with.
        log.error("a Lua task could not be run: %s", for_log(str(error)))


def _finish(timer: TimerHandle, status: bytes) -> None:
    timer._finish(Status(status.decode()))


def _property(timer: TimerHandle, name: bytes) -> LuaValue:
    value = getattr(timer, name.decode())
    return value.encode() if isinstance(value, str) else value
