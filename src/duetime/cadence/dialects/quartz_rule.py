"""Rules for Quartz's fields: plain cron wherever that can say it, since every release reads it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import date
from typing import Any

from duetime.cadence.cron.description import describe_cron
from duetime.cadence.cron.fields import DAY, DayField, read_days
from duetime.cadence.cron.rule import matching_days, parse_cron, pattern_of, read_fields
from duetime.cadence.days import LAST, Days, NoDays, month_of, new_year
from duetime.cadence.dialects.quartz import Quartz, read_quartz
from duetime.cadence.pattern_rule import PatternRule
from duetime.cadence.rule import CadenceWarning, Rule
from duetime.cadence.window import ALWAYS, Moment, Window
from duetime.cadence.words import listed, ordinal, runs
from duetime.times import EARLIEST, LATEST

_MOST_YEARS_LISTED = 6


def rule_of(quartz: Quartz, window: Window) -> Rule:
    years = quartz.years
    is_a_window = window == ALWAYS and _step_of(years) == 1
    if quartz.counts_back or (years and not is_a_window):
        return QuartzRule(quartz.text, window)
    if years:
        window = Window(Moment.read(date(years[0], 1, 1)), Moment.read(date(years[-1], 12, 31)))
    return parse_cron(quartz.cron, window=window)


class QuartzRule(PatternRule):
    """Cron in some years only, or on a day that is counted back from the month's last."""

    _horizon = LATEST - EARLIEST  # Its years may be centuries apart.

    def __init__(self, expression: str, window: Window) -> None:
        self._quartz = quartz = read_quartz(expression.split())
        self._plain = quartz._replace(day="*").cron if quartz.counts_back else quartz.cron
        fields = read_fields(self._plain)._replace(days=_read_days(quartz.day))
        days = matching_days(fields.days, fields.months, fields.weekdays, True) or NoDays()
        pattern = pattern_of(fields, _InYears(days, quartz.years) if quartz.years else days)
        super().__init__(
            expression, window, pattern=pattern, window=window, fixed_time=fields.fixed_time
        )
        self._fields = fields

    @property
    def text(self) -> str:
        return self._quartz.text + self.window.suffix()

    @property
    def warnings(self) -> tuple[CadenceWarning, ...]:
        from duetime.cadence.dialects.misreadings import long_steps

        return tuple(long_steps(self._quartz.text, self._fields))

    def describe(self) -> str:
        years = f", in {_in_words(self._quartz.years)}" if self._quartz.years else ""
        return describe_cron(self._fields) + years + self.window.suffix(", ")

    def to_data(self) -> dict[str, Any]:
        return {"kind": "quartz", "cron": self._quartz.text, **self.window.to_data()}


class _InYears:
    """Those of some days that fall in some years, which are in order."""

    def __init__(self, days: Days, years: tuple[int, ...]) -> None:
        self._days, self._years = days, years

    def ceil(self, day: int) -> int | None:
        for year in self._years[bisect_left(self._years, month_of(day) // 12) :]:
            found = self._days.ceil(max(day, new_year(year)))
            if found is None or found < new_year(year + 1):
                return found
        return None

    def floor(self, day: int) -> int | None:
        for year in reversed(self._years[: bisect_right(self._years, month_of(day) // 12)]):
            found = self._days.floor(min(day, new_year(year + 1) - 1))
            if found is None or found >= new_year(year):
                return found
        return None

    def since(self, day: int) -> Iterator[int]:
        while (found := self.ceil(day)) is not None:
            yield found
            day = found + 1


def _read_days(text: str) -> DayField:
    if "l-" not in text.lower():
        return read_days(text.lower())
    back = re.fullmatch(r"(?i)l-([0-9]{1,2})(w?)", text)
    if not back or int(back[1]) > 30:
        fix = "L-3 is three days before the last. It stands alone, and goes up to L-30."
        raise DAY.error(text, "is not understood", fix)
    day = frozenset({LAST - int(back[1])})
    return DayField(frozenset(), day) if back[2] else DayField(day, frozenset())


def _step_of(years: tuple[int, ...]) -> int | None:
    """None if they are unevenly spaced."""
    step = years[1] - years[0] if len(years) > 1 else 1
    return step if years and years == tuple(range(years[0], years[-1] + 1, step)) else None


def _in_words(years: tuple[int, ...]) -> str:
    if len(runs(years)) > _MOST_YEARS_LISTED and (step := _step_of(years)):
        return f"every {ordinal(step)} year from {years[0]} to {years[-1]}"
    return listed(runs(years))
