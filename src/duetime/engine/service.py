"""What a service is, and the thread that keeps one going."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.log import log
from duetime.errors import StoreUnavailable

AGAIN = 0
AFTER_YOU = -1
"""As AGAIN, once the thread that the step has woken has had the interpreter to itself."""

_HEAD_START = 3 * MILLISECOND
_FIRST_BACKOFF = 50 * MILLISECOND


class Alarm:
    """Wakes one sleeper, at a fraction of what `threading.Event` costs it."""

    def __init__(self) -> None:
        self._silence = threading.Lock()

    def ring(self) -> None:
        if self._silence.locked():
            with suppress(RuntimeError):  # Another thread rang first.
                self._silence.release()

    def wait(self, timeout: float) -> None:
        """Returns at once if it has rung since the last wait."""
        self._silence.acquire(True, timeout)


class Service(ABC):
    poll: int
    """The longest it sleeps: other processes and jumping clocks do not announce themselves."""

    def __init__(self) -> None:
        self.alarm = Alarm()
        self.stepped_at: float | None = None
        """By `time.monotonic`, when a step on its own thread last succeeded."""

    @abstractmethod
    def step(self) -> int | None:
        """Do a bounded piece of work. Returns how long until there is more, if that is known."""

    def wake(self) -> None:
        self.alarm.ring()

    def close(self) -> None:  # noqa: B027 (most hold nothing)
        """The runner has stopped."""


class OutageTracker:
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
        self, service: Service, outage: OutageTracker, on_death: Callable[[BaseException], None]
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
        service, wait, backoff = self._service, AGAIN, 0
        while True:
            service.alarm.wait(wait / SECOND)
            if self._leaving.is_set():
                return
            try:
                more_in = service.step()
            except StoreUnavailable as error:
                self._outage.stalls(service, error)
                backoff = min(max(2 * backoff, _FIRST_BACKOFF), self._outage.longest_backoff)
                self._leaving.wait(backoff / SECOND)
                wait = AGAIN
                continue
            wait = _pause(more_in, service.poll)
            service.stepped_at = time.monotonic()
            if backoff:
                backoff = 0
                self._outage.frees(service)


def _pause(more_in: int | None, poll: int) -> int:
    if more_in is None:
        return poll
    return _HEAD_START if more_in == AFTER_YOU else max(0, min(more_in, poll))
