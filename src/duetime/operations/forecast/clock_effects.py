"""What clock changes do to a cadence."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from duetime.cadence import UTC_ZONE, ClockChange, Rule, Zone
from duetime.cadence.interval import IntervalRule
from duetime.cadence.rrule import RRule
from duetime.times import to_datetime

Kind = Literal["moved", "once", "skipped", "twice"]


@dataclass(frozen=True, slots=True)
class ClockEffect:
    zone: str
    at: datetime
    """When the clock changes."""
    kind: Kind
    local: str
    """The first wall time of the cadence that is touched, such as "2026-03-29 02:30"."""
    message: str


def clock_effects(rule: Rule, zone: Zone, after: int, through: int) -> list[ClockEffect]:
    if isinstance(rule, RRule):
        zone = rule.own_zone or zone
        rule = rule.in_wall_time(zone)
    if isinstance(rule, IntervalRule) or not rule.follows_zone:
        return []
    changes = zone.changes(after, through)
    return [effect for change in changes if (effect := _effect(rule, zone, change))]


def _effect(rule: Rule, zone: Zone, change: ClockChange) -> ClockEffect | None:
    start, end = sorted((change.at + change.before, change.at + change.after))
    # Read in UTC, a rule yields its wall times as if no clock ever changed.
    wall = rule.after(start - 1, UTC_ZONE)
    if wall is None or wall >= end:
        return None
    local, is_gap = _face(wall), change.after > change.before
    kind: Kind
    if isinstance(rule, RRule) and is_gap:
        moved = wall + end - start
        merged = " only once" if rule.after(moved - 1, UTC_ZONE) == moved else ""
        kind, what = "moved", f"does not exist, so it fires{merged} at {_face(moved)[11:]}"
    elif rule.fixed_time and is_gap:
        kind, what = "moved", f"does not exist, so it fires at {_face(end)[11:]}"
    elif rule.fixed_time:
        kind, what = "once", "comes twice, and it fires the first time only"
    elif rule.after(wall - (end - start) - 1, UTC_ZONE) == wall - (end - start):
        return None  # It fires every hour anyway, and keeps its pace through the change.
    elif is_gap:
        kind, what = "skipped", "does not exist, so it does not fire then"
    else:
        kind, what = "twice", "comes twice, and it fires both times"
    return ClockEffect(
        zone.name, to_datetime(change.at), kind, local, f"{local} in {zone.name} {what}"
    )


def _face(wall: int) -> str:
    return to_datetime(wall).isoformat(" ")[:19].removesuffix(":00")
