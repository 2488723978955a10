"""Values in the words that the pages use."""

import re
from collections import Counter
from datetime import datetime, timedelta

from markupsafe import Markup

from duetime.cadence import load_zone
from duetime.durations import SECOND, roughly
from duetime.errors import worded
from duetime.operations.queries.recent import MOST_COUNTED, OccurrenceSummary
from duetime.operations.records import Firing, PastAttempt
from duetime.web.addresses import link

_QUOTED_OR_CODE = re.compile(
    r"""(?<!\w)('(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")(?!\w)"""  # Users' text, as repr quotes it.
    r"|`([^`\n]+)`"
    r"|(?<=: )(duetime [a-z]+ .+$)"
)


def stamp(time: datetime) -> str:
    return time.isoformat(" ")[:19]


def brief(time: datetime, now: datetime) -> str:
    """No more of the date than it takes to tell."""
    clock = f"{time:%H:%M:%S}".removesuffix(":00")
    if time.date() == now.date():
        return clock
    return f"{time:%a} {clock}" if abs(time - now).days < 6 else f"{time.date()} {clock}"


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


def count_of(outcome: OccurrenceSummary, status: str) -> str:
    count = outcome.counts[status]
    return f"{min(count, MOST_COUNTED):,}+" if status in outcome.at_least else f"{count:,}"


def caption(outcome: OccurrenceSummary) -> str:
    return f"{stamp(outcome.at)}: {outcome.status}"


def tally(outcomes: list[OccurrenceSummary]) -> str:
    """A strip of outcomes, for those who do not see it."""
    counts = Counter(outcome.status for outcome in outcomes)
    told = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    return f"{told}. The latest: {outcomes[-1].status}."


def prose(message: object, name: str | None = None, *, program: str) -> Markup:
    """One of our messages, which may quote users' text.

    Commands are set apart, and the first mention of the schedule `name` is a link to it.
    """
    text = worded(message, "page")
    if name and (mention := re.search(rf"(?<!\S){re.escape(name)}(?![\w-])", text)):
        anchor = Markup('<a class="name" href="{}">{}</a>').format(
            link("schedule", name=name), name
        )
        before, after = text[: mention.start()], text[mention.end() :]
        return prose(before, program=program) + anchor + prose(after, program=program)
    parts = _QUOTED_OR_CODE.split(text)
    return Markup().join(_code(p, program) if n % 4 > 1 else p for n, p in enumerate(parts) if p)


def _code(text: str, program: str) -> Markup:
    if text.startswith("duetime "):
        text = program + text.removeprefix("duetime")
    return Markup("<code>{}</code>").format(text)


def _spaced(micros: int) -> str:
    return re.sub(r"(?<=[a-z])(?=\d)", " ", roughly(micros))
