"""The days of a year that a rule selects, before INTERVAL thins them out.

There are only 28 kinds of year, so each kind is worked out once, on a model year of that kind.
"""

from calendar import isleap, monthrange
from collections.abc import Iterator
from datetime import date, timedelta
from functools import cache, lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

from duetime.cadence.days import SHORTEST_MONTHS, new_year, weekday_of
from duetime.cadence.rrule.parts import Frequency, Weekday

_CYCLE = range(2000, 2400)  # The calendar repeats after 400 years.


class DayChoice(NamedTuple):
    frequency: Frequency
    """DAILY stands for the shorter ones too."""
    week_start: int
    weekdays: tuple[Weekday, ...]
    months: tuple[int, ...]
    weeks: tuple[int, ...]
    year_days: tuple[int, ...]
    month_days: tuple[int, ...]
    positions: tuple[int, ...]
    times_a_day: int
    """How many times `positions` counts on each day."""


class Year(NamedTuple):
    """Days count from 0, which is January 1."""

    days: int
    """A bit for each."""
    picks: dict[int, tuple[int, ...]]
    """Under BYSETPOS, which of its times each day keeps, by index."""


def year_of(choice: DayChoice, year: int) -> Year:
    return _year(choice, _models()[year % len(_CYCLE)])


def members(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1


def pick(positions: tuple[int, ...], length: int) -> list[int]:
    """The indexes that BYSETPOS names in a set of that length."""
    return sorted({p - 1 if p > 0 else length + p for p in positions if abs(p) <= length})


def every_pick(choice: DayChoice) -> set[tuple[int, ...]]:
    return {kept for model in set(_models()) for kept in _year(choice, model).picks.values()}


@lru_cache(maxsize=1024)
def days_apart(choice: DayChoice, interval: int) -> int:
    """A floor for the distance between days, whichever period the interval counts from."""
    heads, tails = [], []
    inside: list[int] = []
    across = [365]  # Days with a whole year between them are not compared below.
    for model, following in set(pairwise((*_models(), _models()[0]))):
        days = list(members(_year(choice, model).days))
        later = [day + 365 + isleap(model) for day in members(_year(choice, following).days)]
        for day, next_day in zip(days, [*days[1:], *later[:1], None], strict=False):
            head, tail = _place_in_period(choice, date(model, 1, 1) + timedelta(day))
            heads.append(head)
            tails.append(tail)
            if next_day is not None:
                (inside if next_day - day < tail else across).append(next_day - day)
    passed_over = _shortest_length(choice.frequency, interval - 1)
    leap = min(tails, default=0) + passed_over + min(heads, default=0)
    return min([*inside, max(min(across), leap)])


def _shortest_length(frequency: Frequency, periods: int) -> int:
    if frequency == Frequency.MONTHLY:
        years, months = divmod(periods, 12)
        return 365 * years + min(sum((SHORTEST_MONTHS * 2)[m : m + months]) for m in range(12))
    return periods * {Frequency.DAILY: 1, Frequency.WEEKLY: 7, Frequency.YEARLY: 365}[frequency]


@cache
def _models() -> tuple[int, ...]:
    """The model of each year in the cycle. Neighbours matter, as weeks reach into them."""
    first: dict[object, int] = {}
    return tuple(
        first.setdefault((weekday_of(new_year(y)), isleap(y - 1), isleap(y), isleap(y + 1)), y)
        for y in _CYCLE
    )


@lru_cache(maxsize=4096)
def _year(choice: DayChoice, model: int) -> Year:
    first, length = date(model, 1, 1), 365 + isleap(model)
    # BYSETPOS counts in whole weeks, even those that straddle New Year.
    days = [n for n in range(-6, length + 6) if _matches(choice, first + timedelta(n))]
    picks: dict[int, tuple[int, ...]] = {}
    if choice.positions:
        periods = groupby(days, lambda n: n - _place_in_period(choice, first + timedelta(n))[0])
        for _, group in periods:
            period = list(group)
            kept = _picks(choice.positions, len(period), choice.times_a_day)
            picks |= {period[n]: times for n, times in kept if 0 <= period[n] < length}
        days = list(picks)
    return Year(sum(1 << day for day in days if 0 <= day < length), picks)


@lru_cache(maxsize=256)
def _picks(positions: tuple[int, ...], days: int, times: int) -> list[tuple[int, tuple[int, ...]]]:
    by_day = groupby(pick(positions, days * times), lambda index: index // times)
    return [(day, tuple(index % times for index in indexes)) for day, indexes in by_day]


def _matches(choice: DayChoice, day: date) -> bool:
    if choice.months and day.month not in choice.months:
        return False
    if choice.weekdays and not _is_named_weekday(choice, day):
        return False
    if choice.month_days and not _is_counted(choice.month_days, _place_in_month(day)):
        return False
    if choice.year_days and not _is_counted(choice.year_days, _place_in_year(day)):
        return False
    if choice.weeks:
        # A week belongs to the year that holds its fourth day.
        fourth = day + timedelta(3 - (day.weekday() - choice.week_start) % 7)
        return _is_counted(choice.weeks, _place_in_year(fourth), step=7)
    return True


def _is_named_weekday(choice: DayChoice, day: date) -> bool:
    weekday = day.weekday()
    named = tuple(nth for each, nth in choice.weekdays if each == weekday)
    if not named or 0 in named:
        return bool(named)
    by_month = choice.frequency == Frequency.MONTHLY or choice.months
    return _is_counted(named, _place_in_month(day) if by_month else _place_in_year(day), step=7)


def _is_counted(numbers: tuple[int, ...], place: tuple[int, int], step: int = 1) -> bool:
    """Whether `numbers` name that place, from either end."""
    before, left = place
    return before // step + 1 in numbers or -left // step in numbers


def _place_in_period(choice: DayChoice, day: date) -> tuple[int, int]:
    """How many of the period's days come before this one, and how many are left with it."""
    match choice.frequency:
        case Frequency.YEARLY:
            return _place_in_year(day)
        case Frequency.MONTHLY:
            return _place_in_month(day)
        case Frequency.WEEKLY:
            before = (day.weekday() - choice.week_start) % 7
            return before, 7 - before
    return 0, 1


def _place_in_month(day: date) -> tuple[int, int]:
    return day.day - 1, monthrange(day.year, day.month)[1] - day.day + 1


def _place_in_year(day: date) -> tuple[int, int]:
    before = (day - date(day.year, 1, 1)).days
    return before, 365 + isleap(day.year) - before
