"""A runner's threads, as tasks of the scheduler."""

from duetime.engine.threads import Threads
from tests.simulator.model.history import SECOND

_LOOK_EVERY = SECOND // 2


class SimulatedThreads(Threads):
    def __init__(self, scheduler, process, shortest_sleep):
        """An idle service sleeps `shortest_sleep` or more, since polls are most of the cost."""
        super().__init__()
        self._scheduler, self._process, self._shortest_sleep = scheduler, process, shortest_sleep
        self._tasks = {}

    def start_service(self, loop):
        loop.service.woken = _Event(self._scheduler, self._shortest_sleep)
        loop.stopping = _Event(self._scheduler, self._shortest_sleep)
        self._tasks[loop] = self._scheduler.spawn(self._process, loop.name, loop.run)

    def join_services(self, loops, timeout):
        tasks = [self._tasks.pop(loop) for loop in loops]
        self.wait_for(None, lambda: all(task.dead for task in tasks), timeout)

    def run(self, call):
        self._scheduler.spawn(self._process, "worker", call)

    def wait_for(self, changed, predicate, timeout):
        clock = self._scheduler.clock
        began = clock.monotonic()
        while not predicate():
            if timeout is not None and clock.monotonic() - began >= timeout:
                return False
            self._scheduler.sleep(_LOOK_EVERY)
        return True


class _Event:
    """A `threading.Event` that one task waits for."""

    def __init__(self, scheduler, shortest_sleep):
        self._scheduler, self._shortest_sleep = scheduler, shortest_sleep
        self._is_set = False
        self._waiter = None

    def is_set(self):
        return self._is_set

    def clear(self):
        self._is_set = False

    def set(self):
        self._is_set = True
        if waiter := self._waiter:
            self._waiter = None
            self._scheduler.wake(waiter)

    def wait(self, timeout):
        duration = 0 if self._is_set else round(timeout * SECOND)
        self._waiter = self._scheduler.current
        self._scheduler.sleep(duration and max(duration, self._shortest_sleep))
        self._waiter = None
        return self._is_set
