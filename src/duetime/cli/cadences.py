"""Cadences and their coming instants, as `schedules` and `recurrences` both show them."""

from datetime import datetime, tzinfo
from textwrap import fill
from typing import TYPE_CHECKING

from duetime.cadence.full_text import with_holidays
from duetime.times import format_time

if TYPE_CHECKING:
    from duetime.cadence.business.holidays import Holidays
    from duetime.operations.queries.coming import Coming
    from duetime.operations.recurrence import Recurrence


def coming_lines(coming: "Coming", zone: tzinfo) -> list[str]:
    """One for each instant, in order."""
    pairs = zip(coming.instants, coming.remarks, strict=True)
    return [f"{_with_wall_time(instant, zone)}  {remark}".rstrip() for instant, remark in pairs]


def own_days(holidays: "str | Holidays | None") -> list[tuple[str, str]]:
    """As fields. A cadence's description only counts them."""
    if holidays is None or isinstance(holidays, str):
        return []
    days = {"closed": holidays.closed, "open": holidays.open}
    return [(kind, fill(", ".join(map(str, dates)))) for kind, dates in days.items()]


def cadence_of(recurrence: "Recurrence") -> str:
    return with_holidays(recurrence.cadence.strip(), recurrence.holidays, recurrence.on_holiday)


def _with_wall_time(instant: datetime, zone: tzinfo) -> str:
    """In UTC, and then as clocks in that zone show it."""
    local = f"  {instant.astimezone(zone):%a %Y-%m-%d %H:%M:%S %Z}"
    return format_time(instant) + ("" if str(zone) == "UTC" else local)
