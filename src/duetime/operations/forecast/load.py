"""Firings by bucket of time. A million staggered targets cost no more to add than one."""

from collections import defaultdict
from itertools import accumulate


class Load:
    def __init__(self, origin: int, bucket: int) -> None:
        self._origin, self._bucket = origin, bucket
        self._rises: dict[int, float] = defaultdict(float)
        """How much more each bucket holds than the one before."""

    def add(self, time: int, firings: float, window: int = 0) -> None:
        """Due at `time`, or spread evenly over a window from then."""
        size = self._bucket
        first, into_first = divmod(time - self._origin, size)
        last, into_last = divmod(time + window - self._origin, size)
        if first == last:
            self._fill(first, first + 1, firings)
            return
        self._fill(first, first + 1, firings * (size - into_first) / window)
        self._fill(first + 1, last, firings * size / window)
        self._fill(last, last + 1, firings * into_last / window)

    def peak(self) -> tuple[int, float]:
        """The start of the first of the fullest buckets, and what it holds."""
        edges = sorted(self._rises)
        levels = zip(edges, accumulate(map(self._rises.__getitem__, edges)), strict=True)
        index, level = max(levels, key=lambda each: round(each[1], 3), default=(0, 0.0))
        return self._origin + index * self._bucket, round(level, 3)

    def levels(self, count: int) -> list[float]:
        """Of the first `count` buckets."""
        before = sum(rise for index, rise in self._rises.items() if index < 0)
        rises = (self._rises.get(index, 0.0) for index in range(count))
        return [abs(round(before + level, 3)) for level in accumulate(rises)]

    def _fill(self, start: int, stop: int, each: float) -> None:
        self._rises[start] += each
        self._rises[stop] -= each
