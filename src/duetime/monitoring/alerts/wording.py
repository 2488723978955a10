"""What an alert says: what, when, for whom, why, and what to run next."""

from textwrap import indent
from typing import NamedTuple

from duetime.durations import SECOND
from duetime.engine.running.handlers import work_for
from duetime.errors import printable, worded
from duetime.model.declared import Model
from duetime.monitoring.alerts.channel import Message, Tone
from duetime.monitoring.alerts.telling import News
from duetime.operations import steps
from duetime.operations.phrases import command, subject_of
from duetime.store.tables.alerts import NO_QUEUE, Trouble
from duetime.times import format_time

PREFIX = "[duetime] "
_MOST_IN_FULL, _MOST_NAMED = 3, 20
_HEAD, _TAIL, _WIDEST = 6, 14, 200


class _Words(NamedTuple):
    at_first: str
    as_a_reminder: str
    case: str
    cases: str


_WORDS = {
    Trouble.FAILED: _Words("failed", "is still failing", "failure", "failures"),
    Trouble.CRASHED: _Words("lost its runner", "is still losing its runners", "crash", "crashes"),
    Trouble.DROPPED: _Words(
        "missed its time", "is still missing its times", "dropped instant", "dropped instants"
    ),
    Trouble.OUTPUT: _Words("wrote output", "", "run with output", "runs with output"),
}


def message_about(news: list[News], model: Model) -> Message:
    """Bad news comes first, and work before runners."""
    news = sorted(news, key=lambda n: (_tone(n) != "failure", n.alert.queue == NO_QUEUE))
    parts = [_in_full(each, model) for each in news[:_MOST_IN_FULL]]
    if rest := news[_MOST_IN_FULL:]:
        lines = [f"- {_headline(each)}" for each in rest[:_MOST_NAMED]]
        lines += [f"- and {len(rest) - _MOST_NAMED:,} more"] * (len(rest) > _MOST_NAMED)
        parts.append("\n".join(["Also:", *lines, f"To see them all: {command('status')}"]))
    others = f", and {len(news) - 1:,} more" if len(news) > 1 else ""
    return Message(PREFIX + _headline(news[0]) + others, "\n\n".join(parts), _tone(news[0]))


def to_the_second(time: int) -> str:
    return format_time(time - time % SECOND)


def _tone(news: News) -> Tone:
    if news.stage == "over":
        return "success"
    return "info" if news.alert.kind is Trouble.OUTPUT else "failure"


def _cases(news: News, count: int) -> str:
    words = _WORDS[news.alert.kind]
    return f"{count:,} {words.case if count == 1 else words.cases}"


def _headline(news: News) -> str:
    alert, words = news.alert, _WORDS[news.alert.kind]
    if alert.queue == NO_QUEUE:
        return f"runner {printable(alert.example.text)} crashed or fell silent"
    what = {"new": words.at_first, "reminder": words.as_a_reminder, "over": "has recovered"}
    return f"{printable(subject_of(alert.queue))} {what[news.stage]}"


def _in_full(news: News, model: Model) -> str:
    alert, example = news.alert, news.alert.example
    since = f"{_cases(news, alert.total)} since {to_the_second(alert.began_at)}"
    if news.stage == "over":
        when = f"When: {to_the_second(alert.ended_at or 0)}"
        return "\n".join([f"{_headline(news)}, after {since}.", when, *_dead_letters(news)])
    lines = [f"{_headline(news)}."]
    if alert.kind is Trouble.OUTPUT:
        lines += [f"There have been {_cases(news, news.more)}. The latest:"] * (news.more > 1)
    elif news.stage == "reminder":
        lines.append(f"There have been {since}, {news.more:,} of them new. The latest:")
    elif alert.total > 1:
        lines.append(f"There have been {since}. The latest:")
    lines += (f"{name}: {printable(value)}" for name, value in _facts(news, model) if value)
    if alert.queue != NO_QUEUE:
        is_whole = alert.kind is Trouble.OUTPUT
        lines += ["", indent(example.text if is_whole else _excerpt(example.text), "    "), ""]
    lines += _next_steps(news, model)
    if alert.ended_at is not None and alert.queue != NO_QUEUE:
        lines.append(f"It has recovered since, at {to_the_second(alert.ended_at)}.")
    return "\n".join(lines)


def _facts(news: News, model: Model) -> list[tuple[str, str | None]]:
    alert, example = news.alert, news.alert.example
    times = dict.fromkeys(format_time(t) for t in (example.first, example.last) if t is not None)
    fate = "to run again" if example.will_rerun else "discarded"
    fate = "a dead letter" if example.is_dead else fate
    work = work_for(model, alert.queue)
    return [
        ("Command", work.shown_as if work else None),
        ("When", to_the_second(alert.last_at)),
        ("Instant", " to ".join(times)),
        ("Target", example.target),
        ("Firing", example.firing),
        ("It is now", fate if example.firing and alert.kind is not Trouble.OUTPUT else None),
    ]


def _excerpt(text: str) -> str:
    """The cause is often the first line, and the verdict the last."""
    lines = [line[:_WIDEST] for line in text.splitlines()]
    if len(lines) > _HEAD + _TAIL + 1:
        lines[_HEAD:-_TAIL] = ["[...]"]
    return "\n".join(lines)


def _next_steps(news: News, model: Model) -> list[str]:
    alert, example = news.alert, news.alert.example
    if example.firing:
        lines = [f"To see it all: {command('firings', 'show', example.firing)}"]
        if not example.will_rerun and alert.kind is not Trouble.OUTPUT:
            lines.append(f"To run it again: {command('firings', 'retry', example.firing)}")
        return lines + (_dead_letters(news) if alert.total > 1 else [])
    if alert.queue == NO_QUEUE or example.first is None or example.last is None:
        return [f"To see how the others are: {command('report')}"]
    name = alert.queue
    while name in model.schedules and (upstream := model.schedules[name].after):
        name = upstream
    span = "--from", format_time(example.first), "--to", format_time(example.last)
    return [f"To run it after all: {command('schedules', 'backfill', name, *span)}"]


def _dead_letters(news: News) -> list[str]:
    if not news.alert.example.is_dead:
        return []
    listing = worded(steps.listing(news.alert.queue, "dead"), "cli")
    return [f"To see any dead letters that are left: {listing}"]
