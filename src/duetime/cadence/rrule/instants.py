"""A recurrence's instants in one zone: those of its rule, with RDATE and without EXDATE."""

from bisect import bisect_left, bisect_right

from duetime.cadence.rrule.expansion import Expansion
from duetime.cadence.rrule.lines import Lines
from duetime.cadence.rrule.offsets import instant_of, lowest_wall, skipped_wall, stretch_of
from duetime.cadence.window import Moment, Window
from duetime.cadence.zones import Zone
from duetime.durations import DAY


class Instants:
    def __init__(self, lines: Lines, walls: Expansion | None, window: Window, zone: Zone) -> None:
        self._walls, self._zone = walls, zone
        self._first, self._last = window.instants(zone)
        self._closed_days = {date.micros // DAY for date in lines.excluded if date.kind == "day"}
        self._excluded = {self._instant(date) for date in lines.excluded if date.kind != "day"}
        self._added_walls = {
            instant: wall
            for instant, wall in ((self._instant(d), wall_of(d, zone)) for d in lines.added)
            if self._first <= instant <= self._last
            and instant not in self._excluded
            and wall // DAY not in self._closed_days
        }
        self.added = sorted(self._added_walls)
        self._exceptions = sorted({*self.added, *self._excluded})
        # UNTIL ends the rule, but not the dates that are added to it.
        if lines.parts and (until := lines.parts.until) and until.kind == "instant":
            self._last = min(self._last, until.micros)

    def after(self, t: int) -> int | None:
        index = bisect_right(self.added, t)
        added = self.added[index] if index < len(self.added) else None
        ruled = self._earliest(t + 1, self._last if added is None else added)
        return added if ruled is None else ruled

    def before(self, t: int) -> int | None:
        index = bisect_left(self.added, t)
        added = self.added[index - 1] if index else None
        ruled = self._latest(self._first if added is None else added, t - 1)
        return added if ruled is None else ruled

    def wall(self, instant: int) -> int:
        skipped = skipped_wall(instant, self._zone)
        if skipped is not None and self._walls and self._walls.count(skipped, skipped):
            return skipped
        return self._added_walls.get(instant, self._zone.wall(instant))

    def run(self, first: int, through: int) -> tuple[int, int]:
        """From the instant `first`, how far they can be counted at one go, and how many that is."""
        zone = self._zone
        if not self._walls or first in self._added_walls or skipped_wall(first, zone) is not None:
            return first, 1
        _, change, offset, _ = zone.span(first)
        midnight = ((first + offset) // DAY + 1) * DAY - offset
        index = bisect_right(self._exceptions, first)
        end = min(change, midnight, *self._exceptions[index : index + 1])
        last = min(end - 1, through, self._last)
        return last, self._walls.count(first + offset, last + offset)

    def _earliest(self, low: int, high: int) -> int | None:
        """The rule's first instant from `low` to `high`."""
        low, high = max(low, self._first), min(high, self._last)
        if not self._walls or low > high:
            return None
        found, start, stop = None, lowest_wall(low, self._zone), high + DAY
        while start <= stop and (wall := self._walls.earliest(start, stop)) is not None:
            if wall // DAY in self._closed_days:
                start = (wall // DAY + 1) * DAY
                continue
            _, end, offset = stretch_of(wall, self._zone)
            instant = wall - offset
            if instant < low or instant in self._excluded:
                start = min(max(low + offset, wall + 1), end)
                continue
            if instant <= high:
                found = high = instant
            # If this one is in a gap, a wall time just past the gap may come sooner.
            start, stop = end, self._zone.reached(high)
        return found

    def _latest(self, low: int, high: int) -> int | None:
        """The rule's last instant from `low` to `high`."""
        low, high = max(low, self._first), min(high, self._last)
        if not self._walls or low > high:
            return None
        found, start, stop = None, low - DAY, self._zone.reached(high)
        while start <= stop and (wall := self._walls.latest(start, stop)) is not None:
            if wall // DAY in self._closed_days:
                stop = wall // DAY * DAY - 1
                continue
            begin, _, offset = stretch_of(wall, self._zone)
            instant = wall - offset
            if instant > high or instant in self._excluded:
                stop = max(min(high + offset, wall - 1), begin - 1)
                continue
            if instant >= low:
                found = low = instant
            # If this one is just past a gap, a wall time in the gap may come later.
            start, stop = lowest_wall(low, self._zone), begin - 1
        return found

    def _instant(self, date: Moment) -> int:
        return date.micros if date.kind == "instant" else instant_of(date.micros, self._zone)


def wall_of(date: Moment, zone: Zone) -> int:
    return zone.wall(date.micros) if date.kind == "instant" else date.micros
