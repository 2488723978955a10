"""Days and months as people write them: mon to fri, the 1st and 15th, the last friday."""

import re
from collections.abc import Iterable, Mapping

from duetime.cadence.days import LAST
from duetime.cadence.phrases.times import HALF_OF_DAY
from duetime.cadence.words import MONTHS, PLACES, WEEKDAYS, shown, spellings
from duetime.errors import DefinitionError

AND = r"(?: ?, ?(?:and )?| and | ?& ?)"
TO = r"(?: ?- ?| (?:to|through|thru|till|until) )"

_WEEKDAYS = spellings(WEEKDAYS) | {"tues": 1, "weds": 2, "thur": 3, "thurs": 3}
_MONTHS = spellings(MONTHS, 1) | {"sept": 9}
_ORDINALS = {word: number for number, word in enumerate(PLACES, 1)} | {"last": LAST}
_ENDS = {"start": 1, "beginning": 1, "end": LAST}


def any_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(sorted(words, key=len, reverse=True))})"


def list_of(item: str, joint: str = AND) -> str:
    return f"{item}(?:{joint}{item})*"


WEEKDAY = rf"{any_of(_WEEKDAYS)}s?\b\.?"
MONTH = rf"{any_of(_MONTHS)}\b\.?"
_DAY_NUMBER = rf"\d\d?(?:st|nd|rd|th)?\b(?![:.]\d|{HALF_OF_DAY}| o ?clock)"

_GROUP = r"week ?(?:days?|ends?(?: days?)?)\b"
_WEEKDAY_ITEM = rf"(?:{_GROUP}|{WEEKDAY}(?:{TO}{WEEKDAY})?)"
_MONTH_ITEM = rf"{MONTH}(?:{TO}{MONTH})?"
_ORDINAL = rf"(?:{any_of(_ORDINALS)}\b|{_DAY_NUMBER})"
_DATE_ITEM = rf"(?:{_DAY_NUMBER}{TO}(?:the )?{_DAY_NUMBER}|{_ORDINAL}|{any_of(_ENDS)}\b)"
_WHICH = rf"(?:{any_of(_ORDINALS)}|\d(?:st|nd|rd|th))"
_AND_THE = rf"{AND}(?:on )?(?:the )?"
_NTH_ITEM = rf"({list_of(_WHICH, _AND_THE)}) ({WEEKDAY}|weekday\b)"

WEEKDAY_LIST = list_of(_WEEKDAY_ITEM, rf"(?:{AND}(?:on |every )?|/| )")
MONTH_LIST = list_of(_MONTH_ITEM)
DATE_LIST = list_of(rf"{_DATE_ITEM}(?: days?\b)?", _AND_THE)
NTH_LIST = list_of(_NTH_ITEM, _AND_THE)

_DAY_THEN_MONTH = rf"(?:the )?{_DAY_NUMBER} (?:of )?{MONTH}"
_MONTH_THEN_DAY = rf"{MONTH} (?:the )?{_DAY_NUMBER}"
_SPELT_DATE = rf"\b(?:{_DAY_THEN_MONTH}|{_MONTH_THEN_DAY}),? \d{{4}}\b"


def read_weekdays(text: str) -> list[int]:
    """Monday is 0."""
    days: set[int] = set()
    for item in re.findall(_WEEKDAY_ITEM, text):
        if item.startswith("week"):
            days.update(range(5, 7) if "end" in item else range(5))
        else:
            days.update(_name_range(item, _WEEKDAYS, 7))
    return sorted(days)


def read_months(text: str) -> list[int]:
    """January is 1."""
    items = re.findall(_MONTH_ITEM, text)
    return sorted({month or 12 for item in items for month in _name_range(item, _MONTHS, 12)})


def read_dates(text: str) -> list[int]:
    """Days of the month, and `LAST`."""
    days: set[int] = set()
    for item in re.findall(_DATE_ITEM, text):
        numbers = [int(digits) for digits in re.findall(r"\d+", item)]
        if not numbers:
            days.add((_ORDINALS | _ENDS)[item])
        elif 1 <= numbers[0] <= numbers[-1] <= 31:
            days.update(range(numbers[0], numbers[-1] + 1))
        else:
            raise DefinitionError(
                f"{shown(item)} is not a day of the month", "Use 1 to 31, or last."
            )
    return sorted(days)


def read_nth(text: str) -> list[tuple[int, int | None]]:
    """Which one in the month, and of what weekday. None stands for any of Monday to Friday."""
    return [
        (_ORDINALS.get(which) or int(which[0]), _WEEKDAYS.get(name[:3]))
        for ordinals, name in re.findall(_NTH_ITEM, text)
        for which in re.findall(_WHICH, ordinals)
    ]


def iso_dates(text: str) -> str:
    """`text`, with a date such as "3 march 2027" written as 2027-03-03."""

    def rewritten(date: re.Match[str]) -> str:
        day, year = re.findall(r"\d+", date[0])
        return f"{year}-{read_months(date[0])[0]:02}-{int(day):02}"

    return re.sub(_SPELT_DATE, rewritten, text) if re.search(r" \d{4}\b(?!-)", text) else text


def _name_range(item: str, numbers: Mapping[str, int], size: int) -> list[int]:
    """A name, or a range of them, modulo `size`: a backward range wraps."""
    names = re.findall(r"[a-z]+", item)
    first, last = numbers[names[0][:3]], numbers[names[-1][:3]]
    return [(first + step) % size for step in range((last - first) % size + 1)]
