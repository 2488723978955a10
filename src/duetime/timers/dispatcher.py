"""Running the callbacks of due timers, and reporting those that fail."""

import threading
import time
from collections.abc import Awaitable, Callable
from functools import partial
from types import GeneratorType
from typing import TYPE_CHECKING, TypeGuard

from duetime.errors import format_error
from duetime.status import Status
from duetime.timers.handle import TimerHandle
from duetime.timers.pool import ThreadPool, log

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from duetime.timers.coroutines import CoroutineRunner, OnDone

ErrorHandler = Callable[[TimerHandle, str], object]


def seconds_left(deadline: float | None) -> float | None:
    if deadline is None:
        return None
    return min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX)


class Dispatcher:
    def __init__(
        self, on_error: ErrorHandler | None, max_threads: int, loop: "AbstractEventLoop | None"
    ) -> None:
        self._on_error = on_error
        self._max_threads = max_threads
        self._loop = loop
        self._pool = ThreadPool(self._run, max_threads)
        self._coroutines: CoroutineRunner | None = None
        self._awaiting = 0
        self._closed = False
        self._changed = threading.Condition()
        self.dispatch = self._pool.submit

    def wait_idle(self, deadline: float | None) -> bool:
        # Threads first: a thread hands its awaitable over before it counts as idle.
        if not self._pool.wait_idle(seconds_left(deadline)):
            return False
        with self._changed:
            return self._changed.wait_for(lambda: not self._awaiting, seconds_left(deadline))

    def would_wait_for_itself(self) -> bool:
        if self._pool.owns_current_thread():
            return True
        coroutines = self._coroutines
        loop = coroutines.loop if coroutines else self._loop
        if loop is None:
            return False
        from duetime.timers.coroutines import is_current

        return is_current(loop)

    def close(self) -> None:
        """Free the threads and the loop, once the running callbacks have finished."""
        self._pool.close()
        with self._changed:
            self._closed = True
            self._close_unused_loop()

    def successor_after_fork(self) -> "Dispatcher":
        self._pool.abandon()
        return Dispatcher(self._on_error, self._max_threads, self._loop)

    def _run(self, timer: TimerHandle) -> None:
        try:
            result = timer._callback()
        except BaseException as error:  # Even SystemExit fails only its own timer.
            self._settle(timer, error)
            return
        if _is_awaitable(result):
            self._await(result, partial(self._settle, timer))
        else:
            timer._finish(Status.COMPLETED)

    def _settle(self, timer: TimerHandle, error: BaseException | None) -> None:
        if error is None:
            timer._finish(Status.COMPLETED)
            return
        timer._finish(Status.FAILED)
        message = _with_traceback(error)
        if self._on_error is None:
            log.warning("%r\n%s", timer, message)
            return
        handled = partial(_log_failed_handler, timer, message)
        try:
            result = self._on_error(timer, message)
        except BaseException as handler_error:
            handled(handler_error)
        else:
            if _is_awaitable(result):
                self._await(result, handled)

    def _await(self, awaitable: Awaitable[object], then: "OnDone") -> None:
        from duetime.timers.coroutines import CoroutineRunner, discard

        def finish(error: BaseException | None) -> None:
            try:
                then(error)
            finally:
                with self._changed:
                    self._awaiting -= 1
                    if not self._awaiting:
                        self._close_unused_loop()
                        self._changed.notify_all()

        try:
            with self._changed:
                self._awaiting += 1
                coroutines = self._coroutines = self._coroutines or CoroutineRunner(self._loop)
            coroutines.submit(awaitable, finish)
        except (RuntimeError, OSError) as error:  # The loop is closed, or none can be made.
            discard(awaitable)
            finish(error)

    def _close_unused_loop(self) -> None:
        if self._closed and not self._awaiting and self._coroutines:
            self._coroutines.close()
            self._coroutines = None


def _is_awaitable(result: object) -> TypeGuard[Awaitable[object]]:
    if isinstance(result, GeneratorType):  # Perhaps made by types.coroutine.
        from inspect import isawaitable

        return isawaitable(result)
    return hasattr(type(result), "__await__")


def _with_traceback(error: BaseException) -> str:
    # The outermost frame is ours, and tells the reader nothing.
    frames = error.__traceback__
    return format_error(error, frames and (frames.tb_next or frames))


def _log_failed_handler(timer: TimerHandle, message: str, error: BaseException | None) -> None:
    if error is not None:
        log.error(
            "on_error failed for %r\n%s\nIt was given:\n%s", timer, _with_traceback(error), message
        )
