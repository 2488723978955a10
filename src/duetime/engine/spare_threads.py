"""A thread at once for every call, however many are blocked. A few are kept for the next calls."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from duetime import forks

_T = TypeVar("_T")
_MOST_KEPT = 16
_idle: list[ThreadPoolExecutor] = []


def on_spare_thread(call: Callable[[], _T]) -> Future[_T]:
    try:
        thread = _idle.pop()
    except IndexError:
        thread = ThreadPoolExecutor(1, "aio-duetime")

    def run() -> _T:
        try:
            return call()
        finally:
            if len(_idle) < _MOST_KEPT:
                _idle.append(thread)
            else:
                thread.shutdown(wait=False)

    return thread.submit(run)


def _forget_threads() -> None:
    _idle.clear()


forks.reset_in_child(_forget_threads)
