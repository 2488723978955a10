"""Cron text for a Celery crontab, in which both day fields must match."""

from functools import lru_cache

from duetime.errors import DefinitionError
from duetime.sources.celery_beat import cron_text

_WEEKS = {nth: set(range(7 * nth - 6, min(7 * nth, 31) + 1)) for nth in range(1, 6)}


@lru_cache(maxsize=4096)
def equal_cron(minute: str, hour: str, day: str, month: str, weekday: str) -> str:
    from celery.schedules import ParseException, crontab

    try:
        read = crontab(minute, hour, day_of_month=day, month_of_year=month, day_of_week=weekday)
    except (ValueError, IndexError, ParseException) as error:
        raise DefinitionError(f"Celery cannot read its crontab: {error}", "Correct it.") from None
    minute, hour, day, month, weekday = cron_text(read).split()
    if "*" not in (day, weekday):
        day, weekday = _both(read.day_of_month, read.day_of_week)
    return f"{minute} {hour} {day} {month} {weekday}"


def _both(days: set[int], weekdays: set[int]) -> tuple[str, str]:
    """Cron needs only one of the two to match, unless one of them starts with a star."""
    weeks = [nth for nth, week in _WEEKS.items() if week <= days]
    if days == {day for nth in weeks for day in _WEEKS[nth]}:
        return "*", ",".join(f"{weekday}#{nth}" for weekday in sorted(weekdays) for nth in weeks)
    # A step as long as its field is a star that matches only the field's first value.
    if 1 in days:
        return _listed(days - {1}, "*/31"), _listed(weekdays)
    if 0 in weekdays:
        return _listed(days), _listed(weekdays - {0}, "*/7")
    raise DefinitionError(
        "its day of the month and its weekday must both match, which cron text cannot say of these",
        "Move it to the Celery app's beat_schedule, and adopt that with app.load_celery_beat.",
    )


def _listed(numbers: set[int], *first: str) -> str:
    return ",".join([*first, *map(str, sorted(numbers))])
