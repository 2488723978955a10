"""How much of a limit is used, and whose turn comes next."""

from collections.abc import Collection, Iterable

import msgspec

from duetime.durations import MINUTE
from duetime.model.limits import Rate

_ENTRIES_PER_PERIOD = 200
_LONGEST_TRANSACTION = MINUTE
"""`now` is the start of one, and another runner may have claimed since."""


class _Starts(msgspec.Struct, array_like=True):
    """They all count from `last`, so merging entries can only make the limit stricter."""

    first: int
    last: int
    total: int


class Usage(msgspec.Struct):
    """All runners share it, and change it under its row's lock."""

    starts: list[_Starts] = []
    """Oldest first."""
    turns: dict[str, int] = {}
    """Queues in the order of their turns, each with the time until which it is known to wait."""

    def room(self, rate: Rate, now: int) -> int:
        return rate.starts - sum(each.total for each in self._counting(rate, now))

    def wait(self, rate: Rate, now: int) -> int:
        """Until there is room for one more."""
        room, free_at = self.room(rate, now), now
        for each in self._counting(rate, now):
            if room > 0:
                break
            room, free_at = room + each.total, each.last + rate.period + rate.margin
        return free_at - now

    def forget_the_future(self, now: int) -> None:
        """After the clock is set back, starts count for one period more and no longer."""
        for each in (each for each in self.starts if each.last > now + _LONGEST_TRANSACTION):
            each.first, each.last = min(each.first, now), min(each.last, now)

    def add(self, total: int, rates: Collection[Rate], now: int) -> None:
        longest = max(rates, key=lambda rate: rate.period)
        finest = min(rate.period for rate in rates) // _ENTRIES_PER_PERIOD
        self.starts = self._counting(longest, now)
        if self.starts and now - self.starts[-1].first <= finest:
            self.starts[-1].last = max(now, self.starts[-1].last)
            self.starts[-1].total += total
        else:
            self.starts.append(_Starts(now, now, total))

    def shares(self, room: int, asking: Iterable[str], now: int) -> dict[str, int]:
        """Divide the room among those that ask now and those that wait, on any runner."""
        asking = dict.fromkeys(asking)
        self.turns = {queue: 0 for queue in asking if queue not in self.turns} | self.turns
        line = [queue for queue, until in self.turns.items() if queue in asking or until > now]
        each, spare = divmod(max(0, room), len(line))
        return {queue: each + (place < spare) for place, queue in enumerate(line)}

    def note_turn(self, queue: str, *, had_turn: bool, waits_until: int) -> None:
        if had_turn:
            del self.turns[queue]
        self.turns[queue] = waits_until

    def _counting(self, rate: Rate, now: int) -> list[_Starts]:
        return [each for each in self.starts if each.last + rate.period + rate.margin > now]
