"""Letting firings past their limits, within the transaction that claims them."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.running.ready_queues import POLL
from duetime.model.declared import Model
from duetime.model.limits import Limit, Rate
from duetime.store.transaction import Transaction

_WHILE_ANOTHER_CLAIMS = 10 * MILLISECOND
_TURN_KEPT_FOR = SECOND
"""Past the time at which a waiting queue should be back. Its runner may have died."""
_WHILE_RUNNERS_DISAGREE = SECOND


class Hold(NamedTuple):
    """How long a queue has no chance."""

    length: int
    is_for_an_ending: bool = False
    """Whether it is only a guess, since the queue waits for running work to end."""


def start_within(model: Model, queue: str) -> float | None:
    """Seconds. A rate counts claims, so under one little is claimed ahead."""
    rates = (model.limits[name].rate for name in model.limits_of(queue)) if model.limits else ()
    return min((rate.margin / 2 / SECOND for rate in rates if rate), default=None)


def is_rate_spent(tx: Transaction, model: Model, queue: str) -> bool:
    """Whether none of its firings could start for some time, however many places came free."""
    rates = {name: rate for name in model.limits_of(queue) if (rate := model.limits[name].rate)}
    usage = tx.limits.usage(rates) if rates else {}
    return any(each.wait(rates[name], tx.now) > SECOND for name, each in usage.items())


class LimitGate:
    """It touches the database only for queues that have a limit.

    All the versions that live runners declare apply, so during a deploy the strictest holds.
    """

    def __init__(self, tx: Transaction, model: Model, queues: Iterable[str]) -> None:
        self._tx = tx
        self._names = {q: ns for q in queues if (ns := model.limits_of(q))} if model.limits else {}
        names = sorted({name for each in self._names.values() for name in each})
        self._usage = tx.limits.usage(names, lock=True) if names else {}
        declared = tx.limits.declared(self._usage) if self._usage else {}
        self._versions = {n: {model.limits[n], *declared.get(n, ())} for n in self._usage}
        self._places = {name: self._free_places(each) for name, each in self._versions.items()}
        self._shares = {name: self._divide(name) for name in self._usage}
        self._taken: Counter[str] = Counter()
        self._wanted: dict[str, int] = {}

    def room(self, queue: str, wanted: int) -> int:
        return min([wanted, *(self._share(name, queue) for name in self._names.get(queue, ()))])

    def take(self, queue: str, wanted: int) -> int:
        """Returns how many may start."""
        allowed = self.room(queue, wanted)
        if queue in self._names:
            self._taken[queue], self._wanted[queue] = allowed, wanted
        return allowed

    def write(self) -> dict[str, Hold]:
        """Call last, so that the starts are dated late. Returns a hold for each queue cut short."""
        if not self._names:
            return {}
        now = self._tx.session.refresh_now() if self._taken.total() else self._tx.now
        for name, usage in self._usage.items():
            if (total := self._taken_of(name)) and (rates := self._rates(name)):
                usage.add(total, rates, now)
        holds = {}
        for queue, wanted in self._wanted.items():
            names = self._names[queue]
            own = {n: self._hold(n, queue, now) for n in names if self._share(n, queue) < wanted}
            if own:
                holds[queue] = max(own.values())
            for name in self._usage.keys() & names:
                # It keeps its turn only on the limit that holds it longest, or others would starve.
                is_waiting = name in own and own[name] == holds[queue]
                until = now + own[name].length + _TURN_KEPT_FOR if is_waiting else 0
                had_turn = self._share(name, queue) > 0
                self._usage[name].note_turn(queue, had_turn=had_turn, waits_until=until)
        self._tx.limits.save(self._usage)
        return holds

    def _share(self, name: str, queue: str) -> int:
        """It has none of a limit that another transaction has locked."""
        return self._shares.get(name, {}).get(queue, 0)

    def _rates(self, name: str) -> list[Rate]:
        return [each.rate for each in self._versions.get(name, ()) if each.rate]

    def _free_places(self, versions: set[Limit]) -> int | None:
        most = min(
            (each.max_concurrency for each in versions if each.max_concurrency), default=None
        )
        return None if most is None else most - self._tx.limits.count_running(versions)

    def _divide(self, name: str) -> dict[str, int]:
        usage, now, places = self._usage[name], self._tx.now, self._places[name]
        usage.forget_the_future(now)
        rooms = [usage.room(rate, now) for rate in self._rates(name)]
        asking = [queue for queue, names in self._names.items() if name in names]
        return usage.shares(min(rooms if places is None else [*rooms, places]), asking, now)

    def _taken_of(self, name: str) -> int:
        return sum(count for queue, count in self._taken.items() if name in self._names[queue])

    def _hold(self, name: str, queue: str, now: int) -> Hold:
        waits = (self._usage[name].wait(rate, now) for rate in self._rates(name))
        if wait := max(waits, default=0):
            is_agreed = len(set(map(str, self._versions[name]))) == 1
            return Hold(wait if is_agreed else min(wait, _WHILE_RUNNERS_DISAGREE))
        if (places := self._places.get(name)) is not None and places <= self._taken_of(name):
            return Hold(POLL, is_for_an_ending=True)
        # There is room left over, so it was another's turn. One that got some may ask again now.
        return Hold(0 if self._taken[queue] else _WHILE_ANOTHER_CLAIMS)
