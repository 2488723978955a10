"""Business-day cadences in words, and what a holiday did to one instant."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import TYPE_CHECKING

from duetime.cadence.business.calendar import Calendar, NotCovered
from duetime.cadence.business.dates import Dates
from duetime.cadence.business.moves import Count, Shift
from duetime.cadence.calendar_rule import CalendarRule
from duetime.cadence.days import date_of
from duetime.cadence.words import MONTHS, clock_face, every_nth, listed, ordinal
from duetime.cadence.zones import Zone
from duetime.durations import DAY
from duetime.plurals import some_of

if TYPE_CHECKING:
    from duetime.cadence.business.rule import BusinessRule

_SHIFTS = {
    "skip": "on business days only",
    "next": "or the next business day",
    "previous": "or the business day before",
    "next_in_month": "or the next business day within the month",
}
_DAYS_COMPARED = 5 * 366


def text(rule: "BusinessRule") -> str:
    plain, move = rule.plain, rule.move
    if isinstance(move, Count):
        assert isinstance(plain, CalendarRule)
        numbers = ", ".join("last" if n == -1 else str(n) for n in move.numbers)
        times = ", ".join(map(clock_face, plain.times))
        days = f"every {every_nth(*plain.period)} on business day {numbers}"
        return f"{days} at {times}{rule.window.suffix()}"
    return plain.text.replace("day", "business day", 1) if _is_daily(rule) else plain.text


def describe(rule: "BusinessRule") -> str:
    plain, move = rule.plain, rule.move
    if isinstance(move, Count):
        assert isinstance(plain, CalendarRule)
        days = f"{listed(map(_counted, move.numbers))} business day"
        times = listed(map(clock_face, plain.times))
        words = f"Every {every_nth(*plain.period)} on the {days} at {times}"
        words += rule.window.suffix(", ")
    elif _is_daily(rule):
        words = plain.describe().replace("day", "business day", 1)
    else:
        words = f"{plain.describe()}, {_SHIFTS[move.policy]}"
    return f"{words}, {whose}" if (whose := rule.calendar.describe()) else words


def remark(rule: "BusinessRule", instant: int, zone: Zone) -> str:
    calendar, (today, time) = rule.calendar, divmod(rule.wall(instant, zone), DAY)
    if calendar.dates and today not in calendar.days:
        return f"It has no instant then: {known_years(calendar.dates)}."
    near = rule.reach(today, today)
    days = takewhile(near.__contains__, rule.days(near.start, 1, zone))
    sources = [day for day in days if day * DAY + time in rule.walls_on(day, zone)]
    with suppress(NotCovered):
        if isinstance(rule.move, Count):
            return _how_it_was_counted(calendar, rule.move, sources, today)
        return _how_it_was_shifted(calendar, rule.move, sources, today)
    return ""


def known_years(dates: Dates) -> str:
    return f"the holidays of {dates.code} are known from {dates.first_year} to {dates.last_year}"


def changed_dates(old: Calendar, new: Calendar, now: int) -> str:
    """Such as "closes 2026-03-02 (Founders' Day)", from a year ago on."""
    first, changes = now // DAY - 366, []
    for day in range(first, first + _DAYS_COMPARED):
        if day in old.days and day in new.days and old.is_open(day) != new.is_open(day):
            verb, closed = ("opens", old) if new.is_open(day) else ("closes", new)
            changes.append(f"{verb} {date_of(day)} ({closed.why_closed(day)})")
    return some_of(changes) or "changes no business day of the next four years"


def _how_it_was_shifted(calendar: Calendar, move: Shift, sources: list[int], today: int) -> str:
    if calendar.is_open(today):
        moved = [d for d in sources if d != today and move.landings(calendar, d) == (today,)]
        froms = [f"{_day(day, today)}, {calendar.why_closed(day)}" for day in moved]
        verb = "also stands for what was moved" if today in sources else "was moved"
        return f"It {verb} from {', and '.join(froms)}." if froms else ""
    if today not in sources:
        return ""
    [landed], why = move.landings(calendar, today), calendar.why_closed(today)
    if landed is None:
        return f"It is skipped: {why}."
    return f"It is moved to {_day(landed, today)}: {why}."


def _how_it_was_counted(calendar: Calendar, move: Count, sources: list[int], today: int) -> str:
    if not calendar.is_open(today):
        return f"That is no business day: {calendar.why_closed(today)}."
    for start in sources:
        for number, landed in zip(move.numbers, move.landings(calendar, start), strict=True):
            if landed == today:
                passed = takewhile(lambda day: day != today, move.counted_from(start, number))
                if holidays := list(islice(_holidays_among(calendar, passed, today), 5)):
                    since = ", and ".join(holidays)
                    return f"It is the {_counted(number)} business day, since {since}."
    return ""


def _holidays_among(calendar: Calendar, days: Iterator[int], today: int) -> Iterator[str]:
    return (f"{_day(day, today)} is {name}" for day in days if (name := calendar.holiday(day)))


def _is_daily(rule: "BusinessRule") -> bool:
    return rule.move == Shift("skip") and rule.plain.text.startswith("every day at ")


def _counted(number: int) -> str:
    return ordinal(number) if number > 0 else "last" if number == -1 else f"{ordinal(-number)} last"


def _day(day: int, beside: int) -> str:
    """Such as "the 25th", with the month if that is another."""
    date = date_of(day)
    month = "" if date.month == date_of(beside).month else f" of {MONTHS[date.month - 1]}"
    return f"the {ordinal(date.day)}{month}"
