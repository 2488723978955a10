"""The keys for business days, on top of a plain cadence."""

import re
from typing import cast, get_args

from duetime.cadence.builder import RuleBuilder
from duetime.cadence.business.calendar import Calendar
from duetime.cadence.business.holidays import Holidays, read_holidays
from duetime.cadence.business.moves import Count, OnHoliday, Shift, period_of
from duetime.cadence.business.rule import BusinessRule
from duetime.cadence.business.wording import known_years
from duetime.cadence.calendar_rule import CalendarRule
from duetime.cadence.rule import Rule
from duetime.cadence.values import items_of
from duetime.cadence.window import Moment, Window
from duetime.cadence.words import listed, shown
from duetime.cadence.zones import UTC_ZONE, Zone
from duetime.durations import DAY
from duetime.errors import DefinitionError, did_you_mean
from duetime.times import LATEST

_MONDAY_TO_FRIDAY = Calendar(Holidays(), None)
_DAILY = r"business[ _]+days?"
_MOST_DAYS = {"week": 7, "month": 31, "quarter": 92, "year": 366}


class BusinessRuleBuilder(RuleBuilder):
    """It builds the plain cadence from the other keys, and then has that land on business days."""

    def build(self) -> Rule | None:
        given = self._values
        every = given.get("every")
        is_daily = isinstance(every, str) and bool(re.fullmatch(_DAILY, every.strip().lower()))
        calendar = self._read("holidays", _read_calendar) or _MONDAY_TO_FRIDAY
        policy = self._read("on_holiday", _read_policy) or "skip"
        numbers = self._read("business_day", _read_numbers)
        self._check_keys(is_daily)
        if self.problems:
            return None
        if is_daily:
            self._values = {**given, "every": "day"}
        elif numbers and given.keys().isdisjoint(("every", "calendar_unit")):
            self._values = {**given, "every": "month"}
        if not (plain := super().build()) or self.problems:
            return None
        key = "business_day" if numbers else "holidays" if "holidays" in given else "every"
        try:
            rule = (
                _counting(plain, numbers, calendar, self._zone)
                if numbers
                else _shifting(plain, policy, calendar)
            )
        except DefinitionError as error:
            self._refuse(key, *error.problems[0][:2])
            return None
        if rule.before(LATEST + 1, self._zone) is None:
            self._refuse(key, *_why_never(rule))
        return rule

    def _check_keys(self, is_daily: bool) -> None:
        if is_daily or "business_day" in self._values:
            others = ["cron", "rrule", "day_of_week", "day_of_month", "on_holiday"]
            others += ["business_day", "calendar_unit"] * is_daily
            fix = "Business days already pass over weekends and holidays. Keep one of the two."
            self._forbid(tuple(others), "business days", fix)
        elif "holidays" not in self._values and "on_holiday" in self._values:
            fix = (
                'Add holidays, such as "US". For weekends alone, give Holidays() or an empty block.'
            )
            self._refuse("on_holiday", "on_holiday has no holidays to go by", fix)


def _read_calendar(value: object) -> Calendar:
    """A recurrence brings its own, with the dates that are stored."""
    return value if isinstance(value, Calendar) else Calendar.of(read_holidays(value))


def _why_never(rule: BusinessRule) -> tuple[str, str]:
    cause, fix = "none of its days is a business day", "Set on_holiday to next or previous."
    if (dates := rule.calendar.dates) and not _has_days_among(rule, dates.days):
        cause, fix = known_years(dates), "Choose dates within those years."
    return f"{rule.text} never fires: {cause}", fix


def _has_days_among(rule: BusinessRule, days: range) -> bool:
    return next(rule.days(days.start, 1, UTC_ZONE), days.stop) in days


def _read_numbers(value: object) -> tuple[int, ...]:
    """From the start first, and then from the end."""
    numbers = set()
    for item in items_of(value):
        text = "-1" if item == "last" else item if isinstance(item, str) else shown(item)
        if not re.fullmatch(r"-?[1-9][0-9]{0,2}", text):
            raise DefinitionError(
                f"{shown(item)} is not the number of a business day",
                "Count from 1, or write last, or -2 for the one before the last.",
            )
        numbers.add(int(text))
    return tuple(sorted(numbers, key=lambda number: (number < 0, number)))


def _read_policy(value: object) -> OnHoliday:
    choices = get_args(OnHoliday)
    if (word := value.lower() if isinstance(value, str) else value) not in choices:
        fix = f"{did_you_mean(shown(word), choices)} Use {listed(choices, 'or')}."
        raise DefinitionError(f"on_holiday cannot be {shown(value)}", fix.lstrip())
    return cast(OnHoliday, word)


def _counting(
    plain: Rule, numbers: tuple[int, ...], calendar: Calendar, zone: Zone
) -> BusinessRule:
    """`plain` names the first day of each period."""
    if not isinstance(plain, CalendarRule) or (unit := plain.period.unit) not in _MOST_DAYS:
        raise DefinitionError(
            "business days are counted within a week, a month, a quarter or a year",
            'Write it as in "every month on business day 3 at 09:00".',
        )
    if (furthest := max(map(abs, numbers))) > _MOST_DAYS[unit]:
        raise DefinitionError(f"no {unit} has {furthest} business days", "Choose a lower number.")
    # The period that holds `starting` counts, though it began before.
    first = plain.window.starting and period_of(plain.window.walls(zone)[0] // DAY, unit).start
    whole = Window(None if first is None else Moment("day", first * DAY))
    periods = CalendarRule(plain.period, (0 if unit == "week" else 1,), plain.times, whole)
    return BusinessRule(periods, Count(unit, numbers), calendar, plain.window)


def _shifting(plain: Rule, policy: OnHoliday, calendar: Calendar) -> BusinessRule:
    if not (plain.fixed_time or plain.own_zone):
        raise DefinitionError(
            "holidays need a cadence with times of day, and this one follows real time",
            'Name the times, as in "every day at 09:00" or the cron "0 0-23 * * *".',
        )
    return BusinessRule(plain, Shift(policy), calendar)
