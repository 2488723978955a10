"""When a Lua schedule fires: its stricter cron, and its second within the minute."""

import re
from typing import NamedTuple

from duetime.cadence import Rule, parse_cron
from duetime.errors import DefinitionError, Problem
from duetime.model.spread import Scatter
from duetime.plurals import counted

_SECONDS = 55
_LONGEST_TEXT = 1000
_ITEM = re.compile(r"(?:\*|([0-9]+)(?:-([0-9]+))?)(?:/([0-9]+))?")
_HOW = 'Give minute, hour, day of month, month and day of week as numbers, as in "0 9 * * 1-5".'


class _Field(NamedTuple):
    name: str
    low: int
    high: int


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of month", 1, 31),
    _Field("month", 1, 12),
    _Field("day of week", 0, 6),
)


def read_cron(text: str) -> tuple[Rule | None, list[Problem]]:
    """The rule, which is None if no date matches, and any warnings."""
    if len(text) > _LONGEST_TEXT:
        raise DefinitionError(f"a cron expression has at most {_LONGEST_TEXT} characters", _HOW)
    texts = text.split()
    if len(texts) != len(_FIELDS):
        found = counted(len(texts), "field")
        raise DefinitionError(f"the cron expression {text!r} has {found}, not 5", _HOW)
    warnings: list[Problem] = []
    rewritten = " ".join(
        ",".join(_rewrite(item, field, warnings) for item in items.split(","))
        for field, items in zip(_FIELDS, texts, strict=True)
    )
    # Only a bare star leaves a day field unrestricted: */2 does not.
    has_free_day = "*" in (texts[2], texts[4])
    try:
        return parse_cron(rewritten, days="both" if has_free_day else "either"), warnings
    except DefinitionError:
        # Every field is sound by now. The 31st of February is how people switch an entry off.
        cause = f"the cron expression {text!r} never fires: none of its months has that day"
        return None, [*warnings, Problem(cause, "It gets no schedule.", warning=True)]


def _rewrite(item: str, field: _Field, warnings: list[Problem]) -> str:
    """The item in words that mean the same to our own cron."""
    if not (match := _ITEM.fullmatch(item)):
        raise DefinitionError(
            f"the cron {field.name} cannot be {item!r}",
            "Lua schedules take only numbers, *, lists, ranges and steps, as in 1-5,*/15.",
        )
    first, last, step = (None if part is None else int(part) for part in match.groups())
    low, high = (field.low, field.high) if first is None else (first, first)
    high = high if last is None else last
    for value in (low, high):
        if not field.low <= value <= field.high:
            sunday = " Sunday is 0." if field is _FIELDS[-1] else ""
            fix = f"Give {field.low} to {field.high}.{sunday}"
            raise DefinitionError(f"the cron {field.name} cannot be {value}", fix)
    if low > high:
        fix = f"Write it as two ranges: {low}-{field.high},{field.low}-{high}."
        raise DefinitionError(f"the cron {field.name} range {item} runs backwards", fix)
    if step == 0:
        raise DefinitionError(f"the cron {field.name} {item} has a step of 0", "Give 1 or more.")
    if step and first is not None and last is None:
        fix = f"To repeat from there, write {low}-{field.high}/{step}."
        cause = f"the cron {field.name} {item} matches only {low}"
        warnings.append(Problem(cause, fix, warning=True))
    if low + (step or 1) > high:
        return str(low)
    span = "*" if first is None else f"{low}-{high}"
    return f"{span}/{step}" if step else span


def scatter_of(path: bytes, name: bytes) -> Scatter:
    """`path` is relative to its logic folder. FNV-1a with the 32-bit constants, kept to 64 bits."""
    seed = 2166136261
    for byte in path + name:
        seed = (seed ^ byte) * 16777619 % (1 << 64)
    return Scatter(seed, _SECONDS)
