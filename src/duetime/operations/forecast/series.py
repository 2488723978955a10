"""Schedules as series of instants: one for each zone, shared by all that are timed alike."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from duetime.cadence import Zone
from duetime.durations import SECOND
from duetime.model.schedule import Schedule
from duetime.operations.forecast.census import Census
from duetime.operations.forecast.load import Load
from duetime.operations.forecast.walker import Walker


@dataclass
class Series:
    schedule: Schedule
    """Any one of those that share it."""
    zone: Zone
    members: dict[str, int] = field(default_factory=dict)
    """Each schedule's name, and how many firings it makes of an instant."""
    shapes: Counter[tuple[int, int]] = field(default_factory=Counter)
    """The firings of one instant, by the offset and the window in which they are due."""

    def follow(self, walker: Walker, load: Load, after: int, through: int, limit: int) -> int:
        """Plan that time with a runner up, and add it to `load`. Returns the number of instants.

        Past `limit` they are only counted, and their load is spread evenly.
        """
        planned = walker.plan(self.schedule, self.zone, after, through, now=after, limit=limit)
        shapes = self.shapes.items()
        if len(shapes) * len(planned.owed) > 10 * limit:
            widest = max(offset + window for offset, window in self.shapes)
            shapes = {(0, widest): self.shapes.total()}.items()
        for (offset, window), firings in shapes:
            for occurrence in planned.owed:
                load.add(occurrence.instant + offset, firings, window)
        if planned.cut_at is None:
            return len(planned.owed)
        rule = self.schedule.rule
        if rest := walker.count(rule, self.zone, planned.cut_at, through):
            first = rule.after(planned.cut_at, self.zone) or through
            last = rule.before(through + 1, self.zone) or through
            load.add(first, rest * self.shapes.total(), (last - first) * rest // max(1, rest - 1))
        return len(planned.owed) + rest


def series_of(schedules: Iterable[Schedule], census: Census) -> list[Series]:
    found: dict[object, Series] = {}
    for s in schedules:
        policies = (s.on_misfire, s.grace, s.stagger, s.start_within, s.deadline, bool(s.group))
        if s.scatter:
            shape = (0, s.scatter.seconds * SECOND)
        else:
            shape = (0, s.stagger) if s.group else (s.due_at(0, None), 0)
        for own, zone, firings in census.audiences(s) if s.enabled else ():
            # A cadence that ignores its zone is the same series in all of them.
            key = (own.rule, zone if own.rule.follows_zone else None, policies)
            series = found.setdefault(key, Series(own, zone))
            series.members[s.name] = series.members.get(s.name, 0) + firings
            series.shapes[shape] += firings
    return list(found.values())
