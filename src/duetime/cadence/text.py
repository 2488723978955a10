"""A cadence written on one line, turned into the keys of a schedule file.

Each family of text has a reader, which gives None for text that is not its own.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from duetime.cadence.clauses import read_clauses
from duetime.cadence.cron.rule import DIALECT_OPENING, explained
from duetime.cadence.phrases.keys import keys_of
from duetime.cadence.phrases.parts import read_phrase
from duetime.cadence.values import LONGEST_TEXT
from duetime.cadence.words import HOW_TO_WRITE, shown
from duetime.errors import DefinitionError

_ZONE_SETTING = r"(?i)\s*(?:CRON_)?TZ=(\S*)\s*"
_RRULE_OPENING = (
    r"(?i)(?:rrule\s+)?[\"']?(?=(?:RRULE|EXRULE|DTSTART|DTEND|RDATE|EXDATE|BEGIN)[:;=]"
    r"|(?:FREQ|INTERVAL|COUNT|UNTIL|WKST|BY[A-Z]+) ?=)"
)


def _read_rrule(text: str) -> dict[str, str] | None:
    """RFC 5545 lines, which keys such as tz may follow."""
    if not (opening := re.match(_RRULE_OPENING, text)):
        return None
    from duetime.cadence.rrule.lines import unfold

    if (keys := read_clauses(f"rrule {unfold(text[opening.end() :])}")) is None:
        raise DefinitionError(
            f"cannot read the words after the rule in {shown(text)}",
            "Say it all in the rule, as in FREQ=WEEKLY;BYDAY=MO;BYHOUR=9;UNTIL=20301231.",
        )
    return keys


def _read_dialect(text: str) -> dict[str, str] | None:
    """Such as rate(20 minutes), which keys such as tz may follow."""
    if not (opening := re.match(DIALECT_OPENING, text)):
        return None
    # With no space before its bracket, "cron (" is not taken for the key.
    return read_clauses(f"cron {''.join(opening[0].split())}{text[opening.end() :]}")


def _read_business_days(text: str) -> dict[str, str] | None:
    if not re.search("business|work", text, re.IGNORECASE):
        return None
    from duetime.cadence.business.text import read_business_days

    return read_business_days(text, lambda rest: read_clauses(rest) or keys_of(read_phrase(rest)))


# In order of precedence. What none of them claims is read as English.
_READERS: tuple[Callable[[str], dict[str, str] | None], ...] = (
    _read_rrule,
    _read_dialect,
    _read_business_days,
    read_clauses,
)

# What phones and word processors put in place of plain characters.
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u200b\u200e\u200f\ufeff", " ")
)


def split_cadence_text(text: str) -> dict[str, object]:
    """The `values` for `build_rule`, and "tz" if the text names a zone."""
    if not isinstance(text, str):
        raise DefinitionError(f"a cadence is text, but this is {shown(text)}", HOW_TO_WRITE)
    if len(text) > LONGEST_TEXT:
        raise DefinitionError(f"a cadence has at most {LONGEST_TEXT} characters", HOW_TO_WRITE)
    return dict(_read(text))


def split_zone(text: str) -> tuple[str | None, str]:
    """The zone that a leading CRON_TZ= or TZ= names, and the rest."""
    if "=" not in text or not (setting := re.match(_ZONE_SETTING, text)):
        return None, text
    zone, rest = setting[1].strip("\"'"), text[setting.end() :]
    if not zone or not rest or re.match(_ZONE_SETTING, rest):
        raise DefinitionError(
            f"{shown(text)} needs one zone, and then a cadence",
            'Write it as in "CRON_TZ=Europe/Oslo 5 6 * * *".',
        )
    return zone, rest


@lru_cache(maxsize=512)  # Many people choose the same few cadences.
def _read(text: str) -> dict[str, str]:
    text = text.translate(_TYPOGRAPHY).strip().removesuffix(".")
    zone, rest = split_zone(text)
    keys = _keys(rest)
    if zone is None and "cron" in keys:
        zone, cron = split_zone(keys["cron"])
        keys = keys | {"cron": cron}
    if zone is None:
        return keys
    if keys.get("tz", zone).lower() != zone.lower():
        raise DefinitionError(f"{shown(text)} names two zones", "Name the zone once.")
    return keys | {"tz": zone}


def _keys(text: str) -> dict[str, str]:
    try:
        for reader in _READERS:
            if (keys := reader(text)) is not None:
                return keys
        return keys_of(read_phrase(text))
    except DefinitionError as error:
        raise explained(error, text) from None
