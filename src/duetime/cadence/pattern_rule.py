"""Turning wall times into instants: the two ways to meet a clock change.

*Fixed time* fires when the clock first reaches a matching wall time: once in a repeated hour, and
at the end of a gap. *Real time* fires whenever the clock shows one: twice, and not at all.
"""

from collections.abc import Hashable

from duetime.cadence.days import fewest_days_apart
from duetime.cadence.pattern import Pattern
from duetime.cadence.rule import Rule
from duetime.cadence.window import Window
from duetime.cadence.zones import UTC_ZONE, WIDEST_CHANGE, Zone
from duetime.durations import DAY
from duetime.times import EARLIEST, LATEST

# Any 40 years hold every kind of year. So once a zone's rules have settled, what its gaps have
# swallowed for that long, they always will.
_HORIZON = 41 * 366 * DAY
_RULES_SETTLED = 21_915 * DAY  # 2030-01-01


class PatternRule(Rule):
    """A rule whose wall times come from a `Pattern`."""

    _horizon = _HORIZON

    def __init__(
        self, *arguments: Hashable, pattern: Pattern, window: Window, fixed_time: bool
    ) -> None:
        super().__init__(*arguments)
        self._pattern = pattern
        self.window = window
        self._fixed_time = fixed_time

    @property
    def fixed_time(self) -> bool:
        return self._fixed_time

    def after(self, t: int, zone: Zone) -> int | None:
        if not self._fixed_time:
            return self._next_showing(t, zone)
        if (wall := self.wall_after(zone.reached(t), zone)) is None:
            return None
        instant = zone.resolve(wall)
        return instant if instant <= LATEST else None

    def before(self, t: int, zone: Zone) -> int | None:
        if not self._fixed_time:
            return self._last_showing(t, zone)
        wall = self.wall_through(zone.reached(min(t - 1, LATEST)), zone)
        return None if wall is None else zone.resolve(wall)

    def wall_after(self, wall: int, zone: Zone) -> int | None:
        first, last = self.window.walls(zone)
        found = self._pattern_in(zone).after(max(wall, first - 1))
        return None if found is None or found > last else found

    def wall_through(self, wall: int, zone: Zone) -> int | None:
        first, last = self.window.walls(zone)
        found = self._pattern_in(zone).through(min(wall, last))
        return None if found is None or found < first else found

    def wall(self, instant: int, zone: Zone) -> int:
        shown = zone.wall(instant)
        if self._fixed_time and (reached := zone.reached(instant - 1)) < shown - 1:
            first, _ = self.window.walls(zone)
            skipped = self._pattern_in(zone).after(max(reached, first - 1))
            if skipped is not None and skipped < shown:
                return skipped
        return shown

    def shortest_gap(self) -> int | None:
        # Only wall times between wall times are as few in every zone as they are in UTC.
        if self._fixed_time and all(end.kind != "instant" for end in self.window if end):
            first = self.after(EARLIEST - 1, UTC_ZONE)
            if first is None or self.after(first, UTC_ZONE) is None:
                return None
        return self._pattern.shortest_gap(self._fewest_days_apart())

    def _fewest_days_apart(self) -> int | None:
        return fewest_days_apart(self._pattern.days)

    def _pattern_in(self, zone: Zone) -> Pattern:
        """A hook for a pattern that counts from `starting`, whose date may depend on the zone."""
        return self._pattern

    def _next_showing(self, t: int, zone: Zone) -> int | None:
        first, last = self.window.instants(zone)
        t = max(t + 1, first)
        horizon = max(t, _RULES_SETTLED) + self._horizon
        while t <= min(last, horizon):
            _, end, offset, _ = zone.span(t)
            wall = self._pattern.after(t + offset - 1)
            instant = LATEST + 2 * WIDEST_CHANGE if wall is None else wall - offset
            if instant < end:
                return instant if instant <= last else None
            # Leap to near the match, unless a change close by may show passed wall times again.
            t = max(end, instant - WIDEST_CHANGE) if end - t > WIDEST_CHANGE else end
        return None

    def _last_showing(self, t: int, zone: Zone) -> int | None:
        first, last = self.window.instants(zone)
        t = origin = min(t - 1, last)
        while t >= first:
            start, _, offset, _ = zone.span(t)
            wall = self._pattern.through(t + offset)
            instant = EARLIEST - 2 * WIDEST_CHANGE if wall is None else wall - offset
            if instant >= start:
                return instant if instant >= first else None
            t = min(start - 1, instant + WIDEST_CHANGE) if t - start > WIDEST_CHANGE else start - 1
            if origin - t > self._horizon:
                t = min(t, _RULES_SETTLED)
        return None
