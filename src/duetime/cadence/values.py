"""Reading the value of each cadence key, as a file or a Python caller gives it."""

import re
from datetime import date, time, timedelta
from typing import NamedTuple

from duetime.cadence.calendar_rule import UNITS, Period
from duetime.cadence.days import LAST
from duetime.cadence.window import Moment
from duetime.cadence.words import WEEKDAYS, listed, shown, spellings
from duetime.durations import MILLISECOND, parse_duration
from duetime.errors import DefinitionError, did_you_mean

LONGEST_TEXT = 20_000
_MOST_ITEMS = 1440
_LARGEST_COUNT = 1000
_COLLECTIONS = (list, tuple, set, frozenset, range)
_WEEKDAY_NUMBERS = spellings(WEEKDAYS) | {"tues": 1, "thur": 3, "thurs": 3}
_WEEKDAY_GROUPS = {"weekday": range(5), "weekend": range(5, 7)}
_CLOCK_UNITS = ("second", "minute", "hour")
_TIME = r"([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2}))?)? ?(am|pm)?"
_HOW_EVERY = (
    'Write a length such as "15m" or "2 hours", or a calendar unit such as "day" or "2 weeks".'
)


class Interval(NamedTuple):
    length: int


class Count(NamedTuple):
    """A bare number, which `calendar_unit` completes."""

    number: int


def read_text(value: object) -> str:
    value = single(value)
    if not isinstance(value, str):
        raise DefinitionError(f"{shown(value)} is not text", 'Quote it, as in "0 9 * * 1-5".')
    return value


def single(value: object) -> object:
    """The value itself, or the only item of a list."""
    if isinstance(value, list | tuple):
        if len(value) != 1:
            raise DefinitionError(f"expected one value, but found {len(value)}", "Give just one.")
        return value[0]
    return value


def read_moment(value: object) -> Moment:
    return Moment.read(single(value))


def read_unit(value: object) -> str:
    value = single(value)
    if isinstance(value, str) and (unit := _tidy(value).removesuffix("s")) in UNITS:
        return unit
    hint = did_you_mean(value, UNITS) if isinstance(value, str) else ""
    raise DefinitionError(
        f"{shown(value)} is not a calendar unit", hint or f"Use {listed(UNITS, 'or')}."
    )


def read_every(value: object) -> Interval | Period | Count:
    value = single(value)
    if isinstance(value, str):
        value = _tidy(value)
        if parts := re.fullmatch(r"([0-9]{1,18})? ?([a-z]*)", value):
            number, unit = parts[1], parts[2].removesuffix("s")
            if unit in UNITS:
                return checked_period(int(number or 1), unit)
            if number and not parts[2]:
                return Count(int(number))
            if not number and unit in _CLOCK_UNITS:
                value = f"1 {unit}"
    return read_interval(value)


def read_interval(value: object) -> Interval:
    if isinstance(value, bool) or not isinstance(value, str | int | float | timedelta):
        raise DefinitionError(f"cannot repeat every {shown(value)}", _HOW_EVERY)
    try:
        length = parse_duration(value)
    except ValueError:
        word = value.lstrip("0123456789 ") if isinstance(value, str) else ""
        hint = did_you_mean(word, [*UNITS, *_CLOCK_UNITS, *WEEKDAYS]) if word.isalpha() else ""
        raise DefinitionError(f"cannot repeat every {shown(value)}", hint or _HOW_EVERY) from None
    if length < MILLISECOND:
        raise DefinitionError("an interval must be at least 1ms", _HOW_EVERY)
    return Interval(length)


def checked_period(count: int, unit: str) -> Period:
    if not 1 <= count <= _LARGEST_COUNT:
        raise DefinitionError(
            f"cannot repeat every {count} {unit}s", f"Use a count from 1 to {_LARGEST_COUNT}."
        )
    return Period(count, unit)


def read_at(value: object) -> tuple[int, ...] | Moment:
    """Seconds of the day, or the moment of a single firing."""
    items = items_of(value)
    if not any(map(_has_date, items)):
        return tuple(sorted(set(map(_read_time, items))))
    if len(items) > 1:
        raise DefinitionError(
            "a date in at means one firing, so it cannot be in a list",
            "Declare a schedule for each date, or list only times of day.",
        )
    return Moment.read(items[0])


def _has_date(item: object) -> bool:
    return isinstance(item, date) or (isinstance(item, str) and item[4:5] == "-")


def _read_time(item: object) -> int:
    if isinstance(item, time):
        if item.tzinfo or item.microsecond:
            raise DefinitionError(
                f"the time of day {item} has a zone or a fraction of a second",
                "Give whole seconds, and name the zone with tz.",
            )
        return item.hour * 3600 + item.minute * 60 + item.second
    if isinstance(item, str):
        text = {"midnight": "00:00", "noon": "12:00"}.get(item, item)
        if (parts := re.fullmatch(_TIME, text)) and (parts[2] or parts[4]):
            hour, minute, second = (int(part or 0) for part in parts.groups()[:3])
            if hour in (range(1, 13) if parts[4] else range(24)) and minute < 60 and second < 60:
                hour = hour % 12 + 12 * (parts[4] == "pm") if parts[4] else hour
                return hour * 3600 + minute * 60 + second
    raise DefinitionError(
        f"{shown(item)} is not a time of day", "Write one from 00:00 to 23:59, as in 03:20."
    )


def read_weekdays(value: object) -> tuple[int, ...]:
    """Monday is 0."""
    days: set[int] = set()
    for item in items_of(value):
        if not isinstance(item, str) or item.isdigit():
            raise DefinitionError(
                f"{shown(item)} is not the name of a day",
                "Write a name such as mon: programs disagree on how to number the days.",
            )
        if group := _WEEKDAY_GROUPS.get(item.removesuffix("s")):
            days.update(group)
            continue
        start_name, dash, end_name = item.partition("-")
        start = _weekday(start_name)
        more = (_weekday(end_name) - start) % 7 if dash else 0
        days.update((start + step) % 7 for step in range(more + 1))
    return tuple(sorted(days))


def names_weekdays(value: object) -> bool:
    """Whether `value` is text such as "monday" or "weekdays", with nothing else in it."""
    if not isinstance(value, str) or len(value) > LONGEST_TEXT:
        return False
    words = set(re.findall(r"[^\s,-]+", value.lower())) - {"and"}
    known = _WEEKDAY_NUMBERS.keys() | _WEEKDAY_GROUPS.keys()
    return bool(words) and all(word.removesuffix("s") in known for word in words)


def _weekday(name: str) -> int:
    number = _WEEKDAY_NUMBERS.get(name.strip().removesuffix("s"))
    if number is None:
        raise DefinitionError(
            f"{shown(name)} is not a day of the week",
            did_you_mean(name, _WEEKDAY_NUMBERS) or "Write names, as in mon, thu or mon-fri.",
        )
    return number


def read_month_days(value: object) -> tuple[int, ...]:
    """Days from 1 to 31, and then `LAST`."""
    days: set[int] = set()
    for item in items_of(value):
        text = shown(item) if isinstance(item, int) else item if isinstance(item, str) else ""
        text = text.removeprefix("the ").removesuffix(" day")
        parts = re.fullmatch(r"([0-9]{1,2})(?:st|nd|rd|th)?(?: ?- ?([0-9]{1,2}))?", text)
        if text == "last":
            days.add(LAST)
        elif parts and 1 <= int(parts[1]) <= int(parts[2] or parts[1]) <= 31:
            days.update(range(int(parts[1]), int(parts[2] or parts[1]) + 1))
        else:
            raise DefinitionError(
                f"{shown(item)} is not a day of the month", "Use 1 to 31, or last."
            )
    return tuple(sorted(days, key=lambda day: (day == LAST, day)))


def items_of(value: object) -> list[object]:
    """A collection's items or a lone value, with text split at commas and at "and"."""
    items: list[object] = []
    for item in value if isinstance(value, _COLLECTIONS) else [value]:
        items += re.split(r" ?, ?(?:and )?| and ", _tidy(item)) if isinstance(item, str) else [item]
        if len(items) > _MOST_ITEMS:
            raise DefinitionError(
                f"a list holds at most {_MOST_ITEMS} items", "Use cron or an interval instead."
            )
    if not items:
        raise DefinitionError("the list is empty", "Give at least one value, or leave the key out.")
    return items


def _tidy(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise DefinitionError(f"a value has at most {LONGEST_TEXT} characters", "Shorten it.")
    return " ".join(text.lower().split())
