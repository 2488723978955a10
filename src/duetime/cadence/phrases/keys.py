"""What a phrase means, as a schedule's keys: calendar keys where they can say it, or else cron."""

import re
from collections.abc import Iterable
from itertools import product

from duetime.cadence.calendar_rule import MONTHS_IN, Period
from duetime.cadence.days import LAST, SHORTEST_MONTHS
from duetime.cadence.phrases.days import read_dates, read_months, read_nth, read_weekdays
from duetime.cadence.phrases.parts import Phrase
from duetime.cadence.phrases.times import read_times
from duetime.cadence.values import checked_period, read_interval
from duetime.cadence.words import (
    HOW_TO_WRITE,
    MONTHS,
    WEEKDAYS,
    clock_face,
    every_nth,
    ordinal,
    shown,
)
from duetime.durations import DAY, HOUR, MINUTE, SECOND
from duetime.errors import DefinitionError

_HOW_DAYS = 'Write days as in "every monday", "the 1st of the month" or "every year on 3 march".'
_HOW_STEPS = 'Write it as in "every hour at :15" or "every 15 minutes from 9:00 to 17:00".'


def keys_of(phrase: Phrase) -> dict[str, str]:
    bounds = {"starting": phrase.starting, "until": phrase.until, "tz": phrase.tz}
    return {key: value for key, value in (_rule_keys(phrase) | bounds).items() if value}


def _rule_keys(phrase: Phrase) -> dict[str, str]:
    if phrase.once:
        return _once(phrase)
    _forbid(phrase, "weekdays", "nth dates", _HOW_DAYS)
    _forbid(phrase, "nth", "dates", _HOW_DAYS)
    _forbid(phrase, "step", "times part_of_day", _HOW_STEPS)
    _forbid(phrase, "span", "past", _HOW_STEPS)
    if not phrase.step and (steps := phrase.span or phrase.past):
        raise DefinitionError(f"{shown(steps)} does not say how often", _HOW_STEPS)
    names_days = phrase.period or phrase.weekdays or phrase.nth or phrase.dates or phrase.months
    if phrase.step and not (names_days or phrase.span or phrase.past):
        return {"every": phrase.step}
    if not (names_days or phrase.step or phrase.times or phrase.part_of_day):
        raise DefinitionError(f"{shown(phrase.text)} does not say when", HOW_TO_WRITE)
    period = _period(phrase)
    if phrase.step and not phrase.span:
        return _cron(phrase, period, _steps_all_day(phrase))
    times = _steps_in_span(phrase) if phrase.span else _times(phrase)
    if phrase.nth or phrase.months or _counts_from_the_end(phrase, period):
        return _cron(phrase, period, _cron_times(times or [0]))
    dates = ("last" if day == LAST else str(day) for day in read_dates(phrase.dates))
    return {
        "every": every_nth(*period),
        "day_of_week": ", ".join(WEEKDAYS[day] for day in read_weekdays(phrase.weekdays)),
        "day_of_month": ", ".join(dates),
        "at": ", ".join(map(clock_face, times)),
    }


def _once(phrase: Phrase) -> dict[str, str]:
    fix = 'For one firing, give a date and a time alone. To repeat from a date, write "starting".'
    _forbid(phrase, "once", "step period nth weekdays dates months span past starting until", fix)
    time, *others = _times(phrase) or [0]
    if others:
        raise DefinitionError("a date means one firing, so it takes one time", fix)
    return {"at": f"{phrase.once} {clock_face(time)}"}


def _period(phrase: Phrase) -> Period:
    """The period that is named or implied, once it is known to suit the days."""
    if not phrase.period:
        return Period(1, _implied_unit(phrase))
    unit = phrase.period.lstrip("0123456789 ")
    count = int(phrase.period.removesuffix(unit) or 1)
    period = checked_period(count, unit.removesuffix("s"))
    if period.unit not in MONTHS_IN:
        _forbid(phrase, "period", "nth dates", f'{_HOW_DAYS} Put "at" before a time.')
    elif phrase.weekdays:
        raise DefinitionError(
            f"{shown(phrase.weekdays)} comes more than once in a {period.unit}",
            'Say which, as in "first monday of the month", or write "every monday".',
        )
    if period.unit == "quarter":
        _forbid(phrase, "period", "months", 'List the months, as in "every 1 march and june".')
    if period.unit != "day" and not (phrase.weekdays or phrase.nth or phrase.dates):
        _forbid(phrase, "period", "step months", _HOW_DAYS)
    return period


def _implied_unit(phrase: Phrase) -> str:
    days = phrase.nth or phrase.dates
    repeats = "every " in phrase.text
    if phrase.months and not (phrase.weekdays or phrase.step or (days and repeats)):
        raise DefinitionError(
            f"{shown(phrase.text)} needs a day, and either a year or the word every",
            'Write "every year on 3 march" to repeat, or "3 march 2027" for one firing.',
        )
    if not days:
        return "week" if phrase.weekdays else "day"
    # "Every 2nd tuesday" may be fortnightly, "last friday" may be past, and "9" may be a time.
    is_plain = re.fullmatch(r"(?:first|1st|last) \w+", days) if repeats else False
    if phrase.months or is_plain or (phrase.dates and re.search(r"\d[a-z]{2}$", days)):
        return "month"
    if days.isdigit():
        raise DefinitionError(
            f"{shown(days)} could be a time or a day of the month",
            'Write it as in "daily at 9" or "monthly on the 9th".',
        )
    raise DefinitionError(
        f"{shown(days)} could be counted in more than one way",
        'Add "of the month", or write a count, as in "every 2 weeks starting 2026-01-05".',
    )


def _times(phrase: Phrase) -> list[int]:
    part = phrase.part_of_day.removesuffix("s")
    if not phrase.times:
        if part:
            raise DefinitionError(
                f"{shown(part)} is not an exact time", 'Add one, as in "at 8:30".'
            )
        return []
    times = sorted(set(read_times(phrase.times, part)))
    names_a_day = phrase.weekdays or phrase.nth or phrase.dates or phrase.once
    if part == "night" and names_a_day and times[0] * SECOND < DAY // 2:
        raise DefinitionError(
            f"{clock_face(times[0])} at night could be on that day or the next",
            'Leave out "night", and name the day that the time falls on.',
        )
    return times


def _step(phrase: Phrase) -> int:
    return read_interval(phrase.step if phrase.step[0].isdigit() else f"1 {phrase.step}").length


def _steps_in_span(phrase: Phrase) -> list[int]:
    """Counted from the start of the span. Both ends are inside it."""
    first, last = read_times(phrase.span)
    if last <= first:
        raise DefinitionError(
            f"{shown(phrase.span)} does not end later on the same day",
            'Use the 24-hour clock or am and pm, as in "from 9am to 5pm", and end by 23:59.',
        )
    if (step := _step(phrase)) % MINUTE or step >= DAY:
        raise DefinitionError(
            f"cannot repeat every {shown(phrase.step)} between two times", "Use minutes or hours."
        )
    return list(range(first, last + 1, step // SECOND))


def _steps_all_day(phrase: Phrase) -> str:
    """Cron's time fields, for a step that is counted from midnight."""
    step = _step(phrase)
    if step % HOUR == 0 and step < DAY and DAY % step == 0:
        return f"{_field(_minutes_past(phrase.past))} {_every(step // HOUR)}"
    _forbid(phrase, "step", "past", _HOW_STEPS)
    if step % MINUTE == 0 and HOUR % step == 0:
        return f"{_every(step // MINUTE)} *"
    if step % SECOND == 0 and MINUTE % step == 0:
        return f"{_every(step // SECOND)} * *"
    raise DefinitionError(
        f"every {shown(phrase.step)} needs a time to count from on those days",
        'Add the hours, as in "from 9:00 to 17:00".',
    )


def _minutes_past(text: str) -> list[int]:
    text = text.replace("half", "30").replace("quarter", "15")
    minutes = [int(digits) for digits in re.findall(r"\d+", text)] or [0]
    if max(minutes) > 59:
        raise DefinitionError(f"an hour has no minute {max(minutes)}", "Use :00 to :59.")
    return minutes


def _cron_times(times: list[int]) -> str:
    hours, minutes = {time // 3600 for time in times}, {time // 60 % 60 for time in times}
    seconds = {time % 60 for time in times}
    if len(hours) * len(minutes) * len(seconds) != len(times):
        raise DefinitionError(
            "on such days, every hour must have the same minutes",
            'Give times such as "9:30 and 17:30", or a single time.',
        )
    fields = f"{_field(minutes)} {_field(hours)}"
    return fields if seconds == {0} else f"{_field(seconds)} {fields}"


def _cron(phrase: Phrase, period: Period, times: str) -> dict[str, str]:
    if period.number > 1:
        raise DefinitionError(
            f"such days and times cannot repeat every {every_nth(*period)}",
            'Leave out the count, or name months, as in "every first monday of march and june".',
        )
    months = _months(phrase, period)
    dates = ["L" if day == LAST else str(day) for day in _dates_in(phrase, months)]
    weekdays = [str((day + 1) % 7) for day in read_weekdays(phrase.weekdays)]
    for which, day in read_nth(phrase.nth):
        if which not in ((1, LAST) if day is None else (1, 2, 3, 4, 5, LAST)):
            raise DefinitionError(
                f"cannot count to {shown(phrase.nth)}",
                "Use the first to fifth or last of a named day, or the first or last weekday.",
            )
        if day is None:
            dates.append("LW" if which == LAST else "1W")
        else:
            weekdays.append(f"{(day + 1) % 7}{'L' if which == LAST else f'#{which}'}")
    month_field = "*" if len(months) == 12 else _field(months)
    return {"cron": f"{times} {','.join(dates) or '*'} {month_field} {','.join(weekdays) or '*'}"}


def _months(phrase: Phrase, period: Period) -> list[int]:
    if phrase.months:
        return read_months(phrase.months)
    size = MONTHS_IN.get(period.unit, 1)
    from_the_end = _counts_from_the_end(phrase, period)
    if size > 1 and any(which > 4 for which, _ in read_nth(phrase.nth)):
        raise DefinitionError(f"cannot count to {shown(phrase.nth)} in a {period.unit}", _HOW_DAYS)
    return list(range(size if from_the_end else 1, 13, size))


def _counts_from_the_end(phrase: Phrase, period: Period) -> bool:
    """Whether its days fall in the last month of a quarter or a year, rather than the first."""
    if period.unit not in ("quarter", "year") or phrase.months:
        return False
    days = [*read_dates(phrase.dates), *(which for which, _ in read_nth(phrase.nth))]
    if LAST not in days:
        return False
    # As keys, "every quarter on the last day" means the last day of its first month.
    is_of_it = re.search(rf"\b(?:of|in) (?:the |every )?{period.unit}", phrase.text)
    if set(days) != {LAST} or not is_of_it:
        raise DefinitionError(
            f"{shown(phrase.nth or phrase.dates)} could be in the first month or the last",
            f'Write "last day of the {period.unit}", or name the months.',
        )
    return True


def _dates_in(phrase: Phrase, months: list[int]) -> list[int]:
    # Cron would pass over a month that lacks the day, where the calendar keys take its last day.
    dates = read_dates(phrase.dates)
    for day, month in product(dates, months):
        if day > SHORTEST_MONTHS[month - 1]:
            lacks = "does not always have a" if (day, month) == (29, 2) else "has no"
            raise DefinitionError(
                f"{MONTHS[month - 1]} {lacks} {ordinal(day)}",
                'Choose an earlier day, or write "the last day".',
            )
    return dates


def _forbid(phrase: Phrase, part: str, others: str, fix: str) -> None:
    """Refuse `part` beside any of the parts that `others` names."""
    if not (words := getattr(phrase, part)):
        return
    for name in others.split():
        if other := getattr(phrase, name):
            lead = "every " if part in ("step", "period") else ""
            raise DefinitionError(f"{shown(lead + words)} does not go with {shown(other)}", fix)


def _field(numbers: Iterable[int]) -> str:
    return ",".join(map(str, sorted(set(numbers))))


def _every(step: int) -> str:
    return "*" if step == 1 else f"*/{step}"
