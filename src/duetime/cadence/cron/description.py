"""A cron expression in plain English, made from what it matches rather than how it is spelt."""

from duetime.cadence.cron.fields import CronFields, DayField, WeekdayField
from duetime.cadence.days import LAST
from duetime.cadence.words import (
    MONTHS,
    MOST_TIMES_LISTED,
    PLACES,
    WEEKDAYS,
    clock_face,
    every_nth,
    listed,
    ordinal,
    runs,
)

_WHICH = dict(enumerate(PLACES, 1)) | {LAST: "last"}


def describe_cron(fields: CronFields) -> str:
    seconds, minutes, hours, days = fields.seconds, fields.minutes, fields.hours, _days(fields)
    if len(seconds) * len(minutes) * len(hours) <= MOST_TIMES_LISTED:
        moments = (h * 3600 + m * 60 + s for h in hours for m in minutes for s in seconds)
        times = listed(map(clock_face, moments))
        opening = "At" if days.startswith("on ") else "Every day at"
        return f"{opening} {times} {days}".strip()
    times = _many_times(seconds, minutes, hours)
    return f"{times[0].upper()}{times[1:]} {days}".strip()


def _many_times(seconds: tuple[int, ...], minutes: tuple[int, ...], hours: tuple[int, ...]) -> str:
    hour_step = _even_step(hours, 24)
    if seconds == minutes == (0,) and hour_step:
        return f"every {every_nth(hour_step, 'hour')}"
    if len(seconds) == len(minutes) == 1 and not hour_step:
        past = minutes[0] * 60 + seconds[0]
        spans = runs(hours, lambda hour: clock_face(hour * 3600 + past))
        if len(spans) == 1:
            return f"every hour from {spans[0]}"
        return f"at {listed(f'{span} hourly' if ' ' in span else span for span in spans)}"
    phrase = _within_an_hour(seconds, minutes)
    steady = _even_step(minutes, 60)
    if hour_step == 1:
        return phrase if steady else f"{phrase} of every hour"
    if hour_step and len(hours) > 3:
        return f"{phrase} {'during' if steady else 'of'} every {ordinal(hour_step)} hour"
    return f"{phrase} {listed(_hour_spans(hours))}"


def _within_an_hour(seconds: tuple[int, ...], minutes: tuple[int, ...]) -> str:
    by_minute = _within(minutes, "minute")
    if seconds == (0,):
        return by_minute
    by_second = _within(seconds, "second")
    if len(minutes) == 60 and _even_step(seconds, 60):
        return by_second
    step = _even_step(minutes, 60)
    which = f"every {ordinal(step)} minute" if step and step > 1 else by_minute.removeprefix("at ")
    return f"{by_second} {'during' if _even_step(seconds, 60) else 'of'} {which}"


def _within(values: tuple[int, ...], unit: str) -> str:
    if step := _even_step(values, 60):
        return f"every {every_nth(step, unit)}"
    return f"at {unit}{'s' if len(values) > 1 else ''} {listed(runs(values))}"


def _even_step(values: tuple[int, ...], size: int) -> int | None:
    """The step, if it also holds across the wrap: */7 is not "every 7 minutes"."""
    if len(values) > 1 and size % values[1] == 0 and values == tuple(range(0, size, values[1])):
        return values[1]
    return None


def _hour_spans(hours: tuple[int, ...]) -> list[str]:
    starts = [hour for hour in hours if hour - 1 not in hours]
    ends = [hour for hour in hours if hour + 1 not in hours]
    return [f"from {start:02}:00 to {end:02}:59" for start, end in zip(starts, ends, strict=True)]


def _days(fields: CronFields) -> str:
    months = listed(runs(fields.months, lambda month: MONTHS[month - 1]))
    all_year = len(fields.months) == 12
    dates, weekdays = _dates(fields.days), _weekdays(fields.weekdays)
    in_months = "" if all_year else f" in {months}"
    if not (dates or weekdays) or not (fields.both_days or (dates and weekdays)):
        return in_months.lstrip()
    if not dates and not all_year and not fields.weekdays.weekdays:
        return f"on {weekdays.removesuffix('the month')}{months}"
    if not dates:
        return f"on {weekdays}{in_months}"
    dated = f"on {dates} of {'the month' if all_year else months}"
    if not weekdays:
        return dated
    if fields.both_days:
        return f"{dated}, but only on {weekdays}"
    return f"{dated}, and also on {weekdays}{in_months}"


def _dates(field: DayField) -> str:
    if field.days.issuperset(range(1, 32)):
        return ""
    numbers = runs((day for day in field.days if day > 0), ordinal)
    parts = [f"the {numbers[0]}", *numbers[1:]] if numbers else []
    if 1 in field.near:
        parts.append("the first weekday")
    parts += [f"the weekday nearest the {_date(day)}" for day in sorted(field.near - {1, LAST})]
    if LAST in field.near:
        parts.append("the last weekday")
    parts += [f"the {_date(day)}" for day in sorted(field.days) if day < 0]
    return listed(parts)


def _date(day: int) -> str:
    if day > 0:
        return ordinal(day)
    return "last day" if day == LAST else f"{ordinal(-day)}-to-last day"


def _weekdays(field: WeekdayField) -> str:
    if len(field.weekdays) == 7:
        return ""
    parts = runs(field.weekdays, WEEKDAYS.__getitem__)
    parts += [f"the {_WHICH[which]} {WEEKDAYS[day]}" for day, which in sorted(field.nth)]
    return listed(parts) + (" of the month" if field.nth else "")
