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
        self._is_cut_short: dict[str, bool] = {}

    def room(self, queue: str, wanted: int) -> int:
        shares = (self._shares.get(name, {}).get(queue, 0) for name in self._names.get(queue, ()))
        return min([wanted, *shares])

    def take(self, queue: str, wanted: int) -> int:
        """Returns how many may start."""
        allowed = self.room(queue, wanted)
        if queue in self._names:
            self._taken[queue], self._is_cut_short[queue] = allowed, allowed < wanted
        return allowed

    def write(self) -> dict[str, Hold]:
        """Call last, so that the starts are dated late. Returns a hold for each queue cut short."""
        if not self._names:
            return {}
        now = self._tx.session.refresh_now() if self._taken.total() else self._tx.now
        for name, usage in self._usage.items():
            if (total := self._taken_of(name)) and (rates := self._rates(name)):
                usage.add(total, rates, now)
        holds = {
            queue: self._hold(queue, now) for queue, is_cut in self._is_cut_short.items() if is_cut
        }
        for queue in self._is_cut_short:
            until = now + holds[queue].length + _TURN_KEPT_FOR if queue in holds else 0
            for name in self._usage.keys() & self._names[queue]:
                self._usage[name].note_turn(
                    queue, was_served=self._taken[queue] > 0, waits_until=until
                )
        self._tx.limits.save(self._usage)
        return holds

    def _rates(self, name: str) -> list[Rate]:
        return [each.rate for each in self._versions[name] if each.rate]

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

    def _hold(self, queue: str, now: int) -> Hold:
        """With room left over, it was another's turn: a queue that got some may ask again now."""
        holds = [Hold(0 if self._taken[queue] else _WHILE_ANOTHER_CLAIMS)]
        for name in self._usage.keys() & self._names[queue]:
            wait = max((self._usage[name].wait(rate, now) for rate in self._rates(name)), default=0)
            is_agreed = (
                len({(each.rate, each.max_concurrency) for each in self._versions[name]}) == 1
            )
            holds.append(Hold(wait if is_agreed else min(wait, _WHILE_RUNNERS_DISAGREE)))
            if (
                (places := self._places[name]) is not None
                and places <= self._taken_of(name)
                and not wait
            ):
                holds.append(Hold(POLL, is_for_an_ending=True))
        return max(holds)
