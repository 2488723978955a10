"""The handler: it does nothing but note which item it was called for."""

import itertools
import threading
import time
from collections.abc import Callable

from benchmarks.harness.plan import Figures


class Tally:
    """Items are numbered from 0."""

    def __init__(self, expected: int) -> None:
        self._expected = expected
        self._seen = bytearray(expected)
        self._calls = itertools.count(1)
        self._first_call_at = 0.0
        self.all_called = threading.Event()

    def record(self, number: int) -> None:
        self._seen[number] += 1
        call = next(self._calls)
        if call == 1:
            self._first_call_at = time.perf_counter()
        if call == self._expected:
            self.all_called.set()

    @property
    def progress(self) -> float:
        return 1 - self._seen.count(0) / self._expected

    def time_drain(self, wait_until_recorded: Callable[[], object]) -> Figures:
        """From the first call, so that nobody pays for starting up, to the last commit."""
        self.all_called.wait()
        wait_until_recorded()
        return {"drain /s": self._expected / (time.perf_counter() - self._first_call_at)}

    def check(self) -> None:
        require_each_once(self._seen)


def require_each_once(calls: bytes | bytearray) -> None:
    if (once := calls.count(1)) != len(calls):
        never = calls.count(0)
        raise AssertionError(
            f"{never:,} items never ran, and {len(calls) - once - never:,} ran again"
        )
