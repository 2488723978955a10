"""What makes a firing that firing, and the id that spells it out.

An id is the firing's unique key in readable form, so looking one up needs no index of its own:

    bill@20261023T023000/acme    a local wall time, for the target acme
    poll@20261023T003000Z        an instant
    poll@20261023T003012.5Z-x    one more firing, outside the cadence
    timer-42-9f3c61d07a55        a durable timer
"""

import re
from datetime import UTC, datetime
from enum import IntEnum
from typing import NamedTuple

from duetime.cadence import Rule, Zone
from duetime.durations import DAY, HOUR, MINUTE
from duetime.times import parse_time, to_datetime

TIMER_QUEUE = "timer:"
"""Firings wait in queues: one for each schedule, and "timer:NAME" for each use case's timers."""
WIDEST_ZONES = 26 * HOUR
"""The longest from a wall time in one zone to the same in another."""


class Origin(IntEnum):
    """How a firing came to be. The numbers are stored."""

    PLANNED = 0
    REPLAYED = 1
    BACKFILLED = 2
    BY_HAND = 3
    TIMER_AT = 4
    TIMER_AFTER = 5


# An occurrence key is a time multiplied by four, plus its kind, so that kinds never collide.
_INSTANT, _WALL, _EXTRA = range(3)
_ZONE_OFFSETS = range(-12 * HOUR, 14 * HOUR + 1, 15 * MINUTE)
_SUFFIXES = ("Z", "", "Z-x")
_SCHEDULED_ID = re.compile(r"([^@]+)@(\d{8}T\d{6}(?:\.\d{1,6})?)(Z-x|Z|)(?:/(.+))?")
_TIMER_ID = re.compile(r"timer-(\d{1,18})-([0-9a-f]{12})")
_NOT_PLAIN = re.compile(r"[^A-Za-z0-9_.:/-]")


def is_timer_queue(queue: str) -> bool:
    return queue.startswith(TIMER_QUEUE)


def schedule_of(queue: str) -> str | None:
    return None if is_timer_queue(queue) else queue


def use_case_of(queue: str) -> str | None:
    """The use case whose timers wait in that queue. A schedule's queue has none."""
    return queue.removeprefix(TIMER_QUEUE) if is_timer_queue(queue) else None


def occurrence_key_of(rule: Rule, instant: int, zone: Zone) -> int:
    """Fixed-time cadences are keyed by wall time, so a change of zone cannot repeat a date."""
    return rule.wall(instant, zone) * 4 + _WALL if rule.fixed_time else instant * 4 + _INSTANT


def instant_with_key(rule: Rule, key: int, zone: Zone) -> int | None:
    """The inverse. None if the cadence has no such occurrence in that zone."""
    start = (rule.own_zone or zone).resolve(time_in(key)) if is_wall_time(key) else time_in(key)
    instant = rule.after(start - 1, zone)
    if instant is None or occurrence_key_of(rule, instant, zone) != key:
        return None
    return instant


def occurrence_keys_near(first: int, last: int) -> tuple[int, int]:
    """Bounds on the keys of those instants. A wall time is within a day of its instant."""
    return (first - DAY) * 4, (last + DAY) * 4 + _EXTRA


def wall_time_keys(instant: int) -> set[int]:
    """The keys that a fixed-time cadence could give it, in one zone or another."""
    return {(instant + offset) * 4 + _WALL for offset in _ZONE_OFFSETS}


def keys_in_any_zone(instant: int) -> set[int]:
    return {instant * 4 + _INSTANT, extra_key(instant), *wall_time_keys(instant)}


def extra_key(now: int) -> int:
    return now * 4 + _EXTRA


def is_wall_time(occurrence_key: int) -> bool:
    return occurrence_key % 4 == _WALL


def time_in(occurrence_key: int) -> int:
    """The instant, or the wall time."""
    return occurrence_key // 4


def is_extra(occurrence_key: int) -> bool:
    return occurrence_key % 4 == _EXTRA


class FiringKey(NamedTuple):
    schedule: str
    occurrence_key: int
    target: str
    """Empty for a global schedule."""

    def __str__(self) -> str:
        time, kind = divmod(self.occurrence_key, 4)
        stamp = to_datetime(time).isoformat()[:-6].replace("-", "").replace(":", "")
        target = f"/{_escape(self.target)}" if self.target else ""
        return f"{_escape(self.schedule)}@{stamp}{_SUFFIXES[kind]}{target}"


class TimerKey(NamedTuple):
    seq: int
    nonce: int
    """Random, since a row's number comes round again after a rollback, or in another database."""

    def __str__(self) -> str:
        return f"timer-{self.seq}-{self.nonce:012x}"


def firing_id(seq: int, queue: str, occurrence_key: int, target: str) -> str:
    if is_timer_queue(queue):
        return str(TimerKey(seq, occurrence_key))
    return str(FiringKey(queue, occurrence_key, target))


def parse_firing_id(text: str) -> FiringKey | TimerKey | None:
    from urllib.parse import unquote

    if timer := _TIMER_ID.fullmatch(text):
        return TimerKey(int(timer[1]), int(timer[2], 16))
    if not (found := _SCHEDULED_ID.fullmatch(text)) or not text.isprintable() or "%00" in text:
        return None
    name, stamp, suffix, target = found.groups("")
    try:
        time = parse_time(datetime.fromisoformat(stamp).replace(tzinfo=UTC))
    except ValueError:
        return None
    return FiringKey(unquote(name), time * 4 + _SUFFIXES.index(suffix), unquote(target))


def _escape(text: str) -> str:
    """Percent-encode, so that an id is safe in a shell, a header and a log."""
    return _NOT_PLAIN.sub(lambda char: "".join(f"%{b:02X}" for b in char[0].encode()), text)
