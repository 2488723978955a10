"""For whom each schedule fires, in numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, Self

from msgspec.structs import replace

from duetime.cadence import Zone, load_zone
from duetime.model.recurrence import Unreadable, read_rule
from duetime.model.schedule import Schedule
from duetime.store.reports.health import HealthQueries
from duetime.store.reports.recurrences import Alike, RecurrenceQueries
from duetime.store.transaction import Transaction

_RECURRENCES_SAMPLED = 300


class Audience(NamedTuple):
    schedule: Schedule
    """With the cadence of these recurrences, if it has none of its own."""
    zone: Zone
    firings: int
    """Of one instant."""


class Census(NamedTuple):
    groups: dict[str, dict[str, int]]
    """By group, the number of targets in each zone."""
    recurrences: dict[str, list[Alike]]
    """By schedule, how many that are not paused have each cadence and zone."""

    @classmethod
    def take(
        cls, tx: Transaction | None, schedules: Iterable[Schedule], *, roughly: bool = False
    ) -> Self:
        census = cls({}, {})
        for each in schedules:
            if each.is_per_recurrence:
                census.recurrences[each.name] = _recurrences(tx, each, roughly) if tx else []
            elif each.group and each.group not in census.groups:
                census.groups[each.group] = _targets(tx, each.group, roughly) if tx else {}
        return census

    def audiences(self, schedule: Schedule) -> Iterator[Audience]:
        """One for each cadence and zone in which the schedule is read."""
        if schedule.is_per_recurrence:
            for cadence, zone, holidays, dates, count in self.recurrences.get(schedule.name, ()):
                with suppress(*Unreadable):
                    own = replace(schedule, rule=read_rule(cadence, zone, holidays, dates))
                    yield Audience(own, load_zone(zone), count)
            return
        targets = self.groups.get(schedule.group, {}) if schedule.group else {"UTC": 1}
        by_zone: Counter[Zone] = Counter()
        for zone, count in targets.items():
            by_zone[schedule.zone_for(zone)] += count
        yield from (Audience(schedule, zone, count) for zone, count in by_zone.items())


def _targets(tx: Transaction, group: str, roughly: bool) -> dict[str, int]:
    if roughly:
        return {zone: tx.targets.estimate(group, zone) for zone in tx.targets.zones(group)}
    return HealthQueries(tx.session).targets_by_zone(group)


def _recurrences(tx: Transaction, schedule: Schedule, roughly: bool) -> list[Alike]:
    [name] = tx.renames.resolve([schedule.name], {schedule.name: schedule}).values()
    if not (recurrence_set := tx.recurrence_sets.get(name)):
        return []
    return RecurrenceQueries(tx.session).census(
        recurrence_set.id, _RECURRENCES_SAMPLED if roughly else None
    )
