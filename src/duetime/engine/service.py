"""What a service is, and the thread that keeps one going."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.log import log
from duetime.errors import StoreUnavailable

AGAIN = 0
_FIRST_BACKOFF = 50 * MILLISECOND


class Service(ABC):
    poll: int
    """The longest it sleeps: other processes and jumping clocks do not announce themselves."""

    def __init__(self) -> None:
        self.alarm = threading.Event()
        self.stepped_at: float | None = None
        """By `time.monotonic`, when a step on its own thread last succeeded."""

    @abstractmethod
    def step(self) -> int | None:
        """Do a bounded piece of work. Returns how long until there is more, if that is known."""

    def wake(self) -> None:
        self.alarm.set()

    def close(self) -> None:  # noqa: B027 (most hold nothing)
        """The runner has stopped."""


class Outage:
    """Says once that the database is away, and once that it is back, however many notice."""

    def __init__(self, longest_backoff: int) -> None:
        self.longest_backoff = longest_backoff
        self.error: StoreUnavailable | None = None
        self._stalled: set[Service] = set()
        self._lock = threading.Lock()

    def stalls(self, service: Service, error: StoreUnavailable) -> None:
        with self._lock:
            if not self._stalled:
                log.error("nothing can fire, and the runner keeps trying: %s", error)
            self._stalled.add(service)
            self.error = error

    def frees(self, service: Service) -> None:
        with self._lock:
            self._stalled.discard(service)
            if not self._stalled:
                self.error = None
                log.warning("the runner has recovered")


class ServiceThread(threading.Thread):
    def __init__(
        self, service: Service, outage: Outage, on_death: Callable[[BaseException], None]
    ) -> None:
        super().__init__(name=f"duetime-{type(service).__name__.lower()}", daemon=True)
        self._service = service
        self._outage = outage
        self._on_death = on_death
        self._leaving = threading.Event()

    def ask_to_stop(self) -> None:
        self._leaving.set()
        self._service.wake()

    def run(self) -> None:
        try:
            self._serve()
        except BaseException as error:
            self._on_death(error)

    def _serve(self) -> None:
        service, backoff = self._service, 0
        while True:
            service.alarm.clear()
            if self._leaving.is_set():
                return
            try:
                wait = service.step()
            except StoreUnavailable as error:
                self._outage.stalls(service, error)
                backoff = min(max(2 * backoff, _FIRST_BACKOFF), self._outage.longest_backoff)
                self._leaving.wait(backoff / SECOND)
                continue
            service.stepped_at = time.monotonic()
            if backoff:
                backoff = 0
                self._outage.frees(service)
            if wait != AGAIN:
                service.alarm.wait(min(wait or service.poll, service.poll) / SECOND)
