"""What a service is, and the loop that keeps one going."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.log import log
from duetime.errors import StoreUnavailable

AGAIN = 0
"""What a step returns when it has more to do at once."""

_FIRST_BACKOFF = 50 * MILLISECOND
_MOST_CAUSES = 5


class Service(ABC):
    poll: int
    """The longest it sleeps, since other processes and jumping clocks do not wake it."""

    def __init__(self) -> None:
        self.woken = threading.Event()
        self.stepped_at: int | None = None
        """By the monotonic clock, when its loop last made a step that succeeded."""

    @abstractmethod
    def step(self) -> int | None:
        """Do a bounded piece of work. Returns how long until there is more, if that is known."""

    def wake(self) -> None:
        self.woken.set()

    def close(self) -> None:  # noqa: B027 (most hold nothing)
        """The runner has stopped."""


class OutageTracker:
    """Logs each cause of an outage once, and its end once, however many services notice."""

    def __init__(self) -> None:
        self.on_recovery: list[Callable[[], None]] = []
        self._errors: dict[Service, StoreUnavailable] = {}
        self._logged: set[str] = set()
        self._lock = threading.Lock()

    @property
    def error(self) -> StoreUnavailable | None:
        with self._lock:
            return next(reversed(self._errors.values()), None)

    def failed(self, service: Service, error: StoreUnavailable) -> None:
        with self._lock:
            if not self._errors:
                self._logged = {str(error)}
                log.error("nothing can fire, and the runner keeps trying: %s", error)
            elif str(error) not in self._logged and len(self._logged) < _MOST_CAUSES:
                self._logged.add(str(error))
                log.warning("the outage goes on, with another cause: %s", error)
            self._errors[service] = error

    def succeeded(self, service: Service) -> None:
        with self._lock:
            if self._errors.pop(service, None) and not self._errors:
                log.warning("the runner has recovered")
                for listener in self.on_recovery:
                    listener()


class ServiceLoop:
    def __init__(
        self,
        service: Service,
        context: RunnerContext,
        outage: OutageTracker,
        on_death: Callable[[BaseException], None],
    ) -> None:
        self.name = f"duetime-{type(service).__name__.lower()}"
        self.service, self._context = service, context
        self.stopping = threading.Event()
        self.backoff = 0
        """While the database is away, the wait before the next step, which no wake cuts short."""
        self._outage, self._on_death = outage, on_death

    def run(self) -> None:
        try:
            while True:
                self.service.woken.clear()
                if self.stopping.is_set():
                    return
                wait = self.step()
                (self.stopping if self.backoff else self.service.woken).wait(wait / SECOND)
        except BaseException as error:
            self._on_death(error)

    def step(self) -> int:
        """Returns how long to wait before the next."""
        service, context = self.service, self._context
        try:
            wait = service.step()
        except StoreUnavailable as error:
            self._outage.failed(service, error)
            longest = min(context.settings.lease // 6, 2 * SECOND)
            self.backoff = min(max(2 * self.backoff, _FIRST_BACKOFF), longest)
            return self.backoff
        self._outage.succeeded(service)
        self.backoff, service.stepped_at = 0, context.monotonic()
        return service.poll if wait is None else max(0, min(wait, service.poll))

    def stop(self) -> None:
        self.stopping.set()
        self.service.wake()
