"""Where a runner's services and workers run. A simulator replaces this, to run them in turn."""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duetime.engine.service import ServiceLoop


class Threads:
    """All are daemons, unlike ThreadPoolExecutor's, so that hung work cannot hold up an exit."""

    def __init__(self) -> None:
        self._services: dict[ServiceLoop, threading.Thread] = {}
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._work_threads = 0

    def start_service(self, loop: "ServiceLoop") -> None:
        self._services[loop] = threading.Thread(target=loop.run, name=loop.name, daemon=True)
        self._services[loop].start()

    def join_service(self, loop: "ServiceLoop", timeout: float) -> None:
        with suppress(RuntimeError):  # It is this very thread, when a hook stops the app.
            self._services.pop(loop).join(timeout)

    def run(self, call: Callable[[], None]) -> None:
        """Start `call`, which must not raise, on an idle thread or a new one."""
        self._calls.put(call)
        if not self._idle.acquire(blocking=False):
            self._work_threads += 1
            threading.Thread(target=self._serve, name="duetime-work", daemon=True).start()

    def wait_for(
        self, changed: threading.Condition, predicate: Callable[[], object], timeout: float | None
    ) -> bool:
        """Let the workers run until `predicate` holds. False if `timeout` passed first."""
        with changed:
            return bool(changed.wait_for(predicate, timeout))

    def close(self) -> None:
        for _ in range(self._work_threads):
            self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            call()
            del call  # An idle thread must not keep the last attempt's inputs alive.
            self._idle.release()
