"""Cadences that follow the calendar: every day, week, month, quarter or year."""

from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

from duetime.cadence.days import (
    LAST,
    Cycle,
    Days,
    MonthDays,
    every_nth_day,
    fewest_days_between_dates,
    month_of,
    weekday_of,
)
from duetime.cadence.pattern import Pattern
from duetime.cadence.pattern_rule import PatternRule
from duetime.cadence.window import Window
from duetime.cadence.words import (
    MOST_TIMES_LISTED,
    SHORT_WEEKDAYS,
    WEEKDAYS,
    clock_face,
    every_nth,
    length_in_words,
    listed,
    ordinal,
    runs,
)
from duetime.cadence.zones import UTC_ZONE, Zone
from duetime.durations import DAY, SECOND

MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
UNITS = ("day", "week", *MONTHS_IN)


class Period(NamedTuple):
    """So many of one of `UNITS`."""

    number: int
    unit: str


class CalendarRule(PatternRule):
    """`days` are weekdays for a period of days or weeks, and days of the month for longer ones."""

    def __init__(
        self, period: Period, days: tuple[int, ...], times: tuple[int, ...], window: Window
    ) -> None:
        self.period = period
        self._days = days
        self.times = times
        self.window = window  # `_anchored_in` needs it already.
        pattern = self._anchored_in(UTC_ZONE)
        super().__init__(
            period, days, times, window, pattern=pattern, window=window, fixed_time=True
        )

    def _pattern_in(self, zone: Zone) -> Pattern:
        return self._pattern if self.period.number == 1 else self._anchored_in(zone)

    def _anchored_in(self, zone: Zone) -> Pattern:
        starting = self.window.starting
        anchor = starting.first_wall(zone) // DAY if starting and self.period.number > 1 else 0
        return Pattern(_matching_days(self.period, self._days, anchor), (0,), self.times)

    def _fewest_days_apart(self) -> int | None:
        # The day that a count starts from may depend on the zone, so these hold for any day.
        count, unit = self.period
        if unit in MONTHS_IN and count > 1:
            return fewest_days_between_dates(count * MONTHS_IN[unit], partial(_dates, self._days))
        if unit == "day" and count % 7 == 0:
            return count
        return super()._fewest_days_apart()

    @property
    def text(self) -> str:
        every_day = self.period.unit == "day" and len(self._days) == 7
        days = "" if every_day else f" on {', '.join(self._day_names())}"
        times = ", ".join(map(clock_face, self.times))
        return f"every {every_nth(*self.period)}{days} at {times}{self.window.suffix()}"

    def describe(self) -> str:
        days = f"Every {every_nth(*self.period)}{self._describe_days()}"
        steps = {later - earlier for earlier, later in pairwise(self.times)}
        if len(self.times) > MOST_TIMES_LISTED and len(steps) == 1:
            span = f"from {clock_face(self.times[0])} to {clock_face(self.times[-1])}"
            words = f"{days.rstrip(',')}, every {length_in_words(steps.pop() * SECOND)} {span}"
        else:
            words = f"{days} at {listed(map(clock_face, self.times))}"
        return words + self.window.suffix(", ")

    def to_data(self) -> dict[str, Any]:
        return {
            "kind": "calendar",
            "unit": self.period.unit,
            "count": self.period.number,
            "days": self._day_names(),
            "at": [clock_face(time) for time in self.times],
            **self.window.to_data(),
        }

    def _day_names(self) -> list[str]:
        if self.period.unit in MONTHS_IN:
            return ["last" if day == LAST else str(day) for day in self._days]
        return [SHORT_WEEKDAYS[day] for day in self._days]

    def _describe_days(self) -> str:
        unit = self.period.unit
        if unit not in MONTHS_IN:
            names = listed(runs(self._days, WEEKDAYS.__getitem__))
            if unit == "week":
                return f" on {names}"
            return "" if len(self._days) == 7 else f", only on {names},"
        numbers = [day for day in self._days if day != LAST]
        dates = listed(runs(numbers, ordinal) + ["last day"] * (LAST in self._days))
        month = {"month": "", "quarter": " of its first month", "year": " of January"}[unit]
        may_be_short = unit != "year" and LAST not in self._days and numbers[-1] > 28
        return f" on the {dates}{month}" + " (or a shorter month's last day)" * may_be_short


@lru_cache(maxsize=1024)
def _matching_days(period: Period, days: tuple[int, ...], anchor: int) -> Days:
    """Periods are counted from the day, week, month, quarter or year that holds `anchor`."""
    count, unit = period
    if unit == "day":
        return every_nth_day(count, anchor, days)
    if unit == "week":
        monday = anchor - weekday_of(anchor)
        return Cycle(7 * count, (monday + weekday for weekday in days))
    size = MONTHS_IN[unit]
    return MonthDays(
        Cycle(size * count, [month_of(anchor) // size * size]),
        lambda _, length: _dates(days, length),
    )


def _dates(days: tuple[int, ...], length: int) -> list[int]:
    """Where `days` fall in a month of that length."""
    return sorted({length if day == LAST else min(day, length) for day in days})
