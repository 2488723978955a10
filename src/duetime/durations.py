"""Lengths of time. Inside duetime they are whole microseconds."""

import math
import re
from datetime import timedelta
from functools import lru_cache

from duetime.errors import DefinitionError

Duration = timedelta | int | float | str
"""A duration as users give it: a timedelta, seconds, or text such as "1h30m"."""

MILLISECOND = 1_000
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LONGEST = 1000 * 366 * DAY

_UNITS = {
    name: size
    for size, names in (
        (1, "us microsecond microseconds"),
        (MILLISECOND, "ms millisecond milliseconds"),
        (SECOND, "s sec secs second seconds"),
        (MINUTE, "m min mins minute minutes"),
        (HOUR, "h hr hrs hour hours"),
        (DAY, "d day days"),
        (7 * DAY, "w week weeks"),
    )
    for name in names.split()
}
_PART = re.compile(r"\s*([0-9]{1,20})(?:\.([0-9]{1,9}))?\s*([a-z]*)\s*")
_HOW = 'Write a number and a unit, as in "90s", "1h30m" or "3d".'


def parse_duration(value: Duration) -> int:
    """Microseconds in `value`, which must not be negative."""
    if isinstance(value, timedelta):
        micros = value // timedelta(microseconds=1)
    elif isinstance(value, str):
        micros = _parse_text(value)
    elif type(value) is not bool and isinstance(value, int | float) and abs(value) < math.inf:
        micros = round(min(max(value, -1), LONGEST) * SECOND)
    else:
        raise DefinitionError(f"{value!r} is not a duration", _HOW)
    if micros < 0:
        raise DefinitionError(f"a duration cannot be negative, but this is {value}", _HOW)
    if micros > LONGEST:
        raise DefinitionError(f"{value} is longer than 1,000 years", "Give a shorter duration.")
    return micros


@lru_cache(maxsize=64)  # A batch of timers tends to repeat one delay.
def _parse_text(text: str) -> int:
    rest, total = text.lower(), 0
    if rest.lstrip().startswith("-"):
        return -1
    while len(text) <= 100 and (part := _PART.match(rest)):
        whole, fraction, unit = part.groups("")
        is_bare_number = not unit and part.end() == len(text)
        size = SECOND if is_bare_number else _UNITS.get(unit)
        if size is None:
            break
        total += int(whole + fraction) * size // int(10 ** len(fraction))
        rest = rest[part.end() :]
        if not rest:
            return total
    raise DefinitionError(f"{text[:100]!r} is not a duration", _HOW)


def format_duration(micros: int) -> str:
    """The exact text that `parse_duration` reads back, such as "1h30m"."""
    parts = []
    for unit in ("d", "h", "m", "s", "ms", "us"):
        count, micros = divmod(micros, _UNITS[unit])
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


def roughly(micros: int) -> str:
    """A duration for people to glance at: its two largest units at most."""
    micros = abs(micros)
    for threshold, precision in ((DAY, HOUR), (HOUR, MINUTE), (SECOND, SECOND)):
        if micros >= threshold:
            return format_duration(micros - micros % precision)
    return f"{micros // MILLISECOND}ms"
