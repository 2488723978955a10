"""Other schedulers' text that has one meaning, as rules."""

import re

from duetime.cadence.cron.rule import require_short
from duetime.cadence.dialects.quartz import read_aws, read_quartz
from duetime.cadence.dialects.quartz_rule import rule_of
from duetime.cadence.interval import IntervalRule, OnceRule
from duetime.cadence.rule import Rule
from duetime.cadence.values import read_interval
from duetime.cadence.window import ALWAYS, Moment, Window
from duetime.cadence.words import shown
from duetime.durations import SECOND, format_duration
from duetime.errors import DefinitionError


def parse_dialect(text: str, window: Window) -> Rule:
    """For text of which `is_dialect` is true."""
    require_short(text)
    text = " ".join(text.split())
    if text.lower().startswith("@every"):
        return IntervalRule(_go_interval(text), window)
    if not (call := re.match(r"(?i)(cron|rate|at) ?\(", text)):
        return rule_of(read_quartz(text.split()), window)
    inside, bracket, rest = text[call.end() :].partition(")")
    if not bracket or rest:
        raise DefinitionError(
            f"{shown(text)} does not end at a closing bracket",
            "Write it as AWS does, as in cron(0 9 * * ? *) or rate(20 minutes).",
        )
    match call[1].lower():
        case "cron":
            return rule_of(read_aws(inside.split()), window)
        case "rate":
            return IntervalRule(_aws_rate(inside.strip()), window)
    if window != ALWAYS:
        raise DefinitionError("at(...) fires once, so it has no starting or until", "Remove them.")
    return OnceRule(Moment.read(inside))


def _aws_rate(text: str) -> int:
    if not re.fullmatch(r"(?i)0*[1-9][0-9]* (?:minute|hour|day)s?", text):
        raise DefinitionError(
            f"{shown(text)} is not one of AWS's rates",
            "Give a whole number of minutes, hours or days, as in rate(20 minutes), or write an "
            'interval such as "every 30s".',
        )
    return read_interval(text).length


def _go_interval(text: str) -> int:
    written = text[len("@every") :].strip()
    if not re.fullmatch(r"(?i)[0-9].*[a-z]", written):
        raise DefinitionError(
            f"{shown(text)} needs a length with its unit", 'Write it as in "@every 1h30m".'
        )
    length = read_interval(written).length
    if length % SECOND:
        rounded = max(SECOND, length - length % SECOND)
        raise DefinitionError(
            f"{shown(text)} has a fraction of a second, which Go's cron rounds away",
            f'Write "every {format_duration(length)}" or "every {format_duration(rounded)}".',
        )
    return length
