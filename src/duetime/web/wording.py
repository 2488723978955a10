"""Values in the words that the pages use."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial

from markupsafe import Markup

from duetime.cadence import load_zone
from duetime.durations import SECOND, roughly
from duetime.errors import worded
from duetime.operations.queries.paging import MOST_COUNTED
from duetime.operations.queries.recent import OccurrenceSummary
from duetime.operations.records import Firing, PastAttempt, is_snooze
from duetime.status import Status
from duetime.web.addresses import link

_QUOTED_OR_CODE = re.compile(
    r"""(?<!\w)('(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")(?!\w)"""  # Users' text, as repr quotes it.
    r"|`([^`\n]+)`"
    r"|(?<=: )(duetime [a-z]+ .+$)"
)
_ISO_TIME = re.compile(r"\b(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(?:\.\d+)?Z\b")
_FIRING_TO_OPEN = re.compile(r"(?<=open the firing )(\S+)(?=\.(?: |$))")


def stamp(time: datetime) -> str:
    return time.isoformat(" ")[:19]


def zoned(time: datetime, zone: str = "UTC") -> str:
    """The one format for times. One with no zone is a local time that several zones share."""
    return f"{stamp(in_zone(time, zone))} {zone}" if time.tzinfo else f"{stamp(time)} local time"


def retimed(text: str) -> str:
    """With the times in one of our messages put in the pages' format."""
    return _ISO_TIME.sub(r"\1 \2 UTC", text)


def in_zone(time: datetime, zone: str) -> datetime:
    return time.astimezone(load_zone(zone).tzinfo)


def relative(time: datetime, now: datetime) -> str:
    micros = (time - now) // timedelta(microseconds=1)
    if abs(micros) < SECOND:
        return "now"
    return f"in {_spaced(micros)}" if micros > 0 else f"{_spaced(micros)} ago"


def seconds(length: float) -> str:
    if length >= 60:
        return _spaced(round(length * SECOND))
    return f"{length:.3g}s" if length >= 0.9995 else f"{length * 1000:.0f}ms"


def took(run: Firing | PastAttempt) -> str:
    assert run.started_at and run.finished_at
    return seconds((run.finished_at - run.started_at).total_seconds())


def capped(count: int) -> str:
    return f"{MOST_COUNTED:,}+" if count > MOST_COUNTED else f"{count:,}"


def counts_of(outcome: OccurrenceSummary) -> Iterator[tuple[str, str, str]]:
    """For each of a fan-out's counts: the status that lists it, its look, and its label."""
    for status, count in sorted(outcome.counts.items()):
        retries = outcome.retries if status == Status.PENDING else 0
        is_cut, words = status in outcome.at_least, status
        if retries:
            has_more = outcome.may_have_more_retries and (is_cut or retries < count)
            yield status, "retrying", f"{_number(retries, has_more)} retrying"
            words = "pending or retrying" if has_more else status
        if count > retries:
            yield status, status, f"{_number(count - retries, is_cut)} {words}"


def _number(count: int, is_cut: bool) -> str:
    return f"{min(count, MOST_COUNTED):,}+" if is_cut else f"{count:,}"


def caption(outcome: OccurrenceSummary) -> str:
    return f"{zoned(outcome.at)}: {look_of(outcome)}"


def look_of(outcome: OccurrenceSummary) -> str:
    is_unfinished = outcome.status in (Status.PENDING, Status.RUNNING)
    return "retrying" if outcome.retrying and is_unfinished else outcome.status


def standing(firing: Firing) -> str:
    """Its status, which for a pending one that has run says why it waits."""
    if firing.status is Status.PENDING and is_snooze(firing.reason):
        return "snoozed"
    return "retrying" if firing.status is Status.PENDING and firing.error else firing.status


def tally(outcomes: list[OccurrenceSummary]) -> str:
    """A strip of outcomes, for those who do not see it."""
    counts = Counter(map(look_of, outcomes))
    told = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    return f"{told}. The latest: {look_of(outcomes[-1])}."


def prose(message: object, name: str | None = None, *, program: str) -> Markup:
    """One of our messages, which may quote users' text.

    Commands are set apart, and a firing to open and the first mention of `name` are links.
    """
    text = worded(message, "page")
    if name and (mention := re.search(rf"(?<!\S){re.escape(name)}(?![\w-])", text)):
        anchor = Markup('<a class="name" href="{}">{}</a>').format(
            link("schedule", name=name), name
        )
        before, after = text[: mention.start()], text[mention.end() :]
        return prose(before, program=program) + anchor + prose(after, program=program)
    # The split gives plain text, then what was quoted, then the two kinds of command.
    as_code = partial(_code, program=program)
    forms: list[Callable[[str], str]] = [_plain, str, as_code, as_code]
    parts = _QUOTED_OR_CODE.split(text)
    return Markup().join(forms[n % 4](part) for n, part in enumerate(parts) if part)


def _plain(text: str) -> Markup:
    anchor = Markup('<a href="{}">{}</a>')
    return Markup().join(
        anchor.format(link("firing", id=part), part) if n % 2 else retimed(part)
        for n, part in enumerate(_FIRING_TO_OPEN.split(text))
    )


def _code(text: str, program: str) -> Markup:
    if text.startswith("duetime "):
        text = program + text.removeprefix("duetime")
    return Markup("<code>{}</code>").format(text)


def _spaced(micros: int) -> str:
    return re.sub(r"(?<=[a-z])(?=\d)", " ", roughly(micros))
