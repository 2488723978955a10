"""Wall times that recur: some times of day, on some days. Zones play no part here."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

from duetime.cadence.days import SECONDS_A_DAY, Days
from duetime.durations import SECOND


class Pattern:
    """The times of day are each of `bases` plus each of `steps`, both sorted and in seconds.

    Cron gives its hours as bases, so that "every second" is 3,600 numbers and not 86,400.
    """

    def __init__(self, days: Days, bases: Sequence[int], steps: Sequence[int]) -> None:
        self.days = days
        self._bases = bases
        self._steps = steps
        self._first = bases[0] + steps[0]
        self._last = bases[-1] + steps[-1]

    def after(self, wall: int) -> int | None:
        """The first match strictly after `wall`."""
        today, second = divmod(wall // SECOND + 1, SECONDS_A_DAY)
        day = self.days.ceil(today if second <= self._last else today + 1)
        if day is None:
            return None
        if day != today or second <= self._first:
            return (day * SECONDS_A_DAY + self._first) * SECOND
        bases, steps = self._bases, self._steps
        base = bases[bisect_left(bases, second - steps[-1])]
        step = steps[bisect_left(steps, second - base)]
        return (day * SECONDS_A_DAY + base + step) * SECOND

    def through(self, wall: int) -> int | None:
        """The last match at or before `wall`."""
        today, second = divmod(wall // SECOND, SECONDS_A_DAY)
        day = self.days.floor(today if second >= self._first else today - 1)
        if day is None:
            return None
        if day != today:
            return (day * SECONDS_A_DAY + self._last) * SECOND
        bases, steps = self._bases, self._steps
        base = bases[bisect_right(bases, second - steps[0]) - 1]
        step = steps[bisect_right(steps, second - base) - 1]
        return (day * SECONDS_A_DAY + base + step) * SECOND

    def shortest_gap(self, days_apart: int | None) -> int | None:
        spread = self._steps[-1] - self._steps[0]
        gaps = [later - earlier for earlier, later in pairwise(self._steps)]
        gaps += [later - earlier - spread for earlier, later in pairwise(self._bases)]
        if days_apart:
            gaps.append(days_apart * SECONDS_A_DAY - (self._last - self._first))
        return min(gaps) * SECOND if gaps else None
