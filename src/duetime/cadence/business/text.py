"""Text that speaks of business days. What is left without those words is read as any other."""

import re
from collections.abc import Callable

from duetime.cadence.phrases.days import AND
from duetime.cadence.words import PLACES
from duetime.errors import DefinitionError

_ORDINALS = (*PLACES, "sixth", "seventh", "eighth", "ninth", "tenth")
_DAY = r"(?:(?:business|working)[ -]day|workday)s?\b"
_FROM_THE_START = rf"(?:{'|'.join(_ORDINALS)}|\d{{1,3}}(?:st|nd|rd|th))"
_NTH = rf"(?:{_FROM_THE_START}[ -](?:to[ -])?last|penultimate|last|{_FROM_THE_START})"
_NUMBER = r"(?:-?\d{1,3}(?![\d:.]| ?[ap]m)|last)"
_COUNTED = (
    rf"(?:on |every )?(?:the )?(?P<before>{_NTH}(?:{AND}(?:the )?{_NTH})*) {_DAY}"
    rf"|(?:on )?{_DAY} (?P<after>{_NUMBER}(?:{AND}{_NUMBER})*)"
)
_HOW = 'Write it as in "every business day at 9:00" or "last business day of the month".'
_DAILY = rf"(?:on )?(?:every |each |all )?{_DAY}"


def read_business_days(
    text: str, read_rest: Callable[[str], dict[str, str]]
) -> dict[str, str] | None:
    words = " ".join(text.lower().split())
    if not re.search(rf"\b{_DAY}", words):
        return None
    if other := re.search(rf"\b(?:\d+|other|two|three|non|except|not(?: on)?)[ -]{_DAY}", words):
        raise DefinitionError(f"{other[0]!r} is not understood", _HOW)
    if found := re.search(rf"(?<![\w-])(?:{_COUNTED})", words):
        numbers = [_number(each) for each in re.split(AND, found["before"] or found["after"])]
        rest = f"{words[: found.start()]} {words[found.end() :]}".strip()
        if not re.search(r"week|month|quarter|year|annual", rest):
            raise DefinitionError(
                f"{found[0]!r} must be counted in every week, month, quarter or year", _HOW
            )
        return read_rest(rest) | {"business_day": ", ".join(numbers)}
    keys = read_rest(re.sub(_DAILY, "every day", words, count=1))
    if keys.get("every") != "day" or "day_of_week" in keys:
        raise DefinitionError("business days go with times of day, and with no other days", _HOW)
    return keys | {"every": "business day"}


def _number(words: str) -> str:
    words = words.removeprefix("the ").replace("penultimate", "second last")
    if words == "last" or words.lstrip("-").isdigit():
        return words
    first = re.split("[ -]", words)[0]
    number = str(_ORDINALS.index(first) + 1) if first in _ORDINALS else first[:-2]
    return f"-{number}" if words.endswith("last") else number
