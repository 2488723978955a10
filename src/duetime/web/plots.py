"""The geometry of bar plots, in percentages, for a template to draw."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from duetime.durations import SECOND, format_duration
from duetime.operations.forecast.simulate import Bucket
from duetime.operations.queries.timings import Timing
from duetime.web.addresses import link
from duetime.web.wording import seconds, zoned

_WIDEST_BAR = 3.0
_LOWEST_BAR = 1.5
# Each has a round half, for the middle of the axis.
_ROUND_SECONDS = (60, 120, 240, 600, 1200, 1800, 3600, 7200, 14_400, 21_600, 43_200, 86_400)


class Bar(NamedTuple):
    x: float
    width: float
    height: float
    title: str
    address: str | None = None
    is_bad: bool = False


class Tick(NamedTuple):
    at: float
    label: str
    anchor: str = "middle"
    is_minor: bool = False


class Plot(NamedTuple):
    bars: list[Bar]
    levels: list[Tick]
    ticks: list[Tick]
    summary: str


def load_plot(load: Sequence[dict[str, Any]]) -> Plot | None:
    """None if nothing is expected."""
    buckets = [Bucket(**each) for each in load]
    counts = [count for _, count in buckets]
    if not any(counts):
        return None
    top, step = max(2, _round_up(max(counts))), 100 / len(buckets)
    bars = [
        _bar(n, step, count / top, f"{zoned(start)}: {round(count, 1):,.10g}")
        for n, (start, count) in enumerate(buckets)
        if count
    ]
    ticks = [
        Tick(round(n * step, 2), f"{start:%H:%M}", is_minor=bool(start.hour % 6))
        for n, (start, _) in enumerate(buckets)
        if not start.minute and not start.hour % 2
    ]
    busiest, peak = max(buckets, key=lambda bucket: bucket[1])
    summary = f"{sum(counts):,.0f} in all, peaking with {max(1, peak):,.0f} at {zoned(busiest)}"
    return Plot(bars, _levels(top, _short_count), ticks, summary)


def timing_plot(timings: Sequence[Timing], measure: str) -> Plot | None:
    """Of "duration" or "lateness". None if no firing has one."""
    known = [(each, value) for each in timings if (value := getattr(each, measure)) is not None]
    if not known:
        return None
    values = sorted(value for _, value in known)
    top, step = _round_up_seconds(values[-1]), 100 / len(known)
    bars = [
        _bar(n, step, value / top, f"{zoned(each.at)}: {seconds(value)}, {each.status}")._replace(
            address=link("firing", id=each.firing),
            is_bad=measure == "duration" and each.status in ("dead", "failed"),
        )
        for n, (each, value) in enumerate(known)
    ]
    ticks = [Tick(0, f"from {zoned(known[0][0].at)}", "start")]
    summary = f"median {seconds(values[len(values) // 2])}, longest {seconds(values[-1])}"
    return Plot(bars, _levels(top, lambda s: format_duration(round(s * SECOND))), ticks, summary)


def _bar(place: int, step: float, share: float, title: str) -> Bar:
    width = min(_WIDEST_BAR, step * 0.72)
    x = place * step + (step - width) / 2
    return Bar(round(x, 2), round(width, 2), round(max(_LOWEST_BAR, 100 * share), 2), title)


def _levels(top: float, label: Callable[[float], str]) -> list[Tick]:
    return [Tick(0, label(top)), Tick(50, label(top / 2)), Tick(100, "0")]


def _round_up(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= value)


def _round_up_seconds(value: float) -> float:
    if value <= 40:
        return _round_up(max(value, 0.01))
    days = 2 * math.ceil(value / (2 * 86_400))
    return next((top for top in _ROUND_SECONDS if top >= value), days * 86_400)


def _short_count(count: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= size:
            return f"{count / size:g}{suffix}"
    return f"{count:g}"
