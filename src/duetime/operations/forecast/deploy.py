"""What a deploy would add, move, double or lose.

Instants are matched within a *cycle*: the hour, day, week, month, quarter or year on the local
calendar that suits the more frequent of the two cadences. So a daily 02:00 that becomes 14:00 has
moved. Deployed at noon it fires twice that day, and the reverse change loses that day's firing.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

import msgspec

from duetime.cadence import Zone
from duetime.cadence.business.rule import BusinessRule
from duetime.durations import DAY, HOUR
from duetime.model.identity import occurrence_key_of
from duetime.model.schedule import Schedule
from duetime.operations.forecast.census import Census
from duetime.operations.forecast.walker import Walker
from duetime.times import EARLIEST, LATEST, to_datetime

Fate = Literal["added", "moved", "doubled", "lost"]
_EXAMPLES = 3
_MOST_COMPARED = 100_000
_LANDS_LATER = "A move lands after the period. It is counted, since its old instant is within it."
_KEEPS_ITS_DATE = "The deploy comes between an old date and its new one, so that keeps the old."


@dataclass(frozen=True, slots=True)
class Difference:
    fate: Fate
    old: datetime | None
    new: datetime | None


@dataclass(slots=True)
class Change:
    """Of one schedule. The four counts are of firings."""

    schedule: str
    kind: Literal["new", "changed", "renamed", "removed"]
    keys: list[str] = field(default_factory=list)
    """The parts of the definition that differ."""
    added: int = 0
    moved: int = 0
    doubled: int = 0
    lost: int = 0
    examples: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    compared_through: datetime | None = None
    """Set when there were too many instants to compare them all."""

    def record(self, fate: Fate, firings: int, old: int | None, new: int | None) -> None:
        setattr(self, fate, getattr(self, fate) + firings)
        if sum(example.fate == fate for example in self.examples) < _EXAMPLES:
            times = (None if time is None else to_datetime(time) for time in (old, new))
            self.examples.append(Difference(fate, *times))


class _Side(NamedTuple):
    """The old definition or the new, with a zone in which it is read."""

    schedule: Schedule
    zone: Zone

    def occurrence_key(self, instant: int) -> int:
        return occurrence_key_of(self.schedule.rule, instant, self.zone)


class Deploy:
    """The old definitions govern until just before `start`, and the new ones through `end`."""

    def __init__(self, walker: Walker, census: Census, start: int, end: int) -> None:
        self._walker, self._census, self._start, self._end = walker, census, start, end

    def changes(self, old: Mapping[str, Schedule], new: Mapping[str, Schedule]) -> Iterator[Change]:
        old = _under_new_names(old, new)
        doing: dict[object, list[Schedule]] = defaultdict(list)
        for schedule in (*new.values(), *(s for s in old.values() if s.name not in new)):
            doing[_job(schedule)].append(schedule)
        for name in sorted(old.keys() | new.keys()):
            before, after = old.get(name), new.get(name)
            if before and after and before.defined_as:
                notes = [f"It was {before.defined_as}, and keeps its pause and its history."]
                change = Change(name, "renamed", _differing_keys(before, after), notes=notes)
                yield self._changed(change, before, after)
            elif before and after:
                if keys := _differing_keys(before, after):
                    yield self._changed(Change(name, "changed", keys), before, after)
            elif before:
                change = Change(name, "removed", notes=["It is an orphan until it is retired."])
                yield self._record_all(change, "lost", before)
            elif after:
                yield self._new(after, [s for s in doing[_job(after)][:10] if s is not after], new)

    def _new(self, ours: Schedule, twins: list[Schedule], new: Mapping[str, Schedule]) -> Change:
        change = Change(ours.name, "new")
        for twin in twins:
            if twin.name not in new:
                change.notes.append(
                    f"It does the work of {twin.name}, which is removed. If this is a rename, say"
                    f" formerly {twin.name}, or both fire during the deploy."
                )
        rivals = [twin for twin in twins if twin.name in new and twin.enabled]
        self._record_all(change, "added", ours)
        for _, zone, firings in self._census.audiences(ours) if rivals else ():
            for instant in self._instants(change, ours, zone, self._start - 1, self._end):
                if any(s.rule.after(instant - 1, s.zone_for(zone.name)) == instant for s in rivals):
                    change.added -= firings
                    change.record("doubled", firings, instant, instant)
        if change.doubled:
            names = ", ".join(rival.name for rival in rivals)
            change.notes.append(f"It does the same work, at the same instants, as {names}.")
        return change

    def _changed(self, change: Change, old: Schedule, new: Schedule) -> Change:
        if old.group != new.group or not (old.enabled and new.enabled):
            return self._record_all(self._record_all(change, "lost", old), "added", new)
        if (old.rule, old.tz) != (new.rule, new.tz):
            zones = self._census.groups.get(new.group, {}) if new.group else {"UTC": 1}
            pairs: Counter[tuple[Zone, Zone]] = Counter()
            for zone, targets in zones.items():
                pairs[old.zone_for(zone), new.zone_for(zone)] += targets
            if dates := new.rule.changed_dates(old.rule, self._start):
                change.notes.append(f"Its calendar now {dates}.")
            for (old_zone, new_zone), firings in pairs.items():
                if old_zone is new_zone and self._follow_dates(change, old, new, new_zone, firings):
                    continue
                self._compare(change, _Side(old, old_zone), _Side(new, new_zone), firings)
        return change

    def _follow_dates(
        self, change: Change, old: Schedule, new: Schedule, zone: Zone, firings: int
    ) -> bool:
        """If only its holidays differ, match its occurrences exactly. Returns whether it did."""
        before, after, start, end = old.rule, new.rule, self._start, self._end
        if not (isinstance(before, BusinessRule) and isinstance(after, BusinessRule)):
            return False
        if not after.differs_only_in_dates(before):
            return False
        zone = after.own_zone or zone
        days = range(zone.wall(start) // DAY, zone.wall(end) // DAY + 1)
        for id in islice(after.differences(before, days, zone), _MOST_COMPARED):
            walls = (rule.landing(id, zone) for rule in (before, after))
            was, will_be = (None if wall is None else zone.resolve(wall) for wall in walls)
            if not any(start <= time <= end for time in (was, will_be) if time is not None):
                continue
            if was is None or will_be is None or min(was, will_be) >= start:
                change.record(_fate(was, will_be, start), firings, was, will_be)
            elif _KEEPS_ITS_DATE not in change.notes:
                change.notes.append(_KEEPS_ITS_DATE)
        return True

    def _record_all(self, change: Change, fate: Fate, schedule: Schedule) -> Change:
        for own, zone, firings in self._census.audiences(schedule) if schedule.enabled else ():
            if count := self._walker.count(own.rule, zone, self._start - 1, self._end):
                first = own.rule.after(self._start - 1, zone)
                times = (first, None) if fate == "lost" else (None, first)
                change.record(fate, count * firings, *times)
        return change

    def _compare(self, change: Change, old: _Side, new: _Side, firings: int) -> None:
        start, end = self._start, self._end
        cycle_of, length = _cycle([old.schedule, new.schedule])
        # Cycles that the period cuts are matched whole, lest a move pass for a loss.
        margin = length + (DAY if length > HOUR else 0)
        span = max(EARLIEST, start - margin), min(LATEST, end + margin)
        olds, news = (set(self._instants(change, *side, *span)) for side in (old, new))
        if cuts := [max(side) for side in (olds, news) if len(side) >= _MOST_COMPARED]:
            end = min(end, min(cuts) - margin)
            change.compared_through = to_datetime(max(start, end)) if end < self._end else None

        def by_cycle(instants: set[int], zone: Zone) -> dict[int, list[int]]:
            cycles = defaultdict(list)
            for instant in sorted(instants):
                cycles[cycle_of(zone.wall(instant) if length > HOUR else instant)].append(instant)
            return cycles

        gone, come = by_cycle(olds - news, old.zone), by_cycle(news - olds, new.zone)
        for cycle in sorted(gone.keys() | come.keys()):
            for was, will_be in zip_longest(gone[cycle], come[cycle]):
                if not any(start <= time <= end for time in (was, will_be) if time is not None):
                    continue
                fate = _fate(was, will_be, start)
                if fate == "doubled" and old.occurrence_key(was) == new.occurrence_key(will_be):
                    continue  # The unique key turns away a wall time that has had its firing.
                change.record(fate, firings, was, will_be if fate != "lost" else None)
                if fate == "moved" and will_be > self._end and _LANDS_LATER not in change.notes:
                    change.notes.append(_LANDS_LATER)

    def _instants(
        self, change: Change, schedule: Schedule, zone: Zone, after: int, through: int
    ) -> list[int]:
        planned = self._walker.plan(schedule, zone, after, through, now=after, limit=_MOST_COMPARED)
        if planned.cut_at is not None:
            change.compared_through = to_datetime(planned.cut_at)
        return [occurrence.instant for occurrence in planned.owed]


def _fate(old: int | None, new: int | None, deployed_at: int) -> Fate:
    if old is None:
        return "added"
    if new is None or new < deployed_at:
        return "lost"
    return "doubled" if old < deployed_at else "moved"


def _cycle(schedules: list[Schedule]) -> tuple[Callable[[int], int], int]:
    """A function from a wall time to the number of its cycle, and a cycle's greatest length."""
    gaps = [schedule.rule.shortest_gap() or 366 * DAY for schedule in schedules]
    if max(gaps) <= HOUR:
        return lambda wall: wall // HOUR, HOUR
    if min(gaps) <= DAY:
        return lambda wall: wall // DAY, DAY
    if min(gaps) <= 7 * DAY:
        return lambda wall: (wall // DAY + 3) // 7, 7 * DAY  # The epoch is a Thursday.
    months = 1 if min(gaps) < 89 * DAY else 3 if min(gaps) < 365 * DAY else 12

    def number(wall: int) -> int:
        date = to_datetime(wall)
        return (date.year * 12 + date.month - 1) // months

    return number, months * 31 * DAY


def _under_new_names(
    old: Mapping[str, Schedule], new: Mapping[str, Schedule]
) -> dict[str, Schedule]:
    heirs = {former: name for name in new.keys() - old.keys() for former in new[name].formerly}
    renamed = (each.known_as(heirs.get(name, name)) for name, each in old.items())
    return {each.name: each for each in renamed}


def _job(schedule: Schedule) -> object:
    return schedule.work, schedule.inputs, schedule.group


def _differing_keys(old: Schedule, new: Schedule) -> list[str]:
    before, after = (msgspec.json.decode(schedule.definition()) for schedule in (old, new))
    keys = (key for key in before | after if before.get(key) != after.get(key))
    return sorted({"rule": "cadence", "group": "scope"}.get(key, key) for key in keys)
