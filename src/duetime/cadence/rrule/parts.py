"""The parts of an RRULE, such as FREQ=WEEKLY;BYDAY=MO,TH."""

import re
from enum import IntEnum
from typing import NamedTuple

from duetime.cadence.rrule.dates import date_text, read_date
from duetime.cadence.window import Moment
from duetime.cadence.words import listed, shown
from duetime.errors import DefinitionError, did_you_mean

_LARGEST_COUNT = 10_000  # Its last time is found by counting, when the rule is read.
_LARGEST_INTERVAL = 100_000

_DAY_CODES = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_EXAMPLE = "FREQ=WEEKLY;BYDAY=MO,TH;BYHOUR=9"


class Frequency(IntEnum):
    SECONDLY = 0
    MINUTELY = 1
    HOURLY = 2
    DAILY = 3
    WEEKLY = 4
    MONTHLY = 5
    YEARLY = 6


class Weekday(NamedTuple):
    day: int
    """Monday is 0."""
    nth: int = 0
    """Its place in the month or the year, from the end if negative. 0 is each of them."""

    def __str__(self) -> str:
        return f"{self.nth or ''}{_DAY_CODES[self.day]}"


class Parts(NamedTuple):
    """Each list is sorted, and empty if the rule leaves it out."""

    frequency: Frequency
    interval: int = 1
    repeats: int | None = None
    until: Moment | None = None
    week_start: int = 0
    weekdays: tuple[Weekday, ...] = ()
    months: tuple[int, ...] = ()
    weeks: tuple[int, ...] = ()
    year_days: tuple[int, ...] = ()
    month_days: tuple[int, ...] = ()
    hours: tuple[int, ...] = ()
    minutes: tuple[int, ...] = ()
    seconds: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()

    def __str__(self) -> str:
        parts = {
            "FREQ": self.frequency.name,
            "INTERVAL": self.interval > 1 and self.interval,
            "COUNT": self.repeats,
            "UNTIL": self.until and date_text(self.until),
            "WKST": self.week_start and _DAY_CODES[self.week_start],
            "BYDAY": ",".join(map(str, self.weekdays)),
        }
        for name, (field, _, _) in _NUMBER_LISTS.items():
            parts[name] = ",".join(map(str, getattr(self, field)))
        return ";".join(f"{name}={value}" for name, value in parts.items() if value)


# Each with its field, and its least and greatest value.
_NUMBER_LISTS = {
    "BYMONTH": ("months", 1, 12),
    "BYWEEKNO": ("weeks", -53, 53),
    "BYYEARDAY": ("year_days", -366, 366),
    "BYMONTHDAY": ("month_days", -31, 31),
    "BYHOUR": ("hours", 0, 23),
    "BYMINUTE": ("minutes", 0, 59),
    "BYSECOND": ("seconds", 0, 60),
    "BYSETPOS": ("positions", -366, 366),
}
_NAMES = ("FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", *_NUMBER_LISTS)


def read_parts(text: str) -> Parts:
    given = _split(text.upper())
    parts = Parts(
        _frequency(given.get("FREQ")),
        _number("INTERVAL", given.get("INTERVAL", "1"), 1, _LARGEST_INTERVAL),
        _number("COUNT", given["COUNT"], 1, _LARGEST_COUNT) if "COUNT" in given else None,
        read_date("UNTIL", given["UNTIL"]) if "UNTIL" in given else None,
        _day("WKST", given.get("WKST", "MO")),
        tuple(sorted({*map(_weekday, given["BYDAY"].split(","))})) if "BYDAY" in given else (),
        **{
            field: tuple(sorted({_number(name, n, *ends) for n in given[name].split(",")}))
            for name, (field, *ends) in _NUMBER_LISTS.items()
            if name in given
        },
    )
    _check_together(parts, given)
    return parts


def _split(text: str) -> dict[str, str]:
    given: dict[str, str] = {}
    for part in filter(None, text.split(";")):
        name, _, value = part.partition("=")
        if name.startswith("X-"):  # A calendar program's note to itself.
            continue
        if name not in _NAMES:
            fix = did_you_mean(name[:40], _NAMES) or f"Write parts such as {_EXAMPLE}."
            raise DefinitionError(f"{shown(name)} is not a part of a rule", fix)
        if name in given:
            raise DefinitionError(f"{name} is given twice", "Give it once; commas separate a list.")
        if not value:
            raise DefinitionError(f"{name} has no value", "Give it one after =, or remove it.")
        given[name] = value
    return given


def _frequency(text: str | None) -> Frequency:
    if text is None:
        raise DefinitionError("the rule has no FREQ", f"Add one, as in {_EXAMPLE}.")
    names = list(Frequency.__members__)
    if text not in names:
        fix = did_you_mean(text[:40], names) or f"Use {listed(names, 'or')}."
        raise DefinitionError(f"FREQ has {shown(text)}, which is not a frequency", fix)
    return Frequency[text]


def _number(name: str, text: str, least: int, greatest: int) -> int:
    if re.fullmatch(r"[+-]?[0-9]{1,9}", text):
        number = int(text)
        if least <= number <= greatest and (number or least == 0):
            return number
    fix = f"Use a whole number from {least} to {greatest}."
    if least < 0:
        fix = f"Use 1 to {greatest}, or -1 to {least} to count from the end."
    elif name == "COUNT":
        fix = f"Use a whole number from 1 to {greatest}, or end the rule with UNTIL."
    raise DefinitionError(f"{name} cannot be {shown(text)}", fix)


def _day(name: str, code: str) -> int:
    if code not in _DAY_CODES:
        fix = f"Use {listed(_DAY_CODES, 'or')}."
        raise DefinitionError(f"{name} has {shown(code)}, which is not a day of the week", fix)
    return _DAY_CODES.index(code)


def _weekday(text: str) -> Weekday:
    code = text.lstrip("+-0123456789")
    day, nth = _day("BYDAY", code or text), text.removesuffix(code)
    return Weekday(day, _number("the number in BYDAY", nth, -53, 53) if nth else 0)


def _check_together(parts: Parts, given: dict[str, str]) -> None:
    """What the RFC forbids is refused, since programs that allow it disagree on its meaning."""
    frequency, by_frequency = parts.frequency, f"FREQ={parts.frequency.name}"
    numbered = next((day for day in parts.weekdays if day.nth), None)
    if parts.repeats and parts.until:
        clash = "COUNT", "UNTIL", "Keep one of them."
    elif parts.weeks and frequency != Frequency.YEARLY:
        clash = "BYWEEKNO", by_frequency, "Use FREQ=YEARLY."
    elif parts.year_days and Frequency.DAILY <= frequency <= Frequency.MONTHLY:
        clash = "BYYEARDAY", by_frequency, "Use FREQ=YEARLY."
    elif parts.month_days and frequency == Frequency.WEEKLY:
        clash = "BYMONTHDAY", by_frequency, "Use FREQ=MONTHLY."
    elif numbered and frequency < Frequency.MONTHLY:
        clash = f"BYDAY={numbered}", by_frequency, "Use FREQ=MONTHLY, or remove the number."
    elif numbered and parts.weeks:
        clash = f"BYDAY={numbered}", "BYWEEKNO", "Remove the number before the day."
    elif parts.positions and sum(name.startswith("BY") for name in given) == 1:
        raise DefinitionError(
            "BYSETPOS has nothing to choose from",
            "Add another BY part, as in BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1.",
        )
    else:
        return
    part, other, fix = clash
    raise DefinitionError(f"{part} cannot be combined with {other}", fix)
