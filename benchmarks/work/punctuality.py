"""How late the firings of an otherwise idle scheduler start."""

import time
from collections.abc import Callable

from benchmarks.harness.plan import Figures
from benchmarks.work.gauges import percentile
from benchmarks.work.tally import Tally

_NOTICE, _NOTICE_EACH = 1.0, 0.008
"""Seconds in which to store the firings."""
_GAP = 0.029
"""Out of step with any round polling interval."""


class Punctuality:
    def __init__(self, firings: int) -> None:
        self._tally = Tally(firings)
        self._started = [0.0] * firings

    def record(self, number: int) -> None:
        self._started[number] = time.time()
        self._tally.record(number)

    def measure(
        self, schedule: Callable[[int, float], object], start: Callable[[], object]
    ) -> Figures:
        """`schedule` takes a firing's number and its Unix time."""
        first = time.time() + _NOTICE + len(self._started) * _NOTICE_EACH
        due = [round(first + number * _GAP, 3) for number in range(len(self._started))]
        for number, at in enumerate(due):
            schedule(number, at)
        start()
        if time.time() >= first:
            raise AssertionError("the first firing was due before all were stored")
        self._tally.all_called.wait()
        self._tally.check()
        late = [(began - at) * 1000 for began, at in zip(self._started, due, strict=True)]
        return {f"p{rank} lateness ms": percentile(late, rank) for rank in (50, 99)}
