"""The one event loop of a runner. asyncio is imported only when there is a coroutine to run."""

import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context, copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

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
    """The host's for as long as that is open, and otherwise one with a thread of its own."""

    def __init__(self, hosts: "AbstractEventLoop | None" = None) -> None:
        self._hosts = hosts
        self._runner: CoroutineRunner | None = None
        self._lock = threading.Lock()

    @property
    def is_current(self) -> bool:
        """Whether this thread is running it, and so must not wait for it."""
        if "asyncio" not in sys.modules:
            return False
        from duetime.timers.coroutines import is_current

        loop = self._runner.loop if self._runner else self._hosts
        return loop is not None and is_current(loop)

    def start(self, coroutine: Coroutine[Any, Any, None]) -> None:
        """As a task. It must not raise."""
        Context().run(self._open().submit, coroutine, lambda _: None)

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
            runner, self._runner = self._runner, None
        if runner:
            runner.close()

    def _open(self) -> "CoroutineRunner":
        from duetime.timers.coroutines import CoroutineRunner

        with self._lock:
            if self._hosts and self._hosts.is_closed():
                self._hosts = self._runner = None
            self._runner = self._runner or CoroutineRunner(self._hosts)
            return self._runner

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
