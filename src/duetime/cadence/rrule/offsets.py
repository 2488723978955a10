"""How RFC 5545 reads a wall time: a repeated one is the first, and one in a gap keeps the offset
from before the gap.

So 02:30 becomes 03:30, which is later than 03:00. Wall times are in order only within a `Stretch`.
"""

from datetime import timedelta
from typing import NamedTuple

from duetime.cadence.rrule.dates import face
from duetime.cadence.zones import Zone
from duetime.durations import DAY
from duetime.times import MICROSECOND


class Stretch(NamedTuple):
    """The wall times from `start` up to `end`, which are all read with one offset."""

    start: int
    end: int
    offset: int


def stretch_of(wall: int, zone: Zone) -> Stretch:
    start, end, offset, shown = zone.span(wall - DAY)
    before = offset
    while wall - offset >= end:
        before = offset
        start, end, offset, shown = zone.span(end)
    if wall - offset < start:
        return Stretch(start + before, start + offset, before)
    return Stretch(max(start + offset, shown + 1), end + offset, offset)


def instant_of(wall: int, zone: Zone) -> int:
    # zoneinfo reads a time as the RFC does, and a lone date is not worth a survey of its season.
    offset = zone.tzinfo.utcoffset(face(wall)) or timedelta()
    return wall - offset // MICROSECOND


def lowest_wall(instant: int, zone: Zone) -> int:
    """No wall time below this is read as `instant` or later. No gap is longer than a day."""
    return min(zone.wall(instant), zone.wall(instant - DAY) + DAY)


def skipped_wall(instant: int, zone: Zone) -> int | None:
    """The wall time in a gap that is read as `instant`, if there is one."""
    wall = lowest_wall(instant, zone)
    if wall < zone.wall(instant) and wall - stretch_of(wall, zone).offset == instant:
        return wall
    return None
