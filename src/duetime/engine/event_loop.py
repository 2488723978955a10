"""The one event loop of a runner. asyncio is imported only when there is a coroutine to run."""

import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context, copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

from duetime.engine.coroutines import CALLERS_LOOP
from duetime.errors import DuetimeError

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task

    from duetime.timers.coroutines import CoroutineRunner

_T = TypeVar("_T")
_GLANCE = 1.0

OnCancel = Callable[[Callable[[], object] | None], None]
"""Is given a function that cancels a task from any thread, and None once that has ended."""


class TaskCancelled(DuetimeError):
    """From outside: by `on_cancel`'s function, or by a host that is closing its loop."""


class EventLoop:
    """The host's for as long as that is open, and otherwise one with a thread of its own.

    With no `hosts`, that of an `app.aio` call's caller serves, but only while it is running.
    """

    def __init__(self, hosts: "AbstractEventLoop | None" = None) -> None:
        self._hosts, self._is_promised = hosts or CALLERS_LOOP.get(), hosts is not None
        self._runners: dict[AbstractEventLoop | None, CoroutineRunner] = {}
        self._lock = threading.Lock()

    @property
    def is_current(self) -> bool:
        """Whether this thread is running it, and so must not wait for it."""
        if "asyncio" not in sys.modules:
            return False
        from duetime.timers.coroutines import is_current

        loops = [self._hosts, *(each.loop for each in list(self._runners.values()))]
        return any(map(is_current, filter(None, loops)))

    def start(self, coroutine: Coroutine[Any, Any, None]) -> "AbstractEventLoop":
        """As a task, on the loop that is returned. It must not raise."""
        runner = self._open()
        Context().run(runner.submit, coroutine, lambda _: None)
        return runner.loop

    def finish(self, awaitable: Awaitable[_T], on_cancel: OnCancel = lambda _: None) -> _T:
        """Await it in a task that has this thread's variables, and wait for that."""
        from duetime.timers.coroutines import discard

        loop, ended = self._open().loop, SimpleQueue["Task[Any]"]()

        def begin(context: Context) -> None:
            task = loop.create_task(caught(awaitable), context=context)
            task.add_done_callback(ended.put)
            tasks.append(task)  # A loop's hold on it is weak.
            on_cancel(partial(loop.call_soon_threadsafe, task.cancel))

        tasks: list[Task[Any]] = []
        loop.call_soon_threadsafe(begin, copy_context())
        try:
            task = self._wait(ended, loop)
        finally:
            on_cancel(None)
        if task.cancelled():  # It had not begun.
            discard(awaitable)
        elif (outcome := task.result())[1] is None:
            value: _T = outcome[0]
            return value
        elif not task.cancelling():
            raise outcome[1]
        raise TaskCancelled("its task was cancelled")

    def close(self) -> None:
        with self._lock:
            while self._runners:
                self._runners.popitem()[1].close()

    def _open(self) -> "CoroutineRunner":
        from duetime.timers.coroutines import CoroutineRunner

        loop = self._hosts
        if loop and (loop.is_closed() or not (self._is_promised or loop.is_running())):
            loop = None
        with self._lock:
            if loop not in self._runners:
                self._runners[loop] = CoroutineRunner(loop)
            return self._runners[loop]

    def _wait(self, ended: SimpleQueue[_T], loop: "AbstractEventLoop") -> _T:
        while True:
            try:
                return ended.get(timeout=_GLANCE)
            except Empty:
                if loop.is_closed() and ended.empty():
                    raise TaskCancelled("its event loop was closed") from None


async def caught(awaitable: Awaitable[_T]) -> tuple[_T | None, BaseException | None]:
    """The error is returned, because a task that raises SystemExit stops the whole loop."""
    try:
        return await awaitable, None
    except GeneratorExit:
        raise
    except BaseException as error:
        return None, error
