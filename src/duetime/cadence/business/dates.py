"""One calendar's published dates, in a form that is stored, and so needs no package to read."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import accumulate, pairwise

import msgspec

from duetime.cadence.days import days_of_years, weekday_of


class _Stored(msgspec.Struct):
    """Days count from 1970-01-01. A list of them holds the first, and then each difference."""

    code: str
    years: tuple[int, int]
    weekends: list[tuple[int, list[int]]]
    """From each day on, the weekdays that are the weekend."""
    holidays: dict[str, list[int]]
    workdays: list[int]
    """Days of a weekend that were declared working days."""


class Dates:
    """Get one from `read_dates`, so that all who have the same dates share them."""

    def __init__(self, text: str) -> None:
        stored = msgspec.json.decode(text, type=_Stored)
        self.text, self.code, (self.first_year, self.last_year) = text, stored.code, stored.years
        self.days = days_of_years(self.first_year, self.last_year)
        self.holidays = {
            day: name for name, steps in stored.holidays.items() for day in accumulate(steps)
        }
        self.workdays = frozenset(accumulate(stored.workdays))
        self._weekends = stored.weekends

    def is_weekend(self, day: int) -> bool:
        era = bisect_right(self._weekends, day, key=lambda each: each[0]) - 1
        return weekday_of(day) in self._weekends[era][1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dates) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)


read_dates = lru_cache(maxsize=512)(Dates)


def dates_of(
    code: str,
    years: tuple[int, int],
    weekends: list[tuple[int, list[int]]],
    holidays: Mapping[int, str],
    workdays: Iterable[int],
) -> Dates:
    by_name = defaultdict(list)
    for day in sorted(holidays):
        by_name[holidays[day]].append(day)
    steps = {name: _differences(days) for name, days in by_name.items()}
    stored = _Stored(code, years, weekends, steps, _differences(sorted(workdays)))
    return read_dates(msgspec.json.encode(stored).decode())


def _differences(days: list[int]) -> list[int]:
    return [later - earlier for earlier, later in pairwise([0, *days])]
