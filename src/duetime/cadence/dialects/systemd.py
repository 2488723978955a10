"""systemd's calendar events, such as "Mon..Fri *-*-* 09:00", and the text that equals each."""

import re
from typing import NamedTuple

from duetime.cadence.cron import fields as columns
from duetime.cadence.cron.fields import FIELDS, Field, read_numbers, read_weekdays
from duetime.cadence.dialects.quartz import YEAR, Quartz, weekday_names
from duetime.cadence.dialects.quartz_rule import rule_of
from duetime.cadence.window import ALWAYS
from duetime.cadence.words import HOW_TO_WRITE, WEEKDAYS, shown
from duetime.cadence.zones import load_zone
from duetime.durations import format_duration, parse_duration
from duetime.errors import DefinitionError

_LONGEST_OFFER = 180
"""A longer one would be cut short in a refusal."""
_ONCE = 'To fire when a runner starts, write "@reboot". To repeat, write "every 15m".'
_SHORTHANDS = {
    "minutely": "*:*",
    "hourly": "*:00",
    "daily": "00:00",
    "weekly": "Mon",
    "monthly": "*-01",
    "quarterly": "1,4,7,10-01",
    "semiannually": "1,7-01",
    "yearly": "01-01",
    "annually": "01-01",
}
_VALUES = r"[*0-9][0-9.,/]*"
_DAY_NAME = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_EVENT = re.compile(
    rf"(?i)(?:(?P<weekday>{_DAY_NAME}(?:(?:,|-|\.\.){_DAY_NAME})*),? )?"
    rf"(?:(?:(?P<year>{_VALUES})-)?(?P<month>{_VALUES})(?P<mark>[-~])(?P<day>{_VALUES}) )?"
    rf"(?:(?P<hour>{_VALUES}):(?P<minute>{_VALUES})(?::(?P<second>{_VALUES}))? )?"
    r"(?:(?P<zone>[a-z][\w/+-]*) )?"
)
# Without one of these, it is as likely a person's slip, for which the phrases have better words.
_SIGNS = re.compile(
    r"(?i)[*~]|\.\.|^minutely|[0-9][/,][0-9]+[-:]|:[0-9]+[/,][0-9]|(?:^| )[0-9]{1,2}-[0-9,/]+ .*:"
)
_TIMER = re.compile(r"(?i)(On(?:Unit)?(?:Active|Inactive|Boot|Startup)Sec) ?= ?(.*)")


class _Event(NamedTuple):
    fields: Quartz
    counts_back: bool
    """Whether its days are counted from the end of the month."""
    zone: str | None


def refuse_systemd(text: str) -> DefinitionError | None:
    if timer := _TIMER.fullmatch(text):
        message = f"{timer[1]} is a setting of systemd's timers, which is not read here"
        return DefinitionError(message, _steady(timer[2]) if "unit" in timer[1].lower() else _ONCE)
    bare, has_key = re.subn(r"(?i)^OnCalendar ?= ?", "", text)
    first, space, rest = bare.partition(" ")
    parts = _EVENT.fullmatch(f"{_SHORTHANDS.get(first.lower(), first)}{space}{rest} ")
    if not (has_key or (parts and _SIGNS.search(bare))):
        return None
    try:
        equal = parts and _equal(_event(parts))
    except DefinitionError:
        equal = None
    return DefinitionError(
        f"{shown(text)} is a calendar event of systemd's OnCalendar, which is not read here",
        f'Write "{equal}".' if equal and len(equal) <= _LONGEST_OFFER else HOW_TO_WRITE,
    )


def _steady(span: str) -> str:
    try:
        # To systemd, M is a month.
        length = format_duration(parse_duration(span.replace("M", "month")))
    except DefinitionError:
        return HOW_TO_WRITE
    return f'Write "every {length}", which keeps a steady pace however long a run takes.'


def _event(parts: re.Match[str]) -> _Event:
    def field(name: str, default: str) -> str:
        text = (parts[name] or default).replace("..", "-")
        return re.sub(r"\b0+(?=[0-9])", "", text)

    def in_full(year: re.Match[str]) -> str:
        return str(int(year[0]) + (2000 if int(year[0]) < 70 else 1900))

    times = (field(name, "0") for name in ("second", "minute", "hour"))
    weekday = weekday_names(read_weekdays(field("weekday", "*").lower()))
    year = re.sub(r"(?<![/0-9])[0-9]{1,2}\b", in_full, field("year", "*"))
    read_numbers(YEAR, year)
    fields = Quartz._make([*times, field("day", "*"), field("month", "*"), weekday, year])
    zone = parts["zone"] and load_zone(parts["zone"]).name
    return _Event(fields, parts["mark"] == "~" and fields.day != "*", zone)


def _equal(event: _Event) -> str | None:
    fields, suffix = event.fields, f" tz {event.zone}" if event.zone else ""
    days = _days_back(fields.day) if event.counts_back else read_numbers(columns.DAY, fields.day)
    if len(days) == 1 and days[0] < 0:
        fields = fields._replace(day="L" if days == (-1,) else f"L{days[0] + 1}")
    # systemd needs both the date and the weekday to match, which cron cannot say.
    if "*" in (fields.day, fields.weekday) and (len(days) == 1 or not event.counts_back):
        return rule_of(fields, ALWAYS).text + suffix
    return _as_rrule(event.fields, days) + suffix if fields.year == "*" else None


def _days_back(text: str) -> tuple[int, ...]:
    """-1 is the last day. A step with no range runs towards the end of the month."""
    days: set[int] = set()
    for item in text.split(","):
        start, slash, step = item.partition("/")
        if slash and "-" not in start:
            counts = columns.DAY.expand(f"1-{start}/{step}")
            days.update(int(start) + 1 - count for count in counts)
        else:
            days.update(columns.DAY.expand(item))
    return tuple(sorted(-day for day in days))


def _as_rrule(fields: Quartz, days: tuple[int, ...]) -> str:
    def numbers(field: Field) -> str:
        return ",".join(map(str, read_numbers(field, fields[FIELDS.index(field)])))

    weekdays = sorted(read_weekdays(fields.weekday.lower()).weekdays)
    parts = {
        "FREQ": "MONTHLY",
        "BYMONTH": fields.month != "*" and numbers(columns.MONTH),
        "BYMONTHDAY": ",".join(map(str, days)),
        "BYDAY": fields.weekday != "*" and ",".join(WEEKDAYS[day][:2].upper() for day in weekdays),
        "BYHOUR": numbers(columns.HOUR),
        "BYMINUTE": numbers(columns.MINUTE),
        "BYSECOND": fields.second != "0" and numbers(columns.SECOND),
    }
    return ";".join(f"{name}={value}" for name, value in parts.items() if value)
