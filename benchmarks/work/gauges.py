"""Reading time and memory."""

import math
import re
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

_T = TypeVar("_T")


def seconds_for(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def rate_of(action: Callable[[int], object], count: int) -> float:
    """Calls a second, over the numbers below `count`."""
    began = time.perf_counter()
    for number in range(count):
        action(number)
    return count / (time.perf_counter() - began)


def median_ms(action: Callable[[_T], object], items: Iterable[_T]) -> float:
    times = []
    for item in items:
        began = time.perf_counter()
        action(item)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def percentile(values: Sequence[float], rank: int) -> float:
    """The nearest rank: of fewer than a hundred values, p99 is the worst."""
    return sorted(values)[math.ceil(len(values) * rank / 100) - 1]


def bytes_each(make: Callable[[int], object], count: int) -> float:
    """What stays allocated after each call."""
    make(count)  # Whatever loads on first use is no part of an item.
    tracemalloc.start()
    for number in range(count):
        make(number)
    return tracemalloc.get_traced_memory()[0] / count


def peak_megabytes() -> float:
    """Not getrusage, whose peak begins at the parent's."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6
