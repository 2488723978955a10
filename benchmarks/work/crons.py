"""Cron expressions: a few to walk through, and many that stay idle."""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice, pairwise
from zoneinfo import ZoneInfo

from benchmarks.harness.plan import Figures

_STEPS = 100
_MATCHES: dict[str, Callable[[datetime], bool]] = {
    "*/15 * * * *": lambda t: t.minute % 15 == 0,
    "0 9 * * mon-fri": lambda t: (t.hour, t.minute) == (9, 0) and t.weekday() < 5,
    "30 4 1,15 * *": lambda t: (t.hour, t.minute) == (4, 30) and t.day in (1, 15),
}


def time_walks(
    walk: Callable[[str, datetime], Iterator[datetime]], instants: int, tz: str
) -> Figures:
    """`walk` parses an expression, off the clock, and returns its instants after a time."""
    zone, seconds, walks = ZoneInfo(tz), 0.0, max(len(_MATCHES), instants // _STEPS)
    for text in _MATCHES:  # Whatever loads on first use, such as the zone, is off the clock too.
        list(islice(walk(text, datetime(2026, 1, 1, tzinfo=zone)), _STEPS))
    for number, text in zip(range(walks), cycle(_MATCHES)):
        start = datetime(2026, 1, 1, 12, 7, tzinfo=zone) + timedelta(days=number % 1000)
        steps = walk(text, start)
        began = time.perf_counter()
        found = list(islice(steps, _STEPS))
        seconds += time.perf_counter() - began
        is_rising = all(a.timestamp() < b.timestamp() for a, b in pairwise([start, *found]))
        matching = sum(_MATCHES[text](each.astimezone(zone)) for each in found)
        if not is_rising or matching != _STEPS:
            raise AssertionError(f"wrong instants for {text} after {start}")
    return {"next instant /s": walks * _STEPS / seconds}


def idle_crons(count: int) -> list[str]:
    """All different, and all months away."""
    month = (datetime.now(UTC).month + 5) % 12 + 1
    return [f"{n % 60} {n // 60 % 24} {n // 1440 % 28 + 1} {month} *" for n in range(count)]
