"""Cadences that need no calendar: a steady interval, and a single firing."""

from typing import Any

from duetime.cadence.rule import Rule
from duetime.cadence.window import Moment, Window
from duetime.cadence.words import length_in_words
from duetime.cadence.zones import UTC_ZONE, Zone
from duetime.durations import HOUR, format_duration


class IntervalRule(Rule):
    """Counts from `starting` or the Unix epoch, so that no restart shifts it."""

    def __init__(self, length: int, window: Window) -> None:
        super().__init__(length, window)
        self._length = length
        self._window = window

    @property
    def follows_zone(self) -> bool:
        return any(end.kind != "instant" for end in self._window if end)

    @property
    def text(self) -> str:
        # In hours, since "1d" would look like the calendar's day.
        hours, rest = divmod(self._length, HOUR)
        length = (f"{hours}h" if hours else "") + (format_duration(rest) if rest else "")
        return f"every {length}{self._window.suffix()}"

    def after(self, t: int, zone: Zone) -> int | None:
        first, last = self._window.instants(zone)
        earliest = max(t + 1, first)
        instant = earliest + ((first if self._window.starting else 0) - earliest) % self._length
        return instant if instant <= last else None

    def before(self, t: int, zone: Zone) -> int | None:
        first, last = self._window.instants(zone)
        latest = min(t - 1, last)
        instant = latest - (latest - (first if self._window.starting else 0)) % self._length
        return instant if instant >= first else None

    def shortest_gap(self) -> int | None:
        if self.follows_zone:
            return self._length  # A window that is short in UTC may be hours longer elsewhere.
        first, last = self._window.instants(UTC_ZONE)
        return self._length if last - first >= self._length else None

    def describe(self) -> str:
        return f"Every {length_in_words(self._length)}{self._window.suffix(', ')}"

    def to_data(self) -> dict[str, Any]:
        return {"kind": "interval", "microseconds": self._length, **self._window.to_data()}


class OnceRule(Rule):
    def __init__(self, moment: Moment) -> None:
        if moment.kind == "day":
            moment = moment._replace(kind="wall")
        super().__init__(moment)
        self._moment = moment

    @property
    def fixed_time(self) -> bool:
        return self._moment.kind == "wall"

    @property
    def follows_zone(self) -> bool:
        return self.fixed_time

    @property
    def text(self) -> str:
        return f"at {self._moment}"

    def after(self, t: int, zone: Zone) -> int | None:
        instant = self._moment.first_instant(zone)
        return instant if instant > t else None

    def before(self, t: int, zone: Zone) -> int | None:
        instant = self._moment.first_instant(zone)
        return instant if instant < t else None

    def wall(self, instant: int, zone: Zone) -> int:
        if self.fixed_time and instant == self._moment.first_instant(zone):
            return self._moment.micros
        return zone.wall(instant)

    def describe(self) -> str:
        return f"Once, at {self._moment}"

    def to_data(self) -> dict[str, Any]:
        return {"kind": "once", "at": str(self._moment)}
