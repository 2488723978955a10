"""What a rule leaves out, it takes from DTSTART."""

from duetime.cadence.rrule.dates import face
from duetime.cadence.rrule.parts import Frequency, Parts, Weekday
from duetime.errors import DefinitionError

_SLOTS_A_DAY = {Frequency.SECONDLY: 86_400, Frequency.MINUTELY: 1440, Frequency.HOURLY: 24}
_ADD_START = "a start before it, as in DTSTART:20260105T090000"


def completed(parts: Parts, start: int | None) -> Parts:
    """With no start, times count from midnight, and nothing else may depend on one."""
    if start is None:
        _require_no_need_of_start(parts)
    first, frequency = face(start or 0), parts.frequency
    if not _names_days(parts):
        if frequency == Frequency.WEEKLY or parts.weeks:
            parts = parts._replace(weekdays=(Weekday(first.weekday()),))
        else:
            parts = parts._replace(month_days=(first.day,))
            if frequency == Frequency.YEARLY:
                parts = parts._replace(months=parts.months or (first.month,))
    return parts._replace(
        hours=parts.hours or ((first.hour,) if frequency > Frequency.HOURLY else ()),
        minutes=parts.minutes or ((first.minute,) if frequency > Frequency.MINUTELY else ()),
        seconds=parts.seconds or ((first.second,) if frequency > Frequency.SECONDLY else ()),
    )


def _names_days(parts: Parts) -> bool:
    named = parts.weekdays or parts.month_days or parts.year_days
    return parts.frequency <= Frequency.DAILY or bool(named)


def _require_no_need_of_start(parts: Parts) -> None:
    if parts.repeats:
        raise DefinitionError("COUNT needs a date to count from", f"Put {_ADD_START}.")
    if _SLOTS_A_DAY.get(parts.frequency, 1) % parts.interval:
        cause = f"INTERVAL={parts.interval} needs a date to count from"
        raise DefinitionError(cause, f"Put {_ADD_START}.")
    if not _names_days(parts):
        example = "BYDAY=MO"
        if parts.frequency != Frequency.WEEKLY and not parts.weeks:
            is_placed = parts.months or parts.frequency == Frequency.MONTHLY
            example = "BYMONTHDAY=1" if is_placed else "BYMONTH=1;BYMONTHDAY=1"
        raise DefinitionError(
            f"FREQ={parts.frequency.name} does not say on which day",
            f"Add a part such as {example}, or put {_ADD_START}.",
        )
