"""A recurrence in plain English."""

from collections.abc import Callable, Iterable
from itertools import product

from duetime.cadence.rrule.defaults import completed
from duetime.cadence.rrule.lines import Lines
from duetime.cadence.rrule.parts import Frequency, Parts
from duetime.cadence.window import Moment
from duetime.cadence.words import (
    MONTHS,
    PLACES,
    WEEKDAYS,
    clock_face,
    every_nth,
    listed,
    ordinal,
    runs,
)
from duetime.durations import DAY

_UNITS = ("second", "minute", "hour", "day", "week", "month", "year")
_MOST_TIMES = 8
_MOST_DATES = 3


def describe(lines: Lines) -> str:
    if lines.parts is None:
        clauses = [f"At {_dates(lines.added)}"]
    else:
        clauses = [_pattern(completed(lines.parts, lines.start)), *_bounds(lines, lines.parts)]
        if lines.added:
            clauses.append(f"and also at {_dates(lines.added)}")
    if lines.excluded:
        clauses.append(f"except {_dates(lines.excluded)}")
    return ", ".join(clauses)


def _bounds(lines: Lines, parts: Parts) -> Iterable[str]:
    if lines.start is not None:
        # The time of day is worth saying only where the pattern has not said it.
        is_said = parts.frequency >= Frequency.DAILY and not (parts.hours or parts.minutes)
        is_whole_day = is_said or not lines.start % DAY
        yield f"starting {Moment('day' if is_whole_day else 'wall', lines.start)}"
    if parts.repeats:
        yield {1: "once", 2: "twice"}.get(parts.repeats, f"{parts.repeats:,} times")
    if parts.until:
        yield f"until {parts.until}"


def _pattern(parts: Parts) -> str:
    unit = _UNITS[parts.frequency]
    words = [f"Every {every_nth(parts.interval, unit)}"]
    if parts.months:
        words.append(f"in {listed(runs(parts.months, lambda month: MONTHS[month - 1]))}")
    if parts.weeks:
        words.append(f"in the {_counted(parts.weeks)} week")
    days, times = _days(parts), _times(parts)
    has_one_time = len(parts.hours) == len(parts.minutes) == len(parts.seconds) == 1
    if parts.positions and has_one_time and _is_plain_weekdays(parts):
        return " ".join([*words, f"on the {_places(parts.positions)} {_any_of(parts)}", times])
    text = " ".join(filter(None, [*words, days, times]))
    if parts.positions:
        text += f", but only the {_places(parts.positions)} of those in each {unit}"
    if parts.week_start and (parts.weeks or (unit == "week" and parts.interval > 1)):
        text += f", with weeks from {WEEKDAYS[parts.week_start]}"
    return text


def _is_plain_weekdays(parts: Parts) -> bool:
    """Whether BYSETPOS counts days of the week, and through the period that the words name."""
    is_narrowed = parts.month_days or parts.year_days or parts.weeks or len(parts.months) > 1
    is_plain = parts.weekdays and not any(day.nth for day in parts.weekdays)
    return parts.frequency >= Frequency.WEEKLY and bool(is_plain) and not is_narrowed


def _any_of(parts: Parts) -> str:
    days = tuple(day for day, _ in parts.weekdays)
    groups = {(0, 1, 2, 3, 4): "weekday", (5, 6): "weekend day", tuple(range(7)): "day"}
    return groups.get(days) or listed((WEEKDAYS[day] for day in days), "or")


def _days(parts: Parts) -> str:
    """Each part narrows the one before it."""
    named = []
    if parts.year_days:
        named.append(f"the {_counted(parts.year_days)} day of the year")
    if parts.month_days:
        day = " day" if parts.month_days[0] < 0 else ""
        is_clear = parts.frequency == Frequency.MONTHLY or parts.months
        named.append(f"the {_counted(parts.month_days)}{day}{'' if is_clear else ' of the month'}")
    if parts.weekdays:
        plain = runs((day for day, nth in parts.weekdays if not nth), WEEKDAYS.__getitem__)
        numbered = [
            f"the {_places(places)} {name}"
            for weekday, name in enumerate(WEEKDAYS)
            if (places := [nth for day, nth in parts.weekdays if day == weekday and nth])
        ]
        named.append(listed([*plain, *numbered], "or" if named else "and"))
    if len(named) > 1:
        return f"on {named[0]}, if that is {' and '.join(named[1:])},"
    return f"on {named[0]}" if named else ""


def _times(parts: Parts) -> str:
    hours, minutes, seconds = parts.hours, parts.minutes, parts.seconds
    is_few = len(hours) * len(minutes) * len(seconds) <= _MOST_TIMES
    if parts.frequency >= Frequency.DAILY and is_few and 60 not in seconds:
        times = (h * 3600 + m * 60 + s for h, m, s in product(hours, minutes, seconds))
        return f"at {listed(map(clock_face, times))}"
    named = []
    if seconds and (seconds != (0,) or parts.frequency == Frequency.SECONDLY):
        named.append(_numbered("second", seconds))
    if minutes and (minutes != (0,) or parts.frequency != Frequency.HOURLY or named):
        named.append(_numbered("minute", minutes))
    words = [f"at {' of '.join(named)}"] if named else []
    return " ".join([*words, f"in {_numbered('hour', hours)}"] if hours else words)


def _numbered(unit: str, numbers: tuple[int, ...]) -> str:
    return f"{unit}{'s' * (len(numbers) > 1)} {listed(runs(numbers))}"


def _counted(numbers: Iterable[int], name: Callable[[int], str] = ordinal) -> str:
    """Such as "1st, 15th and last"."""
    forwards = runs((number for number in numbers if number > 0), name)
    backwards = ["last" if n == -1 else f"{name(-n)} to last" for n in numbers if n < 0]
    return listed([*forwards, *backwards])


def _places(numbers: Iterable[int]) -> str:
    return _counted(numbers, lambda n: PLACES[n - 1] if n <= len(PLACES) else ordinal(n))


def _dates(dates: tuple[Moment, ...]) -> str:
    ordered = sorted(dates, key=lambda date: date.micros)
    if len(ordered) > _MOST_DATES:
        return f"{len(ordered):,} dates from {ordered[0]} to {ordered[-1]}"
    return listed(map(str, ordered))
