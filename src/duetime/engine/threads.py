"""Where a runner's services and workers run. A simulator replaces this, to run them in turn."""

import threading
import time
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import TYPE_CHECKING

from duetime.engine import orm_care
from duetime.work.orm import loaded_orm

if TYPE_CHECKING:
    from duetime.engine.service import ServiceLoop


_SECONDS_TO_DISCONNECT = 1


def _to_the_end(run: Callable[[], None]) -> None:
    try:
        run()
    finally:
        orm_care.end_thread()


def _join(threads: list[threading.Thread], timeout: float) -> None:
    """They share the timeout."""
    end = time.monotonic() + timeout
    for thread in threads:
        if thread is not threading.current_thread():  # Work or a hook may stop the app.
            thread.join(max(0, end - time.monotonic()))


class Threads:
    """All are daemons, unlike ThreadPoolExecutor's, so that hung work cannot hold up an exit."""

    def __init__(self) -> None:
        self._services: dict[ServiceLoop, threading.Thread] = {}
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._work_threads: list[threading.Thread] = []

    def start_service(self, loop: "ServiceLoop") -> None:
        self._services[loop] = threading.Thread(
            target=_to_the_end, args=[loop.run], name=loop.name, daemon=True
        )
        self._services[loop].start()

    def join_services(self, loops: Iterable["ServiceLoop"], timeout: float) -> None:
        _join([self._services.pop(loop) for loop in loops], timeout)

    def run(self, call: Callable[[], None]) -> None:
        """Start `call`, which must not raise, on an idle thread or a new one."""
        self._calls.put(call)
        if not self._idle.acquire(blocking=False):
            thread = threading.Thread(
                target=_to_the_end, args=[self._serve], name="duetime-work", daemon=True
            )
            self._work_threads.append(thread)
            thread.start()

    def wait_for(
        self, changed: threading.Condition, predicate: Callable[[], object], timeout: float | None
    ) -> bool:
        """Let the workers run until `predicate` holds. False if `timeout` passed first."""
        with changed:
            return bool(changed.wait_for(predicate, timeout))

    def close(self) -> None:
        for _ in self._work_threads:
            self._calls.put(None)
        if loaded_orm():
            _join(self._work_threads, _SECONDS_TO_DISCONNECT)

    def _serve(self) -> None:
        while call := self._calls.get():
            call()
            del call  # An idle thread must not keep the last attempt's inputs alive.
            self._idle.release()
