"""Why a cadence was refused, in words for the person who typed it."""

import re

from duetime.cadence.builder import CADENCE_KEYS
from duetime.errors import DefinitionError, Problem, printable

_LONGEST_PART = 200
_KEY_LABEL = re.compile(rf"^(?:{'|'.join(CADENCE_KEYS)}): ")
_KEYS_IN_WORDS = {
    "day_of_week": "a day of the week",
    "day_of_month": "a day of the month",
    "calendar_unit": "the unit",
    "business_day": "a business day",
}


class CadenceError(DefinitionError):
    """Each problem is one line that holds its cause and its fix, so a form can show the first."""

    def __str__(self) -> str:
        return "\n".join(f"{problem.message}. {problem.fix}" for problem in self.problems)


def for_end_user(error: DefinitionError, text: object) -> CadenceError:
    typed = text.lower() if isinstance(text, str) else ""
    return CadenceError.of(
        Problem(_plain(problem.message, typed), _plain(problem.fix, typed))
        for problem in error.problems
    )


def _plain(words: str, typed: str) -> str:
    words = _KEY_LABEL.sub("", words)
    for key, meaning in _KEYS_IN_WORDS.items():
        if key not in typed:
            words = words.replace(key, meaning)
    words = printable(words)
    return words if len(words) <= _LONGEST_PART else f"{words[: _LONGEST_PART - 3]}..."
