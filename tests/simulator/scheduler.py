"""Tasks that take turns in one thread, under a fake clock. Times are in microseconds.

A task is a greenlet, so the engine's ordinary blocking code can be suspended in mid-step.
"""

import heapq
from itertools import count

from greenlet import getcurrent, greenlet

from tests.simulator.model.history import SECOND


class Killed(BaseException):
    """Unwinds a task of a process that has crashed. It can reach the database no more."""


class Clock:
    def __init__(self, start):
        self.elapsed = 0
        self._offset = start
        self.steps_back = []

    @property
    def now(self):
        return self._offset + self.elapsed

    def step(self, by):
        if by < 0:
            self.steps_back.append((self.now + by, self.now))
        self._offset += by

    def time(self):
        return self.now / SECOND

    def monotonic(self):
        return self.elapsed / SECOND


class Process:
    """Tasks that crash and freeze together."""

    def __init__(self, name):
        self.name = name
        self.is_dead = self.is_stopping = False
        self.frozen_until = 0


class Task(greenlet):
    def __init__(self, process, name, call):
        super().__init__()
        self.process, self.name, self._call = process, f"{process.name} {name}", call
        self.turn = None
        """Which of its entries in the scheduler's queue still counts."""
        self.on_commit = None
        """Called at the very moment that one of its transactions commits."""

    def run(self):
        try:
            if not self.process.is_dead:
                self._call()
        except Killed:
            pass


class Scheduler:
    def __init__(self, clock, random):
        self.clock, self._random = clock, random
        self._queue = []
        self._turns = count()
        self._tasks = {}
        self._main = getcurrent()

    @property
    def current(self):
        return getcurrent()

    def spawn(self, process, name, call):
        task = Task(process, name, call)
        task.parent = self._main
        self._tasks[task] = None
        self.wake(task)
        return task

    def wake(self, task, after=None):
        """By default within a millisecond, so that tasks woken together run in any order."""
        if after is None:
            after = int(self._random.random() * 1000)
        task.turn = next(self._turns)
        heapq.heappush(self._queue, (self.clock.elapsed + after, task.turn, task))

    def sleep(self, duration):
        task = getcurrent()
        if not task.process.is_dead:
            self.wake(task, duration)
            self._main.switch()
        if task.process.is_dead:
            raise Killed

    def run_for(self, duration):
        """Leaps from each task's turn to the next, so idle time costs nothing."""
        clock, queue = self.clock, self._queue
        end = clock.elapsed + duration
        while queue and queue[0][0] <= end:
            clock.elapsed, turn, task = heapq.heappop(queue)
            if turn != task.turn:
                continue
            if (frozen_for := task.process.frozen_until - clock.elapsed) > 0:
                self.wake(task, frozen_for + self._random.randrange(1000))
            else:
                self._resume(task)
        clock.elapsed = end

    def kill(self, process):
        process.is_dead, process.frozen_until = True, 0
        for task in self._tasks:
            if task.process is process:
                self.wake(task)

    def close(self):
        for task in self._tasks:
            task.process.is_dead = True
        while self._tasks:
            self._resume(next(iter(self._tasks)))

    def _resume(self, task):
        task.turn = None
        try:
            task.switch()
        finally:
            if task.dead:
                self._tasks.pop(task, None)
