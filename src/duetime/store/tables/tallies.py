"""What has been pruned from each queue, in numbers, so that counts outlive the rows."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from duetime.model.retention import Retention
from duetime.status import Status
from duetime.store.session import Queries, Row
from duetime.store.states import State

OCCURRENCES_TALLIED = 60

_PREFIX = "pruned:"


class Pruned(Row):
    """Firings of one instant that were pruned in one state."""

    occurrence_key: int
    instant: int
    state: State
    total: int


class PrunedTally(msgspec.Struct):
    retention: Retention | None = None
    """As of the last pruning."""
    totals: dict[Status, int] = {}
    newest: list[Pruned] = []
    """Of a schedule's newest pruned occurrences. Each is here whole, or not at all."""

    def add(self, pruned: Sequence[Pruned], *, by_occurrence: bool) -> None:
        for each in pruned:
            self.totals[each.state.status] = self.totals.get(each.state.status, 0) + each.total
        if not by_occurrence:
            return
        merged: Counter[tuple[int, int, State]] = Counter()
        for each in (*self.newest, *pruned):
            merged[each.occurrence_key, each.instant, each.state] += each.total
        oldest = sorted({key for key, _, _ in merged})[-OCCURRENCES_TALLIED:][0]
        self.newest = [Pruned(*group, n) for group, n in merged.items() if group[0] >= oldest]

    def at(self, instant: int) -> Counter[Status]:
        counts: Counter[Status] = Counter()
        for each in self.newest:
            if each.instant == instant:
                counts[each.state.status] += each.total
        return counts


class _Fact(Row):
    name: str
    value: str


class Tallies(Queries):
    def get(self, queue: str) -> PrunedTally:
        return self.of([queue])[queue]

    def of(self, queues: Iterable[str]) -> dict[str, PrunedTally]:
        names = {_PREFIX + queue: queue for queue in queues}
        query = "SELECT name, value FROM duetime_facts WHERE name IN_TEXTS(:names)"
        stored = {fact.name: fact.value for fact in self._db.load(_Fact, query, names=list(names))}
        return {
            queue: msgspec.json.decode(stored.get(name, "{}"), type=PrunedTally)
            for name, queue in names.items()
        }

    def rename(self, old: str, new: str) -> None:
        update = "UPDATE duetime_facts SET name = :new WHERE name = :old"
        self._db.run(update, old=_PREFIX + old, new=_PREFIX + new)

    def save(self, tallies: Mapping[str, PrunedTally]) -> None:
        """The caller has held the lock on pruning since it read them."""
        self._db.run(
            """INSERT INTO duetime_facts
               SELECT name, tally FROM ROWS(:rows, name TEXT, tally TEXT) n WHERE true
               ON CONFLICT (name) DO UPDATE SET value = excluded.value""",
            rows=[(_PREFIX + q, msgspec.json.encode(each).decode()) for q, each in tallies.items()],
        )
