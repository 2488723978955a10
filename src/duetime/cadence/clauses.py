"""Cron, and text that is a schedule file's keys on one line: "every week on mon at 09:00"."""

import re

from duetime.cadence import values as read
from duetime.cadence.builder import TEXT_KEYS
from duetime.cadence.calendar_rule import MONTHS_IN, Period
from duetime.cadence.window import Moment
from duetime.cadence.words import HOW_TO_WRITE, shown
from duetime.errors import DefinitionError

_KEYWORDS = frozenset({*TEXT_KEYS, "on", "tz"})
_NOT_ENGLISH = frozenset({"cron", "calendar_unit", "day_of_week", "day_of_month"})
_BESIDE_ANY_RULE = frozenset({"starting", "until", "tz"})
# Lists and ranges in English, such as "1, 8, 15" and "9 - 17", do not match.
_THREE_CRON_FIELDS = re.compile(r"[-\d*?,/]+(?<!,) (?!- )[-\d*?,/]+ [-\d*?,/lwLW]+(?: |$)")


def read_clauses(text: str) -> dict[str, str] | None:
    """The keys, or None for English that does not split into sound keys."""
    words = text.replace('"', " ").replace("'", " ").split()
    if not words:
        raise DefinitionError("the cadence is empty", HOW_TO_WRITE)
    clauses = _clauses(words)
    if words[0].lower() not in _KEYWORDS:
        alone = _BESIDE_ANY_RULE.issuperset(keyword for keyword, _ in clauses[1:])
        return _keys(clauses, text) if _is_meant_as_cron(clauses[0][1], alone=alone) else None
    if not _NOT_ENGLISH.isdisjoint(map(str.lower, words)):
        return _keys(clauses, text)
    try:
        keys = _keys(clauses, text)
        return keys if _are_sound(keys) else None
    except DefinitionError:
        return None


def _is_meant_as_cron(opening: str, *, alone: bool) -> bool:
    """Even if it is wrong. It is `alone` when no calendar words follow it."""
    fields = opening.split()
    if len(fields) > 5 and "?" in fields[2:6]:
        return True
    if _THREE_CRON_FIELDS.match(opening):
        return "*" in opening or len(fields) in (5, 6) or (alone and fields[-1].isdigit())
    if re.fullmatch(r"@[a-zA-Z]+|[-\d?,/ ]*\*[-\d*?,/ ]*", opening):
        return alone
    return fields.count("*") > 1


def _clauses(words: list[str]) -> list[tuple[str, str]]:
    """Each keyword with the text up to the next. Text before any keyword is cron."""
    clauses: list[tuple[str, list[str]]] = []
    for word in words:
        if word.lower() in _KEYWORDS:
            clauses.append((word.lower(), []))
        elif clauses:
            clauses[-1][1].append(word)
        else:
            clauses.append(("cron", [word]))
    # A comma may end a clause, but in cron it is a mistake that must not pass unseen.
    return [
        (keyword, " ".join(value).rstrip("" if keyword == "cron" else ", "))
        for keyword, value in clauses
    ]


def _keys(clauses: list[tuple[str, str]], text: str) -> dict[str, str]:
    keys: dict[str, str] = {}
    for keyword, value in clauses:
        if not value:
            raise DefinitionError(f"nothing follows {keyword} in {shown(text)}", HOW_TO_WRITE)
        key = _day_key(value) if keyword == "on" else keyword
        if key in keys:
            raise DefinitionError(
                f"{key} is given twice in {shown(text)}", "Give it once; commas separate a list."
            )
        keys[key] = value
    if "day_of_week" not in keys and read.names_weekdays(keys.get("every")):
        keys |= {"every": "week", "day_of_week": keys["every"]}
    return keys


def _day_key(days: str) -> str:
    is_date = days[0].isdigit() or days.lower().startswith(("the ", "last"))
    return "day_of_month" if is_date else "day_of_week"


def _are_sound(keys: dict[str, str]) -> bool:
    """Whether they go together. Raises if one is unreadable. Keywords may yet add missing ones."""
    for key in keys.keys() & {"starting", "until"}:
        Moment.read(keys[key])
    if "at" in keys and isinstance(read.read_at(keys["at"]), Moment):
        return keys.keys() <= {"at", "tz"}
    by_week = "day_of_week" in keys and bool(read.read_weekdays(keys["day_of_week"]))
    by_month = "day_of_month" in keys and bool(read.read_month_days(keys["day_of_month"]))
    match read.read_every(keys["every"]) if "every" in keys else None:
        case read.Interval():
            return not (by_week or by_month or "at" in keys)
        case Period(_, unit):
            return not (by_week if unit in MONTHS_IN else by_month)
    return not (by_week and by_month)
