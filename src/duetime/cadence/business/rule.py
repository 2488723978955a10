"""A fixed-time cadence whose occurrences land on business days."""

from collections.abc import Container, Iterator
from functools import cached_property
from itertools import islice, pairwise, takewhile
from typing import Any, NamedTuple

from duetime.cadence.business import wording
from duetime.cadence.business.calendar import Calendar
from duetime.cadence.business.moves import Move, Shift
from duetime.cadence.rule import CadenceWarning, Rule
from duetime.cadence.wall_rule import WallRule
from duetime.cadence.window import ALWAYS, Window
from duetime.cadence.zones import PRESENT, UTC_ZONE, Zone
from duetime.durations import DAY
from duetime.errors import UsageError

_MOST_PASSED_OVER = 2_000
"""A cadence that names so many days in a row, and lands on none, is taken never to."""
_GAPS_COMPARED = 400


class OccurrenceId(NamedTuple):
    """What stays the same when the holidays change, such as "March's third business day"."""

    wall: int
    """As the plain cadence has it."""
    number: int
    """Among the move's landings."""


class BusinessRule(WallRule):
    def __init__(
        self, plain: Rule, move: Move, calendar: Calendar, window: Window = ALWAYS
    ) -> None:
        """`window` bounds where occurrences land. That of `plain` bounds where they come from."""
        super().__init__(plain, move, calendar, window)
        self.plain, self.move, self.calendar, self.window = plain, move, calendar, window

    @property
    def has_business_days(self) -> bool:
        return True

    @property
    def own_zone(self) -> Zone | None:
        return self.plain.own_zone

    @property
    def warnings(self) -> tuple[CadenceWarning, ...]:
        return self.plain.warnings

    def wall_after(
        self, wall: int, zone: Zone, excluded: Container[OccurrenceId] = ()
    ) -> int | None:
        first, last = self.window.walls(zone)
        found = self._search(max(wall + 1, first, self.calendar.days[0] * DAY), 1, zone, excluded)
        return found if found is not None and found <= last else None

    def wall_through(
        self, wall: int, zone: Zone, excluded: Container[OccurrenceId] = ()
    ) -> int | None:
        first, last = self.window.walls(zone)
        found = self._search(min(wall, last, self.calendar.days.stop * DAY - 1), -1, zone, excluded)
        return found if found is not None and found >= first else None

    def landing(self, id: OccurrenceId, zone: Zone) -> int | None:
        """Its wall time."""
        day, time = divmod(id.wall, DAY)
        if (landed := self.move.landings(self.calendar, day)[id.number]) is None:
            return None
        first, last = self.window.walls(zone)
        return wall if first <= (wall := landed * DAY + time) <= last else None

    def reach(self, first_day: int, last_day: int) -> range:
        """The plain cadence's days whose occurrences could land among those, or pass over them."""
        start = self.move.sources(self.calendar, first_day, -1)
        return range(start, self.move.sources(self.calendar, last_day, 1) + 1)

    def differences(self, other: "BusinessRule", days: range, zone: Zone) -> Iterator[OccurrenceId]:
        """The occurrences near those days that land elsewhere by the other's calendar."""
        ours, theirs = (rule.reach(days[0], days[-1]) for rule in (self, other))
        last = max(ours[-1], theirs[-1])
        for day in takewhile(lambda day: day <= last, self.days(min(ours[0], theirs[0]), 1, zone)):
            pairs = zip(*(r.move.landings(r.calendar, day) for r in (self, other)), strict=True)
            for number in (n for n, (one, another) in enumerate(pairs) if one != another):
                yield from (OccurrenceId(wall, number) for wall in self.walls_on(day, zone))

    def differs_only_in_dates(self, other: Rule) -> bool:
        same = self.plain, self.move, self.window
        return isinstance(other, BusinessRule) and same == (other.plain, other.move, other.window)

    def taking_over(self, previous: Rule, wall: int) -> Rule | None:
        from duetime.cadence.business.succession import Succession

        if self.move == Shift("skip"):  # Nothing moves, so the past has no bearing.
            return self if self.differs_only_in_dates(previous) else None
        return Succession.of(previous, self, wall)

    def days(self, start: int, step: int, zone: Zone) -> Iterator[int]:
        """The plain cadence's, from `start` on in that direction."""
        while (wall := self._plain_from(_edge(start, step), step, zone)) is not None:
            yield (start := wall // DAY)
            start += step

    def walls_on(self, day: int, zone: Zone) -> Iterator[int]:
        return self._walls_from(day * DAY, 1, zone)

    def shortest_gap(self) -> int | None:
        return self._shortest_gap

    @cached_property
    def _shortest_gap(self) -> int | None:
        """Only the calendar can say, so it is found among the first few hundred."""
        gap = self.plain.shortest_gap()
        if gap is None or gap <= DAY or self.move == Shift("skip"):
            return gap
        walls = [self.wall_after(PRESENT, UTC_ZONE)]
        while walls[-1] is not None and len(walls) < _GAPS_COMPARED:
            walls.append(self.wall_after(walls[-1], UTC_ZONE))
        return min((b - a for a, b in pairwise(filter(None, walls))), default=gap)

    @property
    def text(self) -> str:
        return wording.text(self)

    def describe(self) -> str:
        return wording.describe(self)

    def require_known(self, after: int, before: int, zone: Zone) -> None:
        if not (dates := self.calendar.dates):
            return
        zone = self.own_zone or zone
        first, last = self.window.walls(zone)
        first, last = max(first, zone.wall(after) + 1), min(last, zone.wall(before) - 1)
        known = range(dates.days.start * DAY, dates.days.stop * DAY)
        for start, stop in ((first, min(last, known.start - 1)), (max(first, known.stop), last)):
            wall = self.plain.wall_after(start - 1, zone) if start <= stop else None
            if wall is not None and wall <= stop:
                raise UsageError(f"{wording.known_years(dates)}, and no other year is guessed at")

    @property
    def beside_text(self) -> dict[str, object]:
        holidays, is_shift = self.calendar.holidays, isinstance(self.move, Shift)
        is_implied = not holidays.to_data() and (not is_shift or self.text != self.plain.text)
        keys: dict[str, object] = {} if is_implied else {"holidays": holidays}
        if isinstance(self.move, Shift) and self.move.policy != "skip":
            keys["on_holiday"] = self.move.policy
        return keys

    def changed_dates(self, previous: Rule, now: int) -> str:
        if not isinstance(previous, BusinessRule) or previous.calendar == self.calendar:
            return ""
        return wording.changed_dates(previous.calendar, self.calendar, now)

    def remark(self, instant: int, zone: Zone) -> str:
        return wording.remark(self, instant, self.own_zone or zone)

    @property
    def known_through(self) -> int | None:
        dates, (_, until) = self.calendar.dates, self.window
        if dates is None or (until and until.micros < dates.days.stop * DAY):
            return None
        has_more = self.plain.wall_after(dates.days.stop * DAY - 1, UTC_ZONE) is not None
        return dates.last_year if has_more else None

    def to_data(self) -> dict[str, Any]:
        data = {"kind": "business", "plain": self.plain.to_data(), **self.move._asdict()}
        return data | {"holidays": self.calendar.to_data(), **self.window.to_data()}

    def _search(
        self, start: int, step: int, zone: Zone, excluded: Container[OccurrenceId]
    ) -> int | None:
        """The nearest landing from `start` on. `step` is 1 forwards, and -1 backwards.

        A later day never lands before an earlier one, so the search can stop at the first that
        lands beyond the best so far.
        """
        today, best, last_known = start // DAY, None, self.calendar.days[::step][-1]
        days = self.days(self.move.sources(self.calendar, today, -step), step, zone)
        for day in islice(days, _MOST_PASSED_OVER):
            landings = self.move.landings(self.calendar, day)
            soonest = min((d * step for d in landings if d is not None), default=day * step)
            if best is not None and soonest > best // DAY * step:
                break
            for number, landed in enumerate(landings):
                if landed is None or (landed - today) * step < 0:
                    continue
                shift = (landed - day) * DAY
                entry = start - shift if landed == today else _edge(day, step)
                walls = self._walls_from(entry, step, zone)
                wall = next((each for each in walls if (each, number) not in excluded), None)
                if wall is not None and (best is None or (wall + shift - best) * step < 0):
                    best = wall + shift
            if (day - last_known) * step > 0:
                break
        return best

    def _walls_from(self, start: int, step: int, zone: Zone) -> Iterator[int]:
        """The plain cadence's, in what is left of that day."""
        day = start // DAY
        while (wall := self._plain_from(start, step, zone)) is not None and wall // DAY == day:
            yield wall
            start = wall + step

    def _plain_from(self, start: int, step: int, zone: Zone) -> int | None:
        plain = self.plain
        return plain.wall_after(start - 1, zone) if step > 0 else plain.wall_through(start, zone)


def _edge(day: int, step: int) -> int:
    """Where a walk in that direction enters the day."""
    return day * DAY if step > 0 else (day + 1) * DAY - 1
