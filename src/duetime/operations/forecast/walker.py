"""Going through a cadence's instants, within a bounded effort."""

from collections.abc import Hashable
from contextlib import suppress

from duetime.cadence import Rule, Zone
from duetime.cadence.interval import IntervalRule
from duetime.cadence.pattern_rule import PatternRule
from duetime.cadence.rrule import RRule
from duetime.durations import DAY
from duetime.errors import UsageError
from duetime.model.planning import Plan, instants, plan
from duetime.model.schedule import Schedule
from duetime.model.timeline import Term, Timeline

_MOST_STEPS = 3_000_000
_LONGEST_COUNTED = 366 * DAY


class Walker:
    def __init__(self) -> None:
        self._steps = 0
        self._days: dict[Hashable, int] = {}

    def plan(
        self, schedule: Schedule, zone: Zone, after: int, through: int, *, now: int, limit: int
    ) -> Plan:
        """What the planner decides about that time, if it gets to it at `now`."""
        stretches = list(Timeline([Term(after, 0, schedule)]).stretches(after, through))
        planned = plan(stretches, zone.name, now=now, limit=limit)
        self._spend(1 + len(planned.owed))
        return planned

    def count(self, rule: Rule, zone: Zone, after: int, through: int) -> int:
        """Exact, and a day at a time, so that a year of seconds is as quick as one day of them."""
        if isinstance(rule, IntervalRule):
            first, last = rule.after(after, zone), rule.before(through + 1, zone)
            if first is None or last is None or last < first:
                return 0
            return (last - first) // (rule.shortest_gap() or 1) + 1
        total = 0
        while (first := rule.after(after, zone)) is not None and first <= through:
            after, number = self._run(rule, zone, first, through)
            total += number
        return total

    def estimate(self, schedule: Schedule, now: int, period: int) -> int:
        """About how many instants the coming period has, however long it is."""
        span = min(period, _LONGEST_COUNTED)
        with suppress(UsageError):  # Too much to count.
            count = self.count(schedule.rule, schedule.zone_for(None), now, now + span)
            return count * period // span
        return period // (schedule.rule.shortest_gap() or period)

    def _run(self, rule: Rule, zone: Zone, first: int, through: int) -> tuple[int, int]:
        """From the instant `first`, how far they can be counted at one go, and how many that is."""
        if isinstance(rule, PatternRule):
            midnight = zone.resolve((zone.reached(first) // DAY + 1) * DAY)
            last = min(midnight - 1, through)
            return last, self._count_within_a_day(rule, zone, first, last)
        self._spend(1)
        return rule.run(first, through, zone) if isinstance(rule, RRule) else (first, 1)

    def _count_within_a_day(self, rule: Rule, zone: Zone, first: int, through: int) -> int:
        # A pattern has the same times on each of its days. So days that begin and end alike, and
        # meet the same clock change or none, hold the same number.
        last = rule.before(through + 1, zone) or first
        changes = [(c.at - first, c.after - c.before) for c in zone.changes(first - 1, last)]
        shape = (rule, zone.wall(first) % DAY, last - first, *changes)
        if shape not in self._days:
            self._days[shape] = sum(1 for _ in instants(rule, zone, first - 1, last))
            self._spend(self._days[shape])
        self._spend(2)
        return self._days[shape]

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise UsageError(
                f"this is too much to simulate: more than {_MOST_STEPS:,} instants would have to be"
                " worked out one by one. Give a shorter period, or fewer schedules."
            )
