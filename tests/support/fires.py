"""A Fire for testing a kind of work without an engine."""

import asyncio
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import UTC, datetime

from duetime.cadence import load_zone
from duetime.model.target import Target


@dataclass
class FakeFire:
    id: str = "0b9f3c1e-firing"
    at: datetime = datetime(2026, 3, 29, 1, tzinfo=UTC)
    zone: str = "Europe/Berlin"
    previous_at: datetime | None = datetime(2026, 3, 28, 2, tzinfo=UTC)
    schedule: str | None = "Nightly"
    target: str | None = None
    tenant: Target | None = None
    owner: str | None = None
    upstream: dict = field(default_factory=dict)
    attempt: int = 1
    manual: bool = False
    elevated: bool = False
    cancelled: bool = False
    output: str | None = None
    kept: object = None
    _stop: object = None
    _lock: object = field(default_factory=threading.Lock)

    @property
    def local(self):
        return self.at.astimezone(load_zone(self.zone).tzinfo)

    def claim_token(self):
        return f"ticket for {self.id}"

    def on_cancel(self, stop):
        with self._lock:
            self._stop = stop
            if stop and self.cancelled:
                stop()

    def cancel(self):
        with self._lock:
            self.cancelled = True
            if self._stop:
                self._stop()


def start_attempt(work, fire, inputs=None):
    """Run the work on a thread, as the engine does."""
    outcome = Future()

    def attempt():
        try:
            outcome.set_result(work.run(fire, inputs or {}))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    return outcome


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.01)
    return result


async def eventually_on_the_loop(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        await asyncio.sleep(0.01)
    return result
