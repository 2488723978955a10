"""Recurrence rules, new and thirty years old, asked for their next instant."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from benchmarks.harness.plan import Figures

NextAfter = Callable[[datetime], datetime | None]

_NOW = datetime(2026, 1, 5, tzinfo=UTC)
# Each with the day of January 2026 on which it next fires, whenever it began.
_RULES = {
    "daily": ("FREQ=DAILY", 5),
    "hourly": ("FREQ=HOURLY;INTERVAL=6;BYDAY=TU,TH", 6),
    "weekly": ("FREQ=WEEKLY;BYDAY=WE,FR", 7),
    "last weekday": ("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", 30),
}


def time_lookups(parse: Callable[[str], NextAfter], lookups: int) -> Figures:
    """`parse` is off the clock, and so is the first lookup."""
    new, old = (
        {name: _seconds(parse, year, rule, day, lookups) for name, (rule, day) in _RULES.items()}
        for year in (2026, 1996)
    )
    return {
        "new rule /s": len(new) / sum(new.values()),
        "old rule /s": len(old) / sum(old.values()),
        "worst cost of old over new times": max(old[name] / new[name] for name in _RULES),
    }


def _seconds(
    parse: Callable[[str], NextAfter], year: int, rule: str, day: int, lookups: int
) -> float:
    next_after = parse(f"DTSTART;TZID=Europe/Berlin:{year}0101T090000\nRRULE:{rule}")
    found = next_after(_NOW)
    if found is None or (found.year, found.month, found.day) != (2026, 1, day):
        raise AssertionError(f"wrong instant for {rule}: {found}")
    times = [_NOW + timedelta(hours=7 * (number % 50)) for number in range(lookups)]
    began = time.perf_counter()
    for each in times:
        next_after(each)
    return (time.perf_counter() - began) / lookups
