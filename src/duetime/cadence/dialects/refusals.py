"""Whose text this is, if we could not read it, and what to write in its place."""

from duetime.cadence.cron.rule import LONGEST_CRON
from duetime.cadence.dialects.quartz import read_aws, read_quartz
from duetime.cadence.dialects.quartz_rule import rule_of
from duetime.cadence.dialects.spread import refuse_spread
from duetime.cadence.dialects.systemd import refuse_systemd
from duetime.cadence.window import ALWAYS
from duetime.cadence.words import shown
from duetime.errors import DefinitionError


def foreign_refusal(text: str) -> DefinitionError | None:
    """For text that has been refused already. None if it is no scheduler's that we know."""
    if len(text) > LONGEST_CRON:
        return None
    text = " ".join(text.split())
    return refuse_systemd(text) or refuse_spread(text) or _refuse_fields(text)


def _refuse_fields(text: str) -> DefinitionError | None:
    """Six bare fields are never read as another's, since some of them already have a meaning."""
    texts = text.split()
    if len(texts) == 6 and texts[5][:4].isdigit() and len(texts[5]) > 3 and "?" not in text:
        texts = _with_a_blank_day(["0", *texts])[1:]
    try:
        if len(texts) == 6 and "?" in (texts[2], texts[4]):
            ours = rule_of(read_aws(texts), ALWAYS).text
            return DefinitionError(
                f"{shown(text)} has the year last, as AWS's cron does, but six fields here begin"
                " with the seconds",
                f'For what AWS means by it, write "cron({" ".join(texts)})" or "{ours}".',
            )
        if len(texts) == 6 and "?" in (texts[3], texts[5]):
            ours = rule_of(read_quartz([*texts, "*"]), ALWAYS).text
            return DefinitionError(
                f"{shown(text)} is Quartz's cron, which is read only with all seven fields",
                f'Write "{ours}".',
            )
        if len(texts) == 7:
            texts = _with_a_blank_day(texts)
            meaning = rule_of(read_quartz(texts), ALWAYS).describe()
            return DefinitionError(
                f"the cron expression {shown(text)} has 7 fields, but not the ? that marks them as"
                " Quartz's",
                f'If it means "{meaning}", write "{" ".join(texts)}".',
            )
    except DefinitionError:
        pass
    return None


def _with_a_blank_day(texts: list[str]) -> list[str]:
    """Quartz's fields, with ? for the * of one day field."""
    blank = 5 if texts[5] == "*" else 3 if texts[3] == "*" else None
    return ["?" if place == blank else text for place, text in enumerate(texts)]
