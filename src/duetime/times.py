"""Points in time. Inside duetime they are whole UTC microseconds since the Unix epoch."""

from datetime import UTC, datetime, timedelta

from duetime.durations import SECOND
from duetime.errors import UsageError

Time = datetime | int | float | str
"""A time as users give it: an aware datetime, Unix seconds or RFC 3339 text."""

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)

# A little inside datetime's range, so that any zone can show them.
EARLIEST = (datetime(1, 1, 3, tzinfo=UTC) - EPOCH) // MICROSECOND
LATEST = (datetime(9999, 12, 29, tzinfo=UTC) - EPOCH) // MICROSECOND

_HOW = "Give a time with its offset, as in 2026-03-29T01:00:00Z, or Unix seconds."


def parse_time(value: Time) -> int:
    """Microseconds since the epoch. A time without a zone is refused, never guessed."""
    moment = _parse_text(value) if isinstance(value, str) else value
    if isinstance(moment, datetime):
        if moment.utcoffset() is None:
            raise UsageError(f"{value} has no time zone. {_HOW}")
        micros: float = (moment - EPOCH) // MICROSECOND
    elif type(moment) is not bool and isinstance(moment, int | float):
        micros = moment * SECOND
    else:
        raise UsageError(f"{value!r} is not a time. {_HOW}")
    if not EARLIEST <= micros <= LATEST:
        raise UsageError(f"{value} is not a time from 0001-01-03 to 9999-12-29. {_HOW}")
    return round(micros)


def _parse_text(text: str) -> datetime | float:
    stripped = text.strip().upper()
    try:
        return float(stripped)
    except ValueError:
        pass
    try:
        return datetime.fromisoformat(stripped)
    except ValueError:
        raise UsageError(f"{text[:100]!r} is not a time. {_HOW}") from None


def to_datetime(micros: int) -> datetime:
    return EPOCH + timedelta(0, 0, micros)


def format_time(moment: int | datetime) -> str:
    """RFC 3339 in UTC, such as 2026-03-29T01:00:00Z."""
    utc = moment.astimezone(UTC) if isinstance(moment, datetime) else to_datetime(moment)
    return utc.isoformat().replace("+00:00", "Z")
