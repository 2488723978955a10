"""`RRule`: a recurrence rule as a cadence."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

from duetime.cadence.rrule.description import describe
from duetime.cadence.rrule.expansion import Expansion
from duetime.cadence.rrule.instants import Instants, wall_of
from duetime.cadence.rrule.lines import Lines, read_lines
from duetime.cadence.rrule.offsets import skipped_wall
from duetime.cadence.rrule.parts import Parts
from duetime.cadence.rule import Rule
from duetime.cadence.window import ALWAYS, Moment, Window
from duetime.cadence.zones import UTC_ZONE, Zone
from duetime.durations import SECOND
from duetime.times import EARLIEST, LATEST


def parse_rrule(text: str, window: Window = ALWAYS) -> "RRule":
    return RRule(read_lines(text), window)


class RRule(Rule):
    """It *floats*, and is read in any zone, unless its DTSTART pins it to one."""

    def __init__(self, lines: Lines, window: Window = ALWAYS) -> None:
        super().__init__(lines, window)
        self._lines, self._window = lines, window
        self._walls = Expansion(lines.parts, lines.start) if lines.parts else None
        self._by_zone: dict[Zone, Instants] = {}

    @property
    def own_zone(self) -> Zone | None:
        """The zone that it is pinned to. Such a rule ignores the zone that its methods get."""
        return self._lines.zone

    @property
    def fixed_time(self) -> bool:
        return self.own_zone is None

    follows_zone = fixed_time

    @property
    def text(self) -> str:
        return f"{self._lines}{self._window.suffix()}"

    def after(self, t: int, zone: Zone) -> int | None:
        return self._in(zone).after(t)

    def before(self, t: int, zone: Zone) -> int | None:
        return self._in(zone).before(t)

    def wall(self, instant: int, zone: Zone) -> int:
        return self._in(zone).wall(instant)

    def run(self, first: int, through: int, zone: Zone) -> tuple[int, int]:
        """From the instant `first`, how far they can be counted at one go, and how many that is."""
        return self._in(zone).run(first, through)

    def wall_after(self, wall: int, zone: Zone) -> int | None:
        return self._walls_in(zone).after(wall, UTC_ZONE)

    def wall_through(self, wall: int, zone: Zone) -> int | None:
        return self._walls_in(zone).before(wall + 1, UTC_ZONE)

    @cached_property
    def _walls_in(self) -> Callable[[Zone], "RRule"]:
        return cache(self.in_wall_time)

    def in_wall_time(self, zone: Zone) -> "RRule":
        """A floating rule that, read in UTC, yields the wall times that this one has in `zone`."""
        lines, zone = self._lines, self.own_zone or zone
        parts, excluded = lines.parts, set()
        if parts and parts.until and parts.until.kind == "instant":
            last = min(parts.until.last_wall(zone), LATEST) // SECOND * SECOND
            parts = parts._replace(until=Moment("wall", last))
        for date in lines.excluded:
            if date.kind == "instant":
                walls = (zone.wall(date.micros), skipped_wall(date.micros, zone))
                excluded |= {Moment("wall", wall) for wall in walls if wall is not None}
            else:
                excluded.add(date)
        added = sorted({Moment("wall", wall_of(date, zone)) for date in lines.added})
        starting, until = self._window
        window = Window(
            starting and Moment("wall", starting.first_wall(zone)),
            until and Moment("wall", until.last_wall(zone)),
        )
        return RRule(Lines(lines.start, None, parts, tuple(added), tuple(sorted(excluded))), window)

    def shortest_gap(self) -> int | None:
        return self._shortest_gap

    @cached_property
    def _shortest_gap(self) -> int | None:
        lines, window = self._lines, self._window
        if self.own_zone is None:
            # What is given in UTC removes other wall times in each zone, so it must not count.
            parts = lines.parts
            if parts and parts.until and parts.until.kind == "instant":
                parts = parts._replace(until=None)
            excluded = tuple(date for date in lines.excluded if date.kind != "instant")
            lines = lines._replace(parts=parts, excluded=excluded)
            window = Window(*(end if end and end.kind != "instant" else None for end in window))
        instants = Instants(lines, self._walls, window, self.own_zone or UTC_ZONE)
        first = instants.after(EARLIEST - 1)
        if first is None or instants.after(first) is None:
            return None
        gaps = [
            abs(neighbour - added)
            for added in instants.added
            for neighbour in (instants.before(added), instants.after(added))
            if neighbour is not None
        ]
        if self._walls and (gap := self._walls.shortest_gap()):
            gaps.append(gap)
        return min(gaps)

    def why_never(self) -> tuple[str, str]:
        """The cause and the fix, for a rule that has no instant."""
        lines, parts = self._lines, self._lines.parts
        is_cut = lines.excluded or self._window != ALWAYS or (parts and parts.until)
        if not is_cut or (parts and not _ever_matches(parts, lines.start)):
            return "no time matches all the parts of the rule", "Remove or change a BY part."
        if self._window != ALWAYS:
            return "it has no instant from starting to until", "Move starting or until."
        if lines.excluded:
            return "none of its times is left after EXDATE", "Remove a date from EXDATE."
        return "UNTIL comes before its first time", "Move UNTIL later."

    def describe(self) -> str:
        words = describe(self._lines) + self._window.suffix(", ")
        return f"{words} ({self.own_zone.name})" if self.own_zone else words

    def to_data(self) -> dict[str, Any]:
        return {"kind": "rrule", "rrule": str(self._lines), **self._window.to_data()}

    def _in(self, zone: Zone) -> Instants:
        zone = self._lines.zone or zone
        if zone not in self._by_zone:
            self._by_zone[zone] = Instants(self._lines, self._walls, self._window, zone)
        return self._by_zone[zone]


def _ever_matches(parts: Parts, start: int | None) -> bool:
    endless = Expansion(parts._replace(repeats=None, until=None), start)
    return endless.earliest(endless.first, endless.last) is not None
