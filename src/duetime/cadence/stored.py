"""Rules read back from the form that databases hold."""

from collections.abc import Mapping
from typing import Any

from duetime.cadence import values as read
from duetime.cadence.calendar_rule import MONTHS_IN, CalendarRule
from duetime.cadence.cron.rule import parse_cron
from duetime.cadence.interval import IntervalRule, OnceRule
from duetime.cadence.rule import AtStart, PerRecurrence, Rule
from duetime.cadence.window import Moment, Window
from duetime.errors import DefinitionError


def rule_from_data(data: Mapping[str, Any]) -> Rule:
    """The inverse of `Rule.to_data`."""
    window = Window(*(Moment.read(data[key]) if key in data else None for key in Window._fields))
    match data:
        case {"kind": "cron", "cron": str(expression), "days": days}:
            return parse_cron(expression, days=days, window=window)
        case {"kind": "quartz", "cron": str(expression)} if len(expression.split()) == 7:
            from duetime.cadence.dialects.quartz_rule import QuartzRule

            return QuartzRule(expression, window)
        case {"kind": "interval", "microseconds": int(length)} if length > 0:
            return IntervalRule(length, window)
        case {"kind": "calendar", "unit": str(unit), "count": int(count), "days": days, "at": at}:
            period = read.checked_period(count, read.read_unit(unit))
            read_days = read.read_month_days if unit in MONTHS_IN else read.read_weekdays
            if not isinstance(times := read.read_at(at), Moment):
                return CalendarRule(period, read_days(days), times, window)
        case {"kind": "rrule", "rrule": str(text)}:
            from duetime.cadence.rrule import parse_rrule

            return parse_rrule(text, window)
        case {"kind": "business", "plain": plain, "holidays": holidays}:
            from duetime.cadence.business import calendar, moves, rule

            move: moves.Move = moves.Shift(data.get("policy", "skip"))
            if "numbers" in data:
                move = moves.Count(data["unit"], tuple(data["numbers"]))
            days = calendar.Calendar.from_data(holidays)
            return rule.BusinessRule(rule_from_data(plain), move, days, window)
        case {"kind": "once", "at": at}:
            return OnceRule(Moment.read(at))
        case {"kind": "at_start"}:
            return AtStart()
        case {"kind": "per_recurrence"}:
            return PerRecurrence()
    raise DefinitionError(
        f"cannot read the stored cadence {str(data)[:200]}",
        "A newer duetime may have written it: upgrade this one.",
    )
