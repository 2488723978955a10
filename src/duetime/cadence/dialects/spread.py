"""Jenkins's H and cronie's ~, which pick a value so that jobs do not all start at once."""

import re

from duetime.cadence.cron import fields as columns
from duetime.cadence.cron.fields import FIELDS, Field
from duetime.cadence.cron.rule import CronRule
from duetime.cadence.window import ALWAYS
from duetime.cadence.words import shown
from duetime.durations import DAY, HOUR, MINUTE, SECOND, format_duration
from duetime.errors import DefinitionError

_HASH = re.compile(r"(?i)h(?:\((\w+)-(\w+)\))?(?:/([0-9]{1,4}))?")
_RANDOM = re.compile(r"(\w*)~(\w*)(?:/([0-9]{1,4}))?")
_WORDS = "|".join(["h", "lw?", *columns.MONTH.names, *columns.WEEKDAY.names])
_FIELD = re.compile(rf"(?i)[*?~0-9]|(?:{_WORDS})l?\b")
_DIALECTS = (
    (_HASH, "Jenkins's H, which picks a value from the job's name"),
    (_RANDOM, "cronie's ~, which picks a value at random from a range"),
)
_CHOOSE = 'Choose a value, as in "0 6 * * *", and spread the starts with stagger.'
_UNITS = {columns.SECOND: SECOND, columns.MINUTE: MINUTE, columns.HOUR: HOUR}


def refuse_spread(text: str) -> DefinitionError | None:
    texts = text.split()
    if len(texts) not in (5, 6) or not all(map(_FIELD.match, texts)):
        return None
    items = [item for each in texts for item in each.split(",")]
    for pattern, what in _DIALECTS:
        if any(map(pattern.fullmatch, items)):
            # Jenkins needs both day fields to match, which cron cannot say.
            needs_both = pattern is _HASH and "*" not in (texts[-3][0], texts[-1][0])
            fix = _CHOOSE if needs_both else _equal(texts)
            return DefinitionError(f"{shown(text)} has {what} and is not read here", fix)
    return None


def _equal(texts: list[str]) -> str:
    """The earliest times that it could pick, and a stagger that reaches to the latest."""
    try:
        picked = list(map(_earliest, FIELDS[-len(texts) :], texts))
        rule = CronRule(" ".join(text for text, _ in picked), "cron", ALWAYS)
    except DefinitionError:
        return _CHOOSE
    # A stagger may not reach the next instant, so the coarser fields may have to go without.
    stagger, gap = 0, rule.shortest_gap() or DAY
    for _, leeway in picked:
        stagger += leeway if stagger + leeway < gap else 0
    if not stagger:
        return f'Choose a value, as in "{rule.text}". To spread the starts, add a stagger.'
    return f'Write "{rule.text}", and spread the starts with stagger {format_duration(stagger)}.'


def _earliest(field: Field, text: str) -> tuple[str, int]:
    """With how much later in the day it might have been."""
    items, leeways = [], []
    for item in text.split(","):
        if not (pick := _HASH.fullmatch(item) or _RANDOM.fullmatch(item)):
            items.append(item)
            continue
        low = field.number(pick[1].lower()) if pick[1] else field.low
        high = field.number(pick[2].lower()) if pick[2] else field.high
        span = "*" if (low, high) == (field.low, field.high) else f"{low}-{high}"
        items.append(f"{span}/{pick[3]}" if pick[3] else str(low))
        leeways.append(min(high - low, int(pick[3]) - 1) if pick[3] else high - low)
    return ",".join(items), max(0, min(leeways, default=0)) * _UNITS.get(field, 0)
