"""No Lua handler runs twice, and each object's every minute has a true record."""

from collections import Counter
from typing import NamedTuple

from tests.simulator.model.history import MINUTE

SCHEDULE = "object_logic/tick.lua:tick"
OBJECTS = [str(number) for number in range(12)]

_CALLS = {"completed": {1}, "skipped": {0}, "pending": {0}}


class GameLog(NamedTuple):
    calls: Counter[str]
    """By firing id."""
    undone: set[str]
    """The firings of which a failover lost a commit, and which may so run again."""


def wrong_calls(records, log):
    for firing in records.firings:
        count, is_ours = (
            log.calls[firing.id],
            firing.queue == SCHEDULE and firing.id not in log.undone,
        )
        if is_ours and count not in _CALLS.get(firing.status, {0, 1}):
            yield f"{firing.id} is {firing.status}, and its handler ran {count} times"


def unaccounted(records, since, horizon):
    made = {(f.target, f.instant) for f in records.firings if f.queue == SCHEDULE}
    drops = [drop for drop in records.drops if drop.schedule == SCHEDULE]
    for minute in range(since // MINUTE * MINUTE + MINUTE, horizon, MINUTE):
        missing = [object for object in OBJECTS if (object, minute) not in made]
        if missing and not any(drop.first <= minute <= drop.last for drop in drops):
            yield f"#{missing[0]} has no firing in the minute {minute}"
