"""What each channel must have been told, going by the firings and the ledger."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from tests.simulator.model.history import MINUTE

RUNNERS = "runners"
"""What an alert about a dead runner is about. No record outlasts one, so its count is not known."""

_FIRST_REMINDER = 10 * MINUTE


class Commit(NamedTuple):
    at: int
    number: int


class Failed(NamedTuple):
    """For good, and not by a crash."""

    at: int
    queue: str


class Item(NamedTuple):
    """What a message says of one alert."""

    alert: int
    subject: tuple[str, str]
    """The queue and the kind of trouble."""
    stage: str
    total: int
    more: int

    def repeats(self, other):
        if self.alert != other.alert:
            return False
        told_of_both = min(self.total, other.total) - max(
            self.total - self.more, other.total - other.more
        )
        return told_of_both > 0 or self.stage == other.stage == "over"


@dataclass
class Sending:
    """One runner's turn at a channel. It has items if a message arrived."""

    channel: str
    runner: int
    claimed: Commit
    noted: Commit | None = None
    lost_its_lease: bool = False
    """Whether it had none when a later turn began, and had yet to note this one."""
    items: Sequence[Item] = ()
    arrived_at: int = 0


def _troubles(events, records):
    """By subject, how many cases there were."""
    cases = Counter((each.queue, "failed") for each in events if isinstance(each, Failed))
    for firing in records.firings:
        cases[firing.queue, "crashed"] += firing.crashes
    for drop in records.drops:
        if "paused" not in drop.reason and "was removed" not in drop.reason:
            cases[drop.schedule, "dropped"] += drop.total or 1
    return +cases


class AlertAudit:
    def __init__(self, channels, sendings, events, records, alerts):
        """`alerts` gives each stored one's subject and total."""
        self._channels, self._alerts = channels, alerts
        self._troubles = _troubles(events, records)
        self._messages = sorted((s for s in sendings if s.items), key=lambda s: s.arrived_at)
        self._kept = {event for event in events if isinstance(event, Commit)}

    def mistakes(self, burst):
        found = []
        for channel in self._channels:
            sure = [m for m in self._messages if m.channel == channel and not self._allowance(m)]
            for (i, first), (j, second) in combinations(enumerate(sure), 2):
                gap = second.arrived_at - first.arrived_at
                if j - i + 1 > burst + gap / MINUTE:
                    found.append(f"{channel} got {j - i + 1} messages in {gap / MINUTE:.1f}m")
                for item in second.items:
                    earlier = [each for each in first.items if each.alert == item.alert]
                    if any(map(item.repeats, earlier)):
                        found.append(f"{channel} was told twice: {earlier[0]}, then {item}")
                    elif earlier and item.stage == "reminder" and gap < _FIRST_REMINDER:
                        found.append(f"{channel} was reminded too soon: {item}")
        return found

    def untold(self):
        found = []
        for channel in self._channels:
            items = (item for m in self._messages if m.channel == channel for item in m.items)
            heard, told = {(item.alert, item.total) for item in items}, Counter()
            for id, (subject, total) in self._alerts.items():
                if (id, total) not in heard:
                    found.append(f"{channel} was never told that {subject} came to {total}")
                told[subject] += total
            found += (
                f"{channel} has a count of {told[each]} for {each}, not {self._troubles[each]}"
                for each in sorted(told | self._troubles)
                if told[each] != self._troubles[each] and each[0] != RUNNERS
            )
        return found

    def tally(self):
        tally = Counter({"messages": len(self._messages)})
        for (_, kind), total in self._troubles.items():
            tally[f"told of: {kind}"] += total
        for place, message in enumerate(self._messages):
            tally.update(f"items: {item.stage}" for item in message.items)
            for earlier in self._messages[:place]:
                if earlier.channel == message.channel and any(
                    a.repeats(b) for a in earlier.items for b in message.items
                ):
                    why = self._allowance(earlier) or self._allowance(message)
                    tally[f"repeats after {why}"] += 1
                    break
        return tally

    def _allowance(self, message):
        """Why the runners may not know that it was sent."""
        if {message.claimed, message.noted or message.claimed} - self._kept:
            return "a failover"
        return "a lost lease" if message.lost_its_lease else None
