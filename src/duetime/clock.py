"""The source of time, so that tests can replace it."""

import time
from typing import Protocol


class Clock(Protocol):
    def time(self) -> float:
        """Unix seconds. May jump either way."""

    def monotonic(self) -> float:
        """Seconds that only go forwards."""


class SystemClock:
    def time(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()


SYSTEM_CLOCK = SystemClock()
