"""How a series of starts compares with a limit of so many a second."""

import statistics
from bisect import bisect_left
from collections.abc import Iterable

from benchmarks.harness.plan import Figures


def against_limit(starts: Iterable[float], per_second: int) -> Figures:
    """Jitter is how much shorter than a second a window must be for none to hold too many."""
    times = sorted(starts)
    most = max(bisect_left(times, time + 1) - index for index, time in enumerate(times))
    # From each start to the one that takes its place in the limit. Dividing all the starts by
    # the whole time would flatter a limit that begins with a burst.
    turns = [later - time for time, later in zip(times, times[per_second:], strict=False)]
    return {
        "most in any second starts": most,
        "jitter ms": max(0, 1 - min(turns)) * 1000,
        "share of the rate used %": 100 / statistics.mean(turns),
    }
