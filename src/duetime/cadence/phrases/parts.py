"""English such as "weekdays at 9", cut into its parts. They may come in any order, each once."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

from duetime.cadence.calendar_rule import UNITS
from duetime.cadence.phrases.days import (
    AND,
    DATE_LIST,
    MONTH_LIST,
    NTH_LIST,
    TO,
    WEEKDAY,
    WEEKDAY_LIST,
    any_of,
    iso_dates,
    list_of,
)
from duetime.cadence.phrases.times import PLAINLY_A_TIME, TIME
from duetime.cadence.words import HOW_TO_WRITE, MONTHS, WEEKDAYS, shown
from duetime.errors import DefinitionError, did_you_mean


@dataclass(slots=True)
class Phrase:
    """The words of each part, or "" where it is left out. `_PARTS` says what each may hold."""

    text: str
    step: str = ""
    period: str = ""
    nth: str = ""
    weekdays: str = ""
    dates: str = ""
    months: str = ""
    times: str = ""
    span: str = ""
    past: str = ""
    part_of_day: str = ""
    once: str = ""
    starting: str = ""
    until: str = ""
    tz: str = ""


_SYNONYMS = {
    "hourly": "every hour",
    "half-hourly": "every 30 minutes",
    "every half hour": "every 30 minutes",
    "every half an hour": "every 30 minutes",
    "every quarter hour": "every 15 minutes",
    "every quarter of an hour": "every 15 minutes",
    "daily": "every day",
    "everyday": "every day",
    "every day of the week": "every day",
    "nightly": "every night",
    "weekly": "every week",
    "fortnightly": "every 2 weeks",
    "every fortnight": "every 2 weeks",
    "monthly": "every month",
    "quarterly": "every quarter",
    "yearly": "every year",
    "annually": "every year",
    "once a": "every",
    "once an": "every",
    "once per": "every",
    "once every": "every",
    "once daily": "every day",
}
_SYNONYM = rf"(?<![\w@-]){any_of(_SYNONYMS)}\b"
_COUNTS = {
    "one": 1,
    "two": 2,
    "three": 3,
    "four": 4,
    "five": 5,
    "six": 6,
    "ten": 10,
    "twelve": 12,
    "fifteen": 15,
    "twenty": 20,
    "thirty": 30,
    "other": 2,
    "second": 2,
    "2nd": 2,
    "third": 3,
    "3rd": 3,
    "fourth": 4,
    "4th": 4,
}
_UNIT = any_of(UNITS)
_CLOCK_UNIT = "(?:second|sec|minute|min|hour|hr)"
_LENGTH = rf"(?:\d{{1,9}}(?:\.\d{{1,9}})? ?(?:{_CLOCK_UNIT}s?|ms|[smhdw]) ?){{1,4}}(?<! )"
_MOMENT = r"\d{4}-\d\d-\d\d(?:[ t]\d\d?:[-+:.\dz]+)?"
_ON = r"(?:on )?(?:every )?(?:the )?"
_MINUTE = r"(?::\d\d|minute \d\d?|(?:\d\d?(?: min(?:ute)?s?)?|half|(?:a )?quarter) past)"

# Each part: the words that may lead it, and the part itself. The first that matches wins.
_PARTS = {
    "starting": (r"(?:starting|beginning|from)(?: on| from| at)? ", _MOMENT),
    "until": (r"(?:until|till|through|to|ending)(?: on)? ", _MOMENT),
    "once": (r"(?:once )?(?:on |at )?", r"\d{4}-\d\d-\d\d"),
    "tz": (r"(?:tz |in |\()?", r"(?<=tz )\S+|utc|(?:africa|america|asia|atlantic|australia"
           r"|europe|indian|pacific)/[-/\w]+"),
    "period": (r"(?:(?:of |in )?every |(?:of|in) the |of )", rf"(?:\d{{1,9}} ?)?{_UNIT}s?"),
    "nth": (_ON, NTH_LIST),
    "step": ("every ", rf"{_LENGTH}|{_CLOCK_UNIT}"),
    "past": ("(?:at )?", rf"on the hour|{list_of(_MINUTE)}(?: the hour)?"),
    "span": ("", rf"between {TIME} and {TIME}|from {TIME}{TO}{TIME}"
             rf"|(?={PLAINLY_A_TIME}|\d\d?{TO}{PLAINLY_A_TIME}){TIME}{TO}{TIME}"),
    "times": (rf"(?:at |@ ?|(?={PLAINLY_A_TIME}))", list_of(TIME, f"{AND}(?:at )?")),
    "part_of_day": ("(?:every |in the |at )?", "(?:morning|afternoon|evening|night)s?"),
    "weekdays": (f"(?:from )?{_ON}", WEEKDAY_LIST),
    "months": ("(?:on |in |of |from |during )?(?:every )?", MONTH_LIST),
    "dates": (f"(?:at (?=the ))?{_ON}(?:day )?", DATE_LIST),
}  # fmt: skip

# Words that people mean in more than one way: why, and what to write.
_AMBIGUOUS = {
    r"(?:bi|semi)[- ]?(?:weekly|monthly|annual(?:ly)?|yearly)": (
        "can mean twice in that time, or every second time",
        'Name the days, as in "monday and thursday" or "the 1st and 15th of the month", or write '
        '"every 2 weeks starting 2026-01-05".',
    ),
    r"every (?:2nd|3rd|4th|second|third|fourth) day of": (
        "can mean one day in a month, or many",
        'Write "the 2nd of the month", or "every 2 days starting 2026-01-05".',
    ),
    r"twice|thrice|\w+ times|\d+x": (
        "says how often, but not when",
        'Name the days and times instead, as in "daily at 9:00 and 17:00".',
    ),
    r"\d\d?/\d\d?(?:/\d+)?|(?<=on )\d\d?\.\d\d?(?:\.\d+)?": (
        "may have the day or the month first",
        'Name the month, as in "every year on 3 april".',
    ),
}
_LEADS = ("every", "on", "at", "the", "of", "in")
_VOCABULARY = (
    *(word for word in _SYNONYMS if " " not in word),
    *(name.lower() for name in (*WEEKDAYS, *MONTHS)),
    *UNITS,
    *("every", "weekdays", "weekends", "minutes", "hours", "first", "last", "noon", "midnight"),
    *("starting", "until", "between"),
)


def read_phrase(text: str) -> Phrase:
    words = " ".join(text.lower().replace('"', " ").replace("'", " ").split())
    plain = _plainer(words)
    phrase, position = Phrase(plain), 0
    while position < len(plain):
        found = _any_part().match(plain, position)
        if not found or not (name := found.lastgroup):
            raise _ambiguous(words) or _unreadable(plain[position:])
        if (earlier := getattr(phrase, name)) not in ("", found[name]):
            raise _ambiguous(words) or DefinitionError(
                f"{shown(earlier)} and {shown(found[name])} cannot both apply",
                'Keep one, or put them in one list, as in "monday and friday at 9 and 17".',
            )
        setattr(phrase, name, found[name])
        position = found.end()
    return phrase


def _plainer(words: str) -> str:
    """The same words, with one spelling for each count, unit and date."""
    words = re.sub(r"\beach\b", "every", words)
    words = re.sub(_SYNONYM, lambda found: _SYNONYMS[found[0]], words)
    if "every other" in words:
        words = re.sub(rf"every other (?={WEEKDAY})", "every 2 weeks on ", words)
    words = re.sub(
        r"(?<=every )(\w+)(?= (?:day|week|month|quarter|year|hour|minute|second)s?\b)",
        lambda found: str(_COUNTS.get(found[0], found[0])),
        words,
    )
    return iso_dates(words)


@cache  # On first use: compiling it would slow every import of duetime.
def _any_part() -> re.Pattern[str]:
    parts = "|".join(f"{lead}(?P<{name}>{part})" for name, (lead, part) in _PARTS.items())
    return re.compile(rf"(?:{parts})\)?(?: ?, ?| |$)", re.ASCII)


def _ambiguous(words: str) -> DefinitionError | None:
    for pattern, (why, fix) in _AMBIGUOUS.items():
        if found := re.search(rf"\b(?:{pattern})\b", words):
            return DefinitionError(f"{shown(found[0])} {why}", fix)
    return None


def _unreadable(rest: str) -> DefinitionError:
    if rest.startswith("and "):
        return DefinitionError(
            f"{shown(rest)} begins a second cadence",
            'Give one set of days and one of times, as in "monday and friday at 9 and 17".',
        )
    if rest in (*_LEADS, "starting", "until", "tz"):
        return DefinitionError(f"nothing follows {rest}", HOW_TO_WRITE)
    if rest.startswith(("starting ", "until ")):
        return DefinitionError(f"{shown(rest)} needs a full date", "Write one as in 2026-03-01.")
    words = rest.split()
    skipped = len(list(takewhile(lambda word: word in _LEADS or word.isdigit(), words[:-1])))
    word = words[skipped]
    is_known = word in _VOCABULARY or word.removesuffix("s") in _VOCABULARY
    alike = [known for known in _VOCABULARY if known[0] == word.lstrip("@")[:1]]
    hint = "" if is_known else did_you_mean(word, alike)
    return DefinitionError(
        f"{shown(' '.join(words[: skipped + 1]))} is not understood",
        f"{hint} {HOW_TO_WRITE}".lstrip(),
    )
