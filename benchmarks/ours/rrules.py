"""Recurrence rules, through `Cadence`."""

import time

from benchmarks.harness.plan import Figures
from benchmarks.work.rrules import time_lookups
from duetime import Cadence, DefinitionError

_HOPELESS = {
    "February 30": "FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30",
    "a missed weekday": "FREQ=DAILY;INTERVAL=7;BYDAY=TU",
    "a missed second": "FREQ=SECONDLY;INTERVAL=2;BYSECOND=1",
    "a huge count": "FREQ=SECONDLY;COUNT=999999999",
}


def next_instants(lookups: int) -> Figures:
    return time_lookups(lambda text: Cadence.parse(text).next_after, lookups)


def refusals() -> Figures:
    figures = {}
    for name, rule in _HOPELESS.items():
        began = time.perf_counter()
        try:
            Cadence.parse(f"DTSTART:20260105T090000\nRRULE:{rule}")
        except DefinitionError:
            figures[f"refusing {name} ms"] = (time.perf_counter() - began) * 1000
        else:
            raise AssertionError(f"{rule} was accepted")
    return figures
