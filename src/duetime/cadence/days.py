"""Sets of days, searched by arithmetic. Days count from 1970-01-01, and weekdays from Monday."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import date
from functools import cache, lru_cache
from itertools import pairwise, takewhile
from math import lcm
from typing import Protocol

LAST = -1
"""Among the days of a month, or its Fridays, the last."""

SECONDS_A_DAY = 86_400
SHORTEST_MONTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)

_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
_FIRST_DAY = date.min.toordinal() - _EPOCH_ORDINAL
_LAST_DAY = date.max.toordinal() - _EPOCH_ORDINAL
ALL_DAYS = range(_FIRST_DAY, _LAST_DAY + 1)
_MONTH_NUMBERS = range(date.min.year * 12, (date.max.year + 1) * 12)
_CALENDAR_REPEATS = 28 * 366


class Days(Hashable, Protocol):
    def ceil(self, day: int, /) -> int | None:
        """The first member that is `day` or later."""

    def floor(self, day: int, /) -> int | None:
        """The last member that is `day` or earlier."""

    def since(self, day: int, /) -> Iterator[int]:
        """The members from `day` on."""


class Cycle:
    """The integers that leave one of some remainders when divided by a period."""

    def __init__(self, period: int, members: Iterable[int]) -> None:
        remainders = sorted({member % period for member in members})
        self._period = period
        # With a neighbour from the cycle on each side, no search runs off an end.
        self._remainders = (remainders[-1] - period, *remainders, remainders[0] + period)

    def ceil(self, number: int) -> int:
        rest = number % self._period
        return number - rest + self._remainders[bisect_left(self._remainders, rest)]

    def floor(self, number: int) -> int:
        rest = number % self._period
        return number - rest + self._remainders[bisect_right(self._remainders, rest) - 1]

    def since(self, number: int) -> Iterator[int]:
        while True:
            yield (number := self.ceil(number))
            number += 1


class NoDays:
    def ceil(self, day: int) -> None:
        return None

    floor = ceil

    def since(self, day: int) -> Iterator[int]:
        return iter(())


class MonthDays:
    """Some days of some months. `choose` gets a month's first weekday and its length."""

    def __init__(self, months: Cycle, choose: Callable[[int, int], Iterable[int]]) -> None:
        self._months = months
        self._choose = cache(lambda *shape: sorted({*choose(*shape)}))  # There are 28 shapes.

    def ceil(self, day: int) -> int | None:
        month = self._months.ceil(month_of(day))
        while month in _MONTH_NUMBERS:
            if later := [each for each in self._days_in(month) if each >= day]:
                return later[0]
            month = self._months.ceil(month + 1)
        return None

    def floor(self, day: int) -> int | None:
        month = self._months.floor(month_of(day))
        while month in _MONTH_NUMBERS and day >= _FIRST_DAY:
            if earlier := [each for each in self._days_in(month) if each <= day]:
                return earlier[-1]
            month = self._months.floor(month - 1)
        return None

    def since(self, day: int) -> Iterator[int]:
        for month in takewhile(_MONTH_NUMBERS.__contains__, self._months.since(month_of(day))):
            yield from (each for each in self._days_in(month) if each >= day)

    def _days_in(self, month: int) -> list[int]:
        year, index = divmod(month, 12)
        first = date(year, index + 1, 1)
        length = 31 if index == 11 else (date(year, index + 2, 1) - first).days
        eve = first.toordinal() - _EPOCH_ORDINAL - 1
        return [eve + day for day in self._choose(first.weekday(), length)]


def day_of(given: date) -> int:
    return given.toordinal() - _EPOCH_ORDINAL


def date_of(day: int) -> date:
    """The nearest that there is."""
    return date.fromordinal(min(max(day, _FIRST_DAY), _LAST_DAY) + _EPOCH_ORDINAL)


def new_year(year: int) -> int:
    """Its first day, even for a year that `date` cannot hold."""
    past = year - 1
    return past * 365 + past // 4 - past // 100 + past // 400 + 1 - _EPOCH_ORDINAL


def days_of_years(first: int, last: int) -> range:
    return range(new_year(first), new_year(last + 1))


def weekday_of(day: int) -> int:
    return (day + 3) % 7


def month_of(day: int) -> int:
    """The month that holds `day`, counting from January of the year 0."""
    found = date_of(day)
    return found.year * 12 + found.month - 1


def every_nth_day(count: int, anchor: int, weekdays: Iterable[int]) -> Days:
    """Every `count` days from `anchor`, where that is one of `weekdays`."""
    period, allowed = lcm(count, 7), set(weekdays)
    days = [day for day in range(anchor, anchor + period, count) if weekday_of(day) in allowed]
    return Cycle(period, days) if days else NoDays()


@lru_cache(maxsize=1024)
def fewest_days_apart(days: Days) -> int | None:
    """The least distance between members, over enough years to meet every kind of year."""
    gaps: list[int] = []
    for earlier, later in pairwise(days.since(0)):
        gaps.append(later - earlier)
        if gaps[-1] == 1 or (earlier >= _CALENDAR_REPEATS and len(gaps) >= 32):
            break
    return min(gaps, default=None)


def fewest_days_between_dates(months_apart: int, dates: Callable[[int], list[int]]) -> int:
    """A floor for that distance, whatever month the count starts in, and with no leap days.

    `dates` gets a month's length, and gives its days in order.
    """
    gaps = [b - a for length in range(28, 32) for a, b in pairwise(dates(length))]
    years, months = divmod(months_apart, 12)
    for start in range(12):
        lengths = (SHORTEST_MONTHS * 2)[start : start + months + 1]
        between = 365 * years + sum(lengths[:-1])
        gaps.append(between + dates(lengths[-1])[0] - dates(lengths[0])[-1])
    return min(gaps)
