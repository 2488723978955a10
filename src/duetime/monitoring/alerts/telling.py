"""What one channel has yet to be told of the alerts, and when it may be."""

from typing import Literal, NamedTuple

import msgspec

from duetime.durations import HOUR, MINUTE
from duetime.store.tables.alerts import NO_QUEUE, AlertRow, Trouble

_REMINDERS = (10 * MINUTE, HOUR, 4 * HOUR, 12 * HOUR)
"""The waits between them. The last repeats, so a nightly failure is told of each night."""


class Told(msgspec.Struct, array_like=True):
    total: int
    is_over: bool
    messages: int
    at: int


class News(NamedTuple):
    alert: AlertRow
    stage: Literal["new", "reminder", "over"]
    more: int
    """How many of its cases the channel has not heard of."""
    due_at: int


def news_of(alert: AlertRow, told: Told | None) -> News | None:
    """A reminder is due only if there is more to count."""
    more = max(0, alert.total - (told.total if told else 0))
    if told is None or alert.kind is Trouble.OUTPUT:
        return News(alert, "new", more, 0) if more else None
    if alert.ended_at is not None and alert.queue != NO_QUEUE:
        return None if told.is_over else News(alert, "over", more, 0)
    wait = _REMINDERS[min(told.messages, len(_REMINDERS)) - 1]
    return News(alert, "reminder", more, told.at + wait) if more else None


def once_told(news: News, told: Told | None, now: int) -> Told:
    messages = 1 + (told.messages if told else 0)
    return Told(news.alert.total, news.alert.ended_at is not None, messages, now)
