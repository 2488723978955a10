"""How late the timers of an otherwise idle scheduler start."""

import time
from collections.abc import Callable

from benchmarks.harness.plan import Figures
from benchmarks.work.gauges import percentile
from benchmarks.work.tally import Tally

_NOTICE = 0.7
_GAP = 0.017
"""Out of step with any round polling interval."""


class Punctuality:
    def __init__(self, timers: int) -> None:
        self._tally = Tally(timers)
        self._started = [0.0] * timers

    def record(self, number: int) -> None:
        self._started[number] = time.time()
        self._tally.record(number)

    def measure(self, schedule: Callable[[int, float], object]) -> Figures:
        """`schedule` takes a timer's number and its Unix time."""
        due = [0.0]
        for number in range(len(self._started)):
            due.append(max(due[-1] + _GAP, time.time() + _NOTICE))
            schedule(number, due[-1])
        self._tally.all_called.wait()
        self._tally.check()
        late = [(began - at) * 1000 for began, at in zip(self._started, due[1:], strict=True)]
        return {f"p{rank} lateness ms": percentile(late, rank) for rank in (50, 99)}
