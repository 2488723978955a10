"""python-dateutil's rrule, with and without its cache of past instants."""

from dateutil.rrule import rrulestr

from benchmarks.harness.plan import Figures
from benchmarks.work.rrules import time_lookups


def next_instants(lookups: int, cache: bool) -> Figures:
    return time_lookups(lambda text: rrulestr(text, cache=cache).after, lookups)
