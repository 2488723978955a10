"""From a schedule's cadence keys to a rule, finding every problem on the way."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from duetime.cadence import values as read
from duetime.cadence.calendar_rule import MONTHS_IN, CalendarRule, Period
from duetime.cadence.cron.rule import explained, is_dialect, parse_cron
from duetime.cadence.interval import IntervalRule, OnceRule
from duetime.cadence.rule import AtStart, Rule
from duetime.cadence.values import Count, Interval
from duetime.cadence.window import Moment, Window
from duetime.cadence.words import every_nth, shown
from duetime.cadence.zones import PRESENT, Zone
from duetime.errors import DefinitionError, Position, Problem
from duetime.times import EARLIEST, LATEST

_CALENDAR_KEYS = ("every", "calendar_unit", "at", "day_of_week", "day_of_month")
TEXT_KEYS = ("cron", "rrule", *_CALENDAR_KEYS, "starting", "until")
"""Those that a cadence's text may spell out."""
_BUSINESS_KEYS = ("business_day", "holidays", "on_holiday")
CADENCE_KEYS = (*TEXT_KEYS, *_BUSINESS_KEYS)


_T = TypeVar("_T")


def build_rule(values: Mapping[str, object], positions: Mapping[str, Position], zone: Zone) -> Rule:
    """The rule that `values` declare, or one `DefinitionError` that holds all their problems.

    Each problem is placed at its key in `positions`, or else at "", the schedule's own place.
    """
    builder = RuleBuilder(values, positions, zone)
    if not values.keys().isdisjoint(_BUSINESS_KEYS) or _speaks_of_business(values.get("every")):
        from duetime.cadence.business.builder import BusinessRuleBuilder

        builder = BusinessRuleBuilder(values, positions, zone)
    rule = builder.build()
    if rule is None or builder.problems:
        raise DefinitionError.of(builder.problems)
    return rule


class RuleBuilder:
    """Each step gives None only after it has recorded a problem."""

    def __init__(
        self, values: Mapping[str, object], positions: Mapping[str, Position], zone: Zone
    ) -> None:
        self._values = values
        self._positions = positions
        self._zone = zone
        self.problems: list[Problem] = []

    def build(self) -> Rule | None:
        window = self._window()
        if "rrule" in self._values:
            return self._rrule(window)
        if "cron" in self._values:
            self._forbid(
                _CALENDAR_KEYS, "cron", "Say it all in the cron expression, or remove cron."
            )
            text = self._read("cron", read.read_text)
            if text is not None and is_dialect(text):
                return self._dialect(text, window)
            rule = None if text is None else self._read("cron", lambda _: _cron(text, window))
        elif any(key in self._values for key in _CALENDAR_KEYS):
            rule = self._spelt_out(window)
        else:
            fix = 'Add one, such as every day at 03:20, every 15m or cron "0 9 * * 1-5".'
            self._refuse("", "the schedule has no cadence", fix)
            return None
        if rule is not None and not self.problems and not isinstance(rule, AtStart | OnceRule):
            self._require_an_instant(rule, window)
        return rule

    def _window(self) -> Window:
        starting = self._read("starting", read.read_moment)
        until = self._read("until", read.read_moment)
        window = Window(starting, until)
        if starting and until:
            by_instant = starting.kind == until.kind == "instant"
            first, last = window.instants(self._zone) if by_instant else window.walls(self._zone)
            if last < first:
                self._refuse("until", f"until {until} is before starting {starting}", "Swap them.")
        return window

    def _rrule(self, window: Window) -> Rule | None:
        from duetime.cadence.rrule import parse_rrule

        self._forbid(("cron", *_CALENDAR_KEYS), "rrule", "Say it all in the rule, or remove rrule.")
        rule = self._read("rrule", lambda value: parse_rrule(read.read_text(value), window))
        if rule and not self.problems and rule.after(EARLIEST - 1, self._zone) is None:
            cause, fix = rule.why_never()
            self._refuse("rrule", f"the cadence never fires: {cause}", fix)
        return rule

    def _dialect(self, text: str, window: Window) -> Rule | None:
        """Its years may be past, as an `until` may."""
        from duetime.cadence.dialects.reading import parse_dialect

        rule = self._read("cron", lambda _: parse_dialect(text, window))
        if rule and not self.problems and rule.after(EARLIEST - 1, self._zone) is None:
            fix = "Check its days against its months and years, and any starting and until."
            self._refuse("cron", f"the cadence {shown(text)} never fires", fix)
        return rule

    def _spelt_out(self, window: Window) -> Rule | None:
        at = self._read("at", read.read_at)
        weekdays = self._read("day_of_week", read.read_weekdays)
        month_days = self._read("day_of_month", read.read_month_days)
        if isinstance(at, Moment):
            others = tuple(key for key in CADENCE_KEYS if key != "at")
            fix = "For one firing, give only at. To repeat, give at a time and starting the date."
            self._forbid(others, "a date in at", fix)
            return OnceRule(at)
        every: Period | Interval | None
        if read.names_weekdays(self._values.get("every")):
            fix = "Name the days once, as in every week with day_of_week mon, thu."
            self._forbid(("calendar_unit", "day_of_week"), "days named in every", fix)
            every, weekdays = Period(1, "week"), self._read("every", read.read_weekdays)
        else:
            every = self._every()
        if every is None:
            return None
        if isinstance(every, Interval):
            fix = "Intervals ignore the calendar. Use a unit such as every day, or use cron."
            self._forbid(("at", "day_of_week", "day_of_month"), "an interval", fix)
            return IntervalRule(every.length, window)
        self._check_period(every)
        if every.unit in MONTHS_IN:
            days = month_days or (1,)
        else:
            days = weekdays or ((0,) if every.unit == "week" else tuple(range(7)))
        return CalendarRule(every, days, at or (0,), window)

    def _every(self) -> Period | Interval | None:
        unit = self._read("calendar_unit", read.read_unit)
        if "every" not in self._values:
            if "calendar_unit" in self._values:
                return Period(1, unit) if unit else None
            if "day_of_month" in self._values:
                return Period(1, "month")
            return Period(1, "week" if "day_of_week" in self._values else "day")
        if "calendar_unit" not in self._values:
            return self._read("every", _read_every_alone)
        if unit is None:
            self._read("every", read.read_every)
            return None
        return self._read("every", lambda value: _read_every_with_unit(value, unit))

    def _check_period(self, period: Period) -> None:
        every = f"every {every_nth(*period)}"
        if period.number > 1 and "starting" not in self._values:
            fix = 'Add starting with the date to count from, as in starting "2026-01-05".'
            self._refuse("every", f"{every} needs a date to count from", fix)
        if period.unit in MONTHS_IN:
            other = every if self._values.keys() & {"every", "calendar_unit"} else "day_of_month"
            fix = 'Use every week, or cron: "0 9 * * mon#1" is the first Monday of the month.'
            self._forbid(("day_of_week",), other, fix)
        else:
            self._forbid(("day_of_month",), every, "Use every month, quarter or year.")

    def _ever_fires(self, rule: Rule, window: Window) -> bool:
        if window.until:
            return rule.before(LATEST + 1, self._zone) is not None
        # With no window, it is not enough that it fired under a zone's rules of long ago.
        since = EARLIEST - 1 if window.starting else PRESENT
        return rule.after(since, self._zone) is not None

    def _require_an_instant(self, rule: Rule, window: Window) -> None:
        if self._ever_fires(rule, window):
            return
        if window.until:
            key, cause = "until", "it has no instant from starting to until"
            fix = "Move until later."
        elif "cron" in self._values and not rule.fixed_time:
            key, cause = "cron", f"clocks in {self._zone.name} skip every time that it matches"
            fix = "Choose another hour, or list the minutes and hours without a *."
        else:
            key, cause = "every", "counting from starting never lands on a day that it names"
            fix = "Change the days, the count or starting."
        self._refuse(key, f"the cadence never fires: {cause}", fix)

    def _read(self, key: str, reader: Callable[[object], _T]) -> _T | None:
        if key not in self._values:
            return None
        try:
            return reader(self._values[key])
        except DefinitionError as error:
            for problem in error.problems:
                label = "" if key in problem.message.split() else f"{key}: "
                self._refuse(key, label + problem.message, problem.fix)
            return None

    def _forbid(self, keys: tuple[str, ...], other: str, fix: str) -> None:
        for key in keys:
            if key in self._values:
                self._refuse(key, f"{key} cannot be combined with {other}", fix)

    def _refuse(self, key: str, message: str, fix: str) -> None:
        position = self._positions.get(key) or self._positions.get("")
        self.problems.append(Problem(message, fix, position))


def _speaks_of_business(every: object) -> bool:
    return isinstance(every, str) and "business" in every.lower()


def _cron(text: str, window: Window) -> Rule:
    try:
        return parse_cron(text, window=window)
    except DefinitionError as error:
        raise explained(error, text) from None


def _read_every_alone(value: object) -> Period | Interval:
    every = read.read_every(value)
    if isinstance(every, Count):
        raise DefinitionError(
            f"every {every.number} has no unit",
            f"Add one, as in every {every.number}m or every {every.number} weeks.",
        )
    return every


def _read_every_with_unit(value: object, unit: str) -> Period:
    # Alone, a Python number is seconds. Beside calendar_unit it is a count.
    every = read.read_every(shown(value) if isinstance(value, int) else value)
    if isinstance(every, Count):
        return read.checked_period(every.number, unit)
    if isinstance(every, Period) and every.unit == unit:
        return every
    raise DefinitionError(
        f"every has a unit of its own, which is not calendar_unit {unit}",
        "Give every a whole number, or remove calendar_unit.",
    )
