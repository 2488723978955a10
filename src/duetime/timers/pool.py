"""Threads that are reused, grow when callbacks block, and retire when idle."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

log = logging.getLogger("duetime.timers")

IDLE_SECONDS = 10.0

Item = TypeVar("Item")
_Worker = threading.Event
"""A worker is known by the event that wakes it."""


class ThreadPool(Generic[Item]):
    """Calls `run`, which must not raise, on each job, starting them in order.

    One rule keeps a job that blocks from delaying the rest: while jobs wait, some worker is
    *ready*, meaning awake and not inside a job. Quick jobs thus share a few threads and take
    no lock, and each job that blocks costs one more thread.
    """

    def __init__(self, run: Callable[[Item], None], limit: int) -> None:
        self._run = run
        self._limit = limit
        self._backlog: deque[Item] = deque()
        self._ready: set[_Worker] = set()
        self._parked: list[_Worker] = []  # A stack, so that the surplus stays idle and retires.
        self._size = 0
        self._this_thread = threading.local()
        self._closed = False
        self._starved = False
        self._lock = threading.RLock()
        self._went_idle = threading.Condition(self._lock)

    def submit(self, jobs: Iterable[Item]) -> None:
        self._backlog.extend(jobs)
        if self._backlog and not self._ready:
            self._summon()

    def wait_idle(self, timeout: float | None) -> bool:
        with self._lock:
            return self._went_idle.wait_for(self._is_idle, timeout)

    def owns_current_thread(self) -> bool:
        return hasattr(self._this_thread, "is_worker")

    def close(self) -> None:
        """Let each thread end as soon as it has nothing to do."""
        with self._lock:
            self._closed = True
            while self._parked:
                self._summon()

    def abandon(self) -> None:
        """In a forked child: the waiting jobs are the parent's to run."""
        self._backlog.clear()

    def _is_idle(self) -> bool:
        return not self._backlog and len(self._parked) == self._size

    def _summon(self) -> bool:
        """Make one more worker ready, if there can be one."""
        with self._lock:
            if self._parked:
                worker = self._parked.pop()
                self._ready.add(worker)
                worker.set()
                return True
            if self._size >= self._limit:
                return False
            worker = _Worker()
            self._ready.add(worker)
            self._size += 1
        return self._start(worker)

    def _start(self, worker: _Worker) -> bool:
        name = "duetime-timers-callback"
        try:
            threading.Thread(target=self._work, args=(worker,), name=name, daemon=True).start()
        except RuntimeError as error:
            with self._lock:
                self._ready.discard(worker)
                self._size -= 1
                self._went_idle.notify_all()
            if not self._starved:
                log.warning("Callbacks must wait for a free thread: %s", error)
            self._starved = True
        else:
            self._starved = False
        return not self._starved

    def _work(self, me: _Worker) -> None:
        self._this_thread.is_worker = True
        self._drain(me)
        while self._park(me):
            self._drain(me)

    def _drain(self, me: _Worker) -> None:
        backlog, ready = self._backlog, self._ready
        while True:
            # Starting a thread yields to it. Doing so with a job in hand would let the next
            # job overtake that one, so the stand-in is found first.
            while len(ready) == 1 and len(backlog) > 1 and self._has_room() and self._summon():
                pass
            try:
                job = backlog.popleft()
            except IndexError:
                return
            ready.discard(me)
            if backlog and not ready and self._has_room():  # The stand-in took a job meanwhile.
                self._summon()
            self._run(job)
            ready.add(me)

    def _has_room(self) -> bool:
        """A hint, read without the lock. It is safe: a worker checks the backlog as it parks."""
        return bool(self._parked) or self._size < self._limit

    def _park(self, me: _Worker) -> bool:
        """Sleep until there is work. False means that this thread has retired."""
        with self._lock:
            me.clear()
            self._ready.discard(me)
            self._parked.append(me)
            if self._backlog:
                self._ready.add(self._parked.pop())
                return True
            self._went_idle.notify_all()
            timeout = 0 if self._closed else IDLE_SECONDS
        me.wait(timeout)
        with self._lock:
            if me.is_set():
                return True
            self._size -= 1  # Before leaving `_parked`, so that `_has_room` is never falsely no.
            self._parked.remove(me)
            return False
