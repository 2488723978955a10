"""Cron that we read one way, though its author may well have meant another."""

from collections.abc import Iterator

from duetime.cadence.cron import fields as columns
from duetime.cadence.cron.description import describe_cron
from duetime.cadence.cron.fields import FIELDS, CronFields, Field
from duetime.cadence.dialects import quartz
from duetime.cadence.dialects.quartz_rule import rule_of
from duetime.cadence.rule import CadenceWarning
from duetime.cadence.window import ALWAYS
from duetime.cadence.words import SHORT_WEEKDAYS, shown
from duetime.errors import DefinitionError

# What a field counts, how often its count restarts, and our text for a steady step.
_STEPS = {
    columns.SECOND: ("seconds", "every minute", "every {}s"),
    columns.MINUTE: ("minutes", "hourly", "every {}m"),
    columns.HOUR: ("hours", "daily", "every {}h"),
    columns.DAY: ("days", "monthly", "every {}d"),
    columns.MONTH: ("months", "yearly", "every {} months starting 2026-01-01"),
    columns.WEEKDAY: ("days", "weekly", "every {}d"),
}


def misreadings(expression: str, fields: CronFields) -> Iterator[CadenceWarning]:
    texts = expression.split()
    if len(texts) == 6 and (year_last := _year_last(texts, fields)):
        # Its steps are in other fields than they seem, so it would mislead to speak of them.
        yield year_last
        return
    if len(texts) == 6 and texts[3] == "?":
        yield from _weekday_numbers(texts, fields)
    if len(texts) == 5 and "?" in texts[:2]:
        yield _random_time(texts, fields)
    yield from long_steps(expression, fields)


def _year_last(texts: list[str], fields: CronFields) -> CadenceWarning | None:
    try:
        theirs = rule_of(quartz.read_aws(texts), ALWAYS)
    except DefinitionError:
        return None
    ours = quartz.cron_text(_without_long_steps([text.replace("?", "*") for text in texts]))
    return _warning(
        f'{shown(" ".join(texts))} means "{describe_cron(fields)}" here, but'
        f' "{theirs.describe()}" to AWS, which puts the year last',
        f'Write "{ours}" for the first. For the second, write "{theirs.text}" or'
        f' "cron({" ".join(texts)})".',
    )


def _weekday_numbers(texts: list[str], fields: CronFields) -> Iterator[CadenceWarning]:
    """Only Quartz needs the ?, so text without one is taken to count as cron does."""
    try:
        theirs = fields._replace(weekdays=quartz.read_weekdays(texts[5]))
    except DefinitionError:
        return
    if theirs != fields:
        first, second = (
            " ".join([*texts[:5], quartz.weekday_names(each.weekdays)]) for each in (fields, theirs)
        )
        yield _warning(
            f'{shown(" ".join(texts))} means "{describe_cron(fields)}" here, but'
            f' "{describe_cron(theirs)}" to Quartz, whose Sunday is 1',
            f'Name the days: "{first}" for the first, or "{second}" for the second.',
        )


def _random_time(texts: list[str], fields: CronFields) -> CadenceWarning:
    every, one = (
        " ".join([*(value if text == "?" else text for text in texts[:2]), *texts[2:]])
        for value in "*0"
    )
    return _warning(
        f'{shown(" ".join(texts))} means "{describe_cron(fields)}" here, but NetBSD\'s cron picks'
        " one value at random for a ?",
        f'Write "{every}" for every value, or choose one, as in "{one}".',
    )


def long_steps(expression: str, fields: CronFields) -> Iterator[CadenceWarning]:
    texts = expression.split()
    first = int(len(texts) == 5)
    plain = " ".join(_without_long_steps(["0"] * first + texts)[first:])
    for field, text in zip(FIELDS[first:], texts, strict=False):
        for _, step in field.long_steps(text.lower())[:1]:
            unit, restart, steady = _STEPS[field]
            yield _warning(
                f"{shown(expression)} is not every {step} {unit}: a step restarts {restart}, so it"
                f' means "{describe_cron(fields)}"',
                f'Write "{steady.format(step)}" for a steady step, or "{plain}" for what it does'
                " now.",
            )


def _without_long_steps(texts: list[str]) -> list[str]:
    """From the seconds on. A year is left as it is."""
    # Then a star is all that makes both day fields match, so it must stay.
    keeps_star = not {"*", "?"} & {texts[3], texts[5]}
    pairs = zip(FIELDS, texts, strict=False)
    return [*(_first_values(field, text, keeps_star) for field, text in pairs), *texts[6:]]


def _first_values(field: Field, text: str, keeps_star: bool) -> str:
    long = dict(field.long_steps(text.lower()))

    def respelt(item: str) -> str:
        if item.lower() not in long:
            return item
        if keeps_star and item[0] in "*?" and field in (columns.DAY, columns.WEEKDAY):
            return f"*/{field.size}"
        first = field.expand(item.lower())[0]
        return SHORT_WEEKDAYS[first - 1].upper() if field is columns.WEEKDAY else str(first)

    return ",".join(map(respelt, text.split(",")))


def _warning(message: str, fix: str) -> CadenceWarning:
    return CadenceWarning(message, fix, warning=True)
