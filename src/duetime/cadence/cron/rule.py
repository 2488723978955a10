"""Cron expressions as rules."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Any, Literal, get_args

from duetime.cadence.cron import fields as columns
from duetime.cadence.cron.description import describe_cron
from duetime.cadence.cron.fields import FIELDS, CronFields, DayField, WeekdayField, read_numbers
from duetime.cadence.days import Cycle, Days, MonthDays, every_nth_day
from duetime.cadence.pattern import Pattern
from duetime.cadence.pattern_rule import PatternRule
from duetime.cadence.rule import AtStart, CadenceWarning, Rule
from duetime.cadence.window import ALWAYS, Window
from duetime.cadence.words import shown
from duetime.errors import DefinitionError, Problem, did_you_mean
from duetime.plurals import counted

DayLogic = Literal["cron", "both", "either"]

LONGEST_CRON = 1000
DIALECT_OPENING = r"(?i)\s*(?:(?:cron|rate)\s*\(|at\([0-9]{4}-|@every\b)"
"""AWS's three forms, and Go's."""

_STARS = ("*", "?")
_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_READERS: tuple[Callable[[str], object], ...] = (
    partial(read_numbers, columns.SECOND),
    partial(read_numbers, columns.MINUTE),
    partial(read_numbers, columns.HOUR),
    columns.read_days,
    partial(read_numbers, columns.MONTH),
    columns.read_weekdays,
)
_MONTH_LENGTHS = {2: (28, 29), 4: (30,), 6: (30,), 9: (30,), 11: (30,)}
_HOW = (
    'Give minute, hour, day of month, month and weekday, as in "30 2 * * 1-5" (seconds may come '
    'first), or write it out, as in "every day at 02:30".'
)


class CronRule(PatternRule):
    def __init__(self, expression: str, days: DayLogic, window: Window) -> None:
        fields = read_fields(expression, days)
        matching = matching_days(fields.days, fields.months, fields.weekdays, fields.both_days)
        if matching is None:
            raise _never_fires(expression, fields)
        pattern = pattern_of(fields, matching)
        super().__init__(
            expression, days, window, pattern=pattern, window=window, fixed_time=fields.fixed_time
        )
        self._expression = expression
        self._days = days
        self._fields = fields

    @property
    def text(self) -> str:
        return self._expression + self.window.suffix()

    @cached_property
    def warnings(self) -> tuple[CadenceWarning, ...]:
        # The other ways to combine days are for text that we made from Lua's or Celery's.
        if self._days != "cron" or not _may_mislead(self._expression.lower()):
            return ()
        from duetime.cadence.dialects.misreadings import misreadings

        return tuple(misreadings(self._expression, self._fields))

    def describe(self) -> str:
        return describe_cron(self._fields) + self.window.suffix(", ")

    def to_data(self) -> dict[str, Any]:
        data = {"kind": "cron", "cron": self._expression, "days": self._days}
        return data | self.window.to_data()


def parse_cron(text: str, *, days: DayLogic = "cron", window: Window = ALWAYS) -> Rule:
    """Five fields, six with seconds first, or a macro.

    `days` says how the two day fields combine. Under "cron", both must match if either starts
    with a star, and otherwise one is enough.
    """
    if days not in get_args(DayLogic):
        raise DefinitionError(
            f"{shown(days)} is not a way to combine days", "Use cron, both or either."
        )
    require_short(text)
    return _parse(" ".join(text.split()), days, window)


def require_short(text: str) -> None:
    if len(text) > LONGEST_CRON:
        raise DefinitionError(f"a cron expression has at most {LONGEST_CRON} characters", _HOW)


def is_dialect(text: str) -> bool:
    """Whether it is another scheduler's text, of a kind that we read."""
    texts = text.split(maxsplit=7)
    if len(texts) == 7 and "?" in (texts[3], texts[5]):
        return True
    return ("(" in text or "@" in text) and bool(re.match(DIALECT_OPENING, text))


def explained(error: DefinitionError, text: str) -> DefinitionError:
    """The error or, if the text is another scheduler's, one that says so."""
    from duetime.cadence.dialects.refusals import foreign_refusal

    return foreign_refusal(text) or error


def pattern_of(fields: CronFields, days: Days) -> Pattern:
    steps = [minute * 60 + second for minute in fields.minutes for second in fields.seconds]
    return Pattern(days, [hour * 3600 for hour in fields.hours], steps)


def _may_mislead(expression: str) -> bool:
    pairs = zip(reversed(FIELDS), reversed(expression.split()), strict=False)
    return "?" in expression or any("/" in text and field.long_steps(text) for field, text in pairs)


@lru_cache(maxsize=4096)
def _parse(expression: str, days: DayLogic, window: Window) -> Rule:
    if expression.lower() != "@reboot":
        return CronRule(expression, days, window)
    if window != ALWAYS:
        raise DefinitionError("@reboot cannot have starting or until", "Remove them.")
    return AtStart()


def read_fields(expression: str, days: DayLogic = "cron") -> CronFields:
    texts = _expand_macro(expression.lower()).split()
    if len(texts) not in (5, 6):
        found = counted(len(texts), "field")
        raise DefinitionError(
            f"the cron expression {shown(expression)} has {found}, not 5 or 6", _HOW
        )
    second, minute, hour, day, month, weekday = texts if len(texts) == 6 else ("0", *texts)
    # As in Debian's cron, only a field's first character is looked at: */2 counts as a star.
    starred_day = day.startswith(_STARS) or weekday.startswith(_STARS)
    parsed: list[Any] = []
    problems: list[Problem] = []
    for reader, text in zip(_READERS, (second, minute, hour, day, month, weekday), strict=True):
        try:
            parsed.append(reader(text))
        except DefinitionError as error:
            problems += error.problems
    if problems:
        raise DefinitionError.of(problems)
    both_days = starred_day if days == "cron" else days == "both"
    fixed_time = not (minute.startswith(_STARS) or hour.startswith(_STARS))
    return CronFields._make((*parsed, both_days, fixed_time))


def _expand_macro(expression: str) -> str:
    if not expression.startswith("@"):
        return expression
    if expression not in _MACROS:
        raise DefinitionError(
            f"{shown(expression)} is not a cron macro",
            did_you_mean(expression, _MACROS) or f"Use one of {', '.join(_MACROS)}.",
        )
    return _MACROS[expression]


@lru_cache(maxsize=1024)
def matching_days(
    days: DayField, months: tuple[int, ...], weekdays: WeekdayField, both: bool
) -> Days | None:
    if both and len(months) == 12 and days.days.issuperset(range(1, 32)) and not weekdays.nth:
        return every_nth_day(1, 0, weekdays.weekdays)

    def choose(first_weekday: int, length: int) -> set[int]:
        by_date = days.choose(first_weekday, length)
        by_weekday = weekdays.choose(first_weekday, length)
        return by_date & by_weekday if both else by_date | by_weekday

    # Sooner or later each month starts on each weekday, so this settles "never" for all time.
    lengths = {length for month in months for length in _MONTH_LENGTHS.get(month, (31,))}
    if not any(choose(weekday, length) for length in lengths for weekday in range(7)):
        return None
    return MonthDays(Cycle(12, (month - 1 for month in months)), choose)


def _never_fires(expression: str, fields: CronFields) -> DefinitionError:
    any_weekday = columns.read_weekdays("*")
    if matching_days(fields.days, fields.months, any_weekday, True) is None:
        cause, fix = "none of its months has that day", "For a month's last day, write L."
    else:
        cause = "both of its day fields must match, and no date matches both"
        fix = "Change the day of the month or the weekday."
    return DefinitionError(f"the cron expression {shown(expression)} never fires: {cause}", fix)
