"""Times of day as people write them: 9, 9 a.m., 17.30, 9 o'clock, noon."""

import re
from typing import NamedTuple

from duetime.cadence.words import clock_face, shown
from duetime.errors import DefinitionError

HALF_OF_DAY = r" ?[ap]\.? ?m\b\.?"
_NAMED = r"(?:12 )?(?:noon|midday|midnight)"
_O_CLOCK = r" ?o ?clock"
_FACE = r"\d\d?(?:[:.h]\d\d(?::\d\d)?)?"
TIME = rf"(?:{_NAMED}|{_FACE}(?:{_O_CLOCK})?(?:{HALF_OF_DAY})?)"
PLAINLY_A_TIME = rf"(?:{_NAMED}|\d\d?:\d\d|{_FACE}(?:{_O_CLOCK}|{HALF_OF_DAY}))"
"""The start of a time that could not be a date, and so needs no "at"."""

_TIME = re.compile(TIME)
_NOON = 12 * 3600


class _Time(NamedTuple):
    text: str
    second: int
    settled: bool
    """Whether it says which half of the day it is in, as 9am, 09:00 and 17 do, and 9 does not."""


def read_times(text: str, part_of_day: str = "") -> list[int]:
    """The seconds of the day in `text`, in the order written. A bare 9 is 09:00."""
    times = [_read(each) for each in _TIME.findall(text)]
    if part_of_day:
        return [_in_part_of_day(time, part_of_day) for time in times]
    # In "3 and 5pm" the pm may belong to both. In "9 and 5pm" it cannot.
    last = times[-1]
    for time in times if "p" in last.text else ():
        if not time.settled and time.second + _NOON < last.second:
            raise _either_half(time)
    return [time.second for time in times]


def _read(text: str) -> _Time:
    if text.endswith(("noon", "midday", "midnight")):
        return _Time(text, 0 if text.endswith("midnight") else _NOON, True)
    hour, minute, second, *_ = (*map(int, re.findall(r"\d+", text)), 0, 0)
    has_half = "m" in text
    if hour not in (range(1, 13) if has_half else range(24)) or minute > 59 or second > 59:
        raise DefinitionError(
            f"{shown(text)} is not a time of day", "Write one such as 09:00, 17:30 or 5:30pm."
        )
    settled = has_half or hour > 12 or text.startswith("0")
    if has_half:
        hour = hour % 12 + 12 * ("p" in text)
    return _Time(text, hour * 3600 + minute * 60 + second, settled)


def _in_part_of_day(time: _Time, part: str) -> int:
    second = time.second
    if not time.settled:
        if part == "night" or (second >= _NOON and part != "afternoon"):
            raise _either_half(time)
        if part != "morning" and second < _NOON:
            second += _NOON
    if part != "night" and (second < _NOON) != (part == "morning"):
        raise DefinitionError(f"{clock_face(second)} is not in the {part}", f'Leave out "{part}".')
    return second


def _either_half(time: _Time) -> DefinitionError:
    return DefinitionError(f"{shown(time.text)} could be am or pm here", "Add am or pm to it.")
