"""Which days are business days."""

from collections.abc import Iterator
from typing import Any, Self

from duetime.cadence.business.dates import Dates, read_dates
from duetime.cadence.business.holidays import Holidays
from duetime.cadence.days import ALL_DAYS, day_of, weekday_of
from duetime.cadence.values import read_weekdays
from duetime.cadence.words import WEEKDAYS, listed
from duetime.plurals import counted

_SATURDAY_AND_SUNDAY = (5, 6)


class NotCovered(Exception):
    """The published dates say nothing of that day, and it may be a holiday."""


class Calendar:
    def __init__(self, holidays: Holidays, dates: Dates | None) -> None:
        """`dates` are those of its code."""
        self.holidays, self.dates = holidays, dates
        self.days = dates.days if dates else ALL_DAYS
        self._closed = frozenset(map(day_of, holidays.closed))
        self._open = frozenset(map(day_of, holidays.open))
        self._weekend = None if holidays.weekend is None else _weekdays(holidays.weekend)

    @classmethod
    def of(cls, holidays: Holidays) -> Self:
        """With the dates that are installed here."""
        from duetime.cadence.business.published import published_dates

        return cls(holidays, published_dates(holidays.code) if holidays.code else None)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        own = {key: value for key, value in data.items() if key != "dates"}
        return cls(Holidays(**own), read_dates(data["dates"]) if "dates" in data else None)

    def to_data(self) -> dict[str, object]:
        return self.holidays.to_data() | ({"dates": self.dates.text} if self.dates else {})

    def is_open(self, day: int) -> bool:
        if day not in self.days:
            raise NotCovered
        if day in self._open or day in self._closed:
            return day in self._open
        if self._is_weekend(day):
            return self.dates is not None and day in self.dates.workdays
        return not (self.dates and day in self.dates.holidays)

    def nearest(self, day: int, step: int) -> int:
        """The first business day from `day` on, going forwards for 1 and backwards for -1."""
        while not self.is_open(day):
            day += step
        return day

    def open_among(self, days: range) -> Iterator[int]:
        return filter(self.is_open, days)

    def holiday(self, day: int) -> str | None:
        """What closes that day, unless it is open or merely the weekend."""
        if self.is_open(day):
            return None
        published = self.dates.holidays.get(day) if self.dates else None
        return published or ("one of your closed days" if day in self._closed else None)

    def why_closed(self, day: int) -> str:
        return self.holiday(day) or f"a {WEEKDAYS[weekday_of(day)]}"

    def describe(self) -> str:
        """Such as "by the US calendar with 2 closed days". Empty for Monday to Friday."""
        own = self.holidays
        parts = [counted(len(own.closed), "closed day")] if own.closed else []
        parts += [counted(len(own.open), "open day")] if own.open else []
        if own.weekend is not None:
            parts.append(f"the weekend {'/'.join(own.weekend)}" if own.weekend else "no weekend")
        whose = [f"by the {own.code} calendar"] if own.code else []
        return " ".join(whose + ([f"with {listed(parts)}"] if parts else []))

    def _is_weekend(self, day: int) -> bool:
        if self._weekend is None and self.dates:
            return self.dates.is_weekend(day)
        return weekday_of(day) in (_SATURDAY_AND_SUNDAY if self._weekend is None else self._weekend)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Calendar) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.holidays, self.dates))


def _weekdays(names: tuple[str, ...]) -> tuple[int, ...]:
    return read_weekdays(names) if names else ()
