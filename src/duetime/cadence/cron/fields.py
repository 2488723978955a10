"""Reading the fields of a cron expression."""

from functools import lru_cache
from typing import NamedTuple

from duetime.cadence.days import LAST
from duetime.cadence.words import MONTHS, WEEKDAYS, shown, spellings
from duetime.errors import DefinitionError, did_you_mean


class Field:
    """One column of an expression: its name, its range and the names it takes for numbers."""

    def __init__(self, name: str, low: int, high: int, names: dict[str, int] | None = None) -> None:
        self.name = name
        self.low = low
        self.high = high
        self.names = names or {}

    @property
    def size(self) -> int:
        """How many values it has. Sunday is both 0 and 7."""
        return self.high - self.low + (self is not WEEKDAY)

    def expand(self, item: str) -> list[int]:
        """The numbers in one item of a list: `*`, `a` or `a-b`, each with an optional `/n`."""
        span, slash, step_text = item.partition("/")
        step = _whole_number(step_text) if slash else 1
        if not step:
            raise self.error(item, "needs a step of 1 or more", "Write a step as in */5 or 0-20/5.")
        start_text, dash, end_text = span.partition("-")
        if span in ("*", "?"):
            start, end = self.low, self.high
        elif dash and not (start_text and end_text):
            raise self.error(item, "is half a range", "Give both ends, as in 1-5.")
        else:
            start = self.number(start_text)
            end = self.number(end_text) if dash else self.high if slash else start
        if start <= end:
            return list(range(start, end + 1, step))
        # A backward range wraps. Sunday is both 0 and 7, and must be passed only once.
        top = 6 if self is WEEKDAY else self.high
        return [*range(start, top + 1), *range(self.low, end + 1)][::step]

    def long_steps(self, text: str) -> list[tuple[str, int]]:
        """The items of a sound field whose step is longer than the field, with that step."""
        # At the head of a list, */100 is the known way to make both day fields match.
        is_idiom = self in (DAY, WEEKDAY) and text[0] == "*" and "," in text
        items = text.split(",")[1:] if is_idiom else text.split(",")
        steps = ((item, int(item.partition("/")[2] or 1)) for item in items)
        return [(item, step) for item, step in steps if step > self.size]

    def number(self, text: str) -> int:
        number = self.names.get(text, _whole_number(text))
        if number is not None and self.low <= number <= self.high:
            return number
        fix = f"Use {self.low} to {self.high}"
        fix += f", or a name such as {next(iter(self.names))}." if self.names else "."
        if number is not None:
            raise self.error(text, "is out of range", fix)
        if not text:
            raise self.error(text, "is empty", "Look for a stray comma or slash.")
        raise self.error(text, "is not understood", did_you_mean(text, self.names) or fix)

    def error(self, text: str, fault: str, fix: str) -> DefinitionError:
        return DefinitionError(f"{shown(text)} in the cron {self.name} field {fault}", fix)


SECOND = Field("second", 0, 59)
MINUTE = Field("minute", 0, 59)
HOUR = Field("hour", 0, 23)
DAY = Field("day-of-month", 1, 31)
MONTH = Field("month", 1, 12, spellings(MONTHS, 1))
WEEKDAY = Field("weekday", 0, 7, {name: n % 7 for name, n in spellings(WEEKDAYS, 1).items()})
FIELDS = (SECOND, MINUTE, HOUR, DAY, MONTH, WEEKDAY)


class DayField(NamedTuple):
    days: frozenset[int]
    """Days of the month. `LAST`, and those below it, count back from its end."""
    near: frozenset[int]
    """Such days that stand for the nearest Monday to Friday of the same month."""

    def choose(self, first_weekday: int, length: int) -> set[int]:
        def dates(days: frozenset[int]) -> set[int]:
            return {day if day > 0 else length + 1 + day for day in days if abs(day) <= length}

        chosen = dates(self.days)
        for day in dates(self.near):
            match WEEKDAYS[(first_weekday + day - 1) % 7]:
                case "Saturday":
                    chosen.add(day - 1 if day > 1 else day + 2)
                case "Sunday":
                    chosen.add(day + 1 if day < length else day - 2)
                case _:
                    chosen.add(day)
        return chosen


class WeekdayField(NamedTuple):
    weekdays: frozenset[int]
    """Monday is 0."""
    nth: frozenset[tuple[int, int]]
    """A weekday, and which of them in the month: 1 to 5, or `LAST`."""

    def choose(self, first_weekday: int, length: int) -> set[int]:
        def dates(weekday: int) -> range:
            return range(1 + (weekday - first_weekday) % 7, length + 1, 7)

        chosen = {day for weekday in self.weekdays for day in dates(weekday)}
        for weekday, which in self.nth:
            chosen.update(
                dates(weekday)[-1:] if which == LAST else dates(weekday)[which - 1 : which]
            )
        return chosen


@lru_cache(maxsize=2048)
def read_numbers(field: Field, text: str) -> tuple[int, ...]:
    return tuple(sorted({number for item in text.split(",") for number in field.expand(item)}))


@lru_cache(maxsize=512)
def read_days(text: str) -> DayField:
    days, near = set(), set()
    for item in text.split(","):
        if item == "l":
            days.add(LAST)
        elif item == "lw":
            near.add(LAST)
        elif item.endswith("w") and item[:-1].isdigit():
            near.add(DAY.number(item[:-1]))
        else:
            days.update(DAY.expand(item))
    return DayField(frozenset(days), frozenset(near))


@lru_cache(maxsize=512)
def read_weekdays(text: str) -> WeekdayField:
    weekdays: set[int] = set()
    nth = set()
    for item in text.split(","):
        name, hash_sign, which = item.partition("#")
        if hash_sign:
            if which not in ("1", "2", "3", "4", "5"):
                raise WEEKDAY.error(item, "needs 1 to 5 after the #", "1#2 is the second Monday.")
            nth.add((_from_monday(WEEKDAY.number(name)), int(which)))
        elif item == "l":
            raise WEEKDAY.error(item, "needs a weekday before it", "5L is the last Friday.")
        elif item.endswith("l"):
            nth.add((_from_monday(WEEKDAY.number(item[:-1])), LAST))
        else:
            weekdays.update(map(_from_monday, WEEKDAY.expand(item)))
    return WeekdayField(frozenset(weekdays), frozenset(nth))


def _from_monday(cron_weekday: int) -> int:
    return (cron_weekday - 1) % 7


def _whole_number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() else None


class CronFields(NamedTuple):
    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: DayField
    months: tuple[int, ...]
    weekdays: WeekdayField
    both_days: bool
    """Whether a date must match both day fields, rather than either."""
    fixed_time: bool
