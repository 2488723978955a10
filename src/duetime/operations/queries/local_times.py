"""Under `tz target`, one local time is another instant in each zone. This goes between the two."""

from datetime import UTC, datetime
from typing import NamedTuple

from duetime.cadence import Zone
from duetime.model.identity import FiringKey, occurrence_key_of
from duetime.model.schedule import Schedule
from duetime.store.transaction import Transaction
from duetime.times import parse_time, to_datetime


class NextInZone(NamedTuple):
    zone: str
    at: datetime
    remark: str


def has_local_times(schedule: Schedule) -> bool:
    """Whether its targets share local times, and not instants."""
    rule = schedule.rule
    return schedule.fans_out and schedule.follows_targets and rule.fixed_time and not rule.own_zone


def next_in_each_zone(tx: Transaction, schedule: Schedule) -> list[NextInZone]:
    """Soonest first."""
    rule = schedule.rule
    found = [
        NextInZone(zone.name, to_datetime(at), rule.remark(at, zone))
        for zone in _zones(tx, schedule)
        if (at := rule.after(tx.now, zone)) is not None
    ]
    return sorted(found, key=lambda each: (each.at, each.zone))


def zone_of(tx: Transaction, schedule: Schedule, target: str) -> Zone | None:
    """None if there is no such target."""
    row = tx.targets.find(schedule.group, [target]).get(target) if schedule.group else None
    return schedule.zone_for(row.zone) if row else None


def local_time_of(
    tx: Transaction, schedule: Schedule, at: int, target: str | None = None
) -> datetime | None:
    """In a zone for which `at` is an instant, the target's own before any other."""
    own = zone_of(tx, schedule, target) if target else None
    for zone in [own, *_zones(tx, schedule)]:
        if zone and _is_instant(schedule, at, zone):
            return to_datetime(schedule.rule.wall(at, zone)).replace(tzinfo=None)
    return None


def instant_at(
    tx: Transaction, queue: str, schedule: Schedule, local: datetime, target: str | None = None
) -> int:
    """The target's. With no target, one that stands for that local time in all the zones."""
    wall, rule = parse_time(local.replace(tzinfo=UTC)), schedule.rule
    if target:
        zone = zone_of(tx, schedule, target) or schedule.zone_for(None)
        at = zone.resolve(wall)
        # It may have been in another zone then.
        fired = tx.history.find(FiringKey(queue, occurrence_key_of(rule, at, zone), target))
        return fired.instant if fired else at
    zones = _zones(tx, schedule) or [schedule.zone_for(None)]

    def local_times(at: int) -> int:
        return len({rule.wall(at, zone) for zone in zones if _is_instant(schedule, at, zone)})

    # An instant that is another local time elsewhere would bring that one in too.
    instants = sorted({zone.resolve(wall) for zone in zones})
    return next((at for at in instants if at <= tx.now and local_times(at) == 1), instants[0])


def _zones(tx: Transaction, schedule: Schedule) -> list[Zone]:
    return list(map(schedule.zone_for, tx.targets.zones(schedule.group))) if schedule.group else []


def _is_instant(schedule: Schedule, at: int, zone: Zone) -> bool:
    return schedule.rule.after(at - 1, zone) == at
