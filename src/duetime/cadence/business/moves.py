"""Where an occurrence lands, given the day that its plain cadence names."""

from contextlib import suppress
from datetime import date
from itertools import islice
from typing import Literal, NamedTuple

from duetime.cadence.business.calendar import Calendar, NotCovered
from duetime.cadence.calendar_rule import MONTHS_IN
from duetime.cadence.days import day_of, month_of, new_year, weekday_of

OnHoliday = Literal["skip", "next", "previous", "next_in_month"]
Landings = tuple[int | None, ...]
"""A day for each occurrence. None for one that is skipped, or is beyond the published dates."""


class Shift(NamedTuple):
    """One occurrence, which moves only if its day is no business day."""

    policy: OnHoliday

    def landings(self, calendar: Calendar, day: int) -> Landings:
        with suppress(NotCovered):
            if calendar.is_open(day):
                return (day,)
            if self.policy == "next":
                return (calendar.nearest(day, 1),)
            if self.policy == "next_in_month":
                for later in calendar.open_among(range(day, period_of(day, "month").stop)):
                    return (later,)
            if self.policy != "skip":
                return (calendar.nearest(day, -1),)
        return (None,)

    def sources(self, calendar: Calendar, day: int, step: int) -> int:
        """The furthest day in that direction whose occurrence could land on `day`, or pass it."""
        with suppress(NotCovered):
            while not calendar.is_open(day + step):
                day += step
        return day


class Count(NamedTuple):
    """Some business days of each period, whose first day the plain cadence names."""

    unit: str
    numbers: tuple[int, ...]
    """-1 is the last. As with a day of the month, one that the period lacks means its nearest."""

    def landings(self, calendar: Calendar, day: int) -> Landings:
        return tuple(self._nth(calendar, self.counted_from(day, n), abs(n)) for n in self.numbers)

    def sources(self, calendar: Calendar, day: int, step: int) -> int:
        return period_of(day, self.unit).start if step < 0 else day

    def counted_from(self, day: int, number: int) -> range:
        return period_of(day, self.unit)[:: 1 if number > 0 else -1]

    def _nth(self, calendar: Calendar, days: range, count: int) -> int | None:
        with suppress(NotCovered):
            if found := list(islice(calendar.open_among(days), count)):
                return found[-1]
        return None


Move = Shift | Count


def period_of(day: int, unit: str) -> range:
    if unit == "week":
        return range(day - weekday_of(day), day - weekday_of(day) + 7)
    size = MONTHS_IN[unit]
    first = month_of(day) // size * size
    return range(_first_day(first), _first_day(first + size))


def _first_day(month: int) -> int:
    year, index = divmod(month, 12)
    return day_of(date(year, index + 1, 1)) if index else new_year(year)
