"""Turning a begun fan-out into firings: just in time, in hash order, a few thousand at once.

Rows are then written, claimed and finished in the same order, and few are unfinished at a time.
"""

from collections.abc import Callable

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.planning.planner import log_dropped
from duetime.engine.planning.target_sync import run_catch_ups
from duetime.engine.planning.tenant_reader import TenantReader
from duetime.engine.service import AGAIN, Service
from duetime.model.identity import Origin
from duetime.model.planning import Dropped, Occurrence
from duetime.model.spread import PLACES
from duetime.model.target import TENANTS
from duetime.store.tables.expansions import Expansion
from duetime.store.tables.firings import NewFiring
from duetime.store.tables.ledger import Entry, dropped_entry
from duetime.store.tables.targets import Audience
from duetime.store.transaction import Transaction

TARGETS_AT_ONCE = 2_000
LOOKAHEAD = SECOND
_EXPANSIONS_AT_ONCE = 100
_SHORTEST_WAIT = 100 * MILLISECOND


class Expander(Service):
    poll = 2 * SECOND

    def __init__(
        self, context: RunnerContext, tenants: TenantReader, on_made: Callable[[], None]
    ) -> None:
        super().__init__()
        self.is_backlogged = False
        self._context = context
        self._tenants = tenants
        self._on_made = on_made

    def step(self) -> int | None:
        declared = self._context.model.schedules
        with self._context.read() as tx:
            catching_up = tx.catch_ups.schedules()
            waits = {name: wait for name, wait in tx.expansions.waits() if name in declared}
        self.is_backlogged = False
        if catching_up:
            with self._context.transaction() as tx:
                dropped = run_catch_ups(tx)
            self._announce(dropped)
        for name in [name for name, wait in waits.items() if wait <= 0]:
            grace = declared[name].grace
            # Catch-ups go first, since they are for older instants.
            progressed = self._expand(name, grace, only_attend=name in catching_up)
            waits[name] = AGAIN if progressed else max(grace // 2, _SHORTEST_WAIT)
        return AGAIN if catching_up else min(waits.values(), default=None)

    def _expand(self, name: str, grace: int, *, only_attend: bool) -> bool:
        dropped: list[Entry] = []
        with self._context.transaction() as tx:
            expansions = tx.expansions.due(name, tx.now, _EXPANSIONS_AT_ONCE)
            tx.expansions.attend(name, unless_since=tx.now - grace // 4, if_since=tx.now - grace)
            enough = 2 * TARGETS_AT_ONCE
            if only_attend or tx.firings.backlog(name, enough, with_parked=False) >= enough:
                self.is_backlogged = True
                return False
            room = TARGETS_AT_ONCE
            for expansion in expansions:
                fan_out = _FanOut(tx, expansion)
                is_beginning = fan_out.group == TENANTS and not expansion.place
                if is_beginning and self._tenants.is_awaited(tx):
                    break
                tx.targets.lock(fan_out.group, shared=True)
                dropped += fan_out.drop_what_an_outage_covered()
                room -= max(1, fan_out.advance(room))
                if room <= 0:
                    break
            tx.ledger.record(dropped)
        self._announce(dropped)
        return room < TARGETS_AT_ONCE or not expansions

    def _announce(self, dropped: list[Entry]) -> None:
        self._on_made()
        log_dropped(dropped)


class _FanOut:
    """One expansion, within one transaction."""

    def __init__(self, tx: Transaction, row: Expansion) -> None:
        self._tx, self._row, self._place = tx, row, row.place
        self._schedule = schedule = tx.schedules.definition(row.revision)
        self._spread = schedule.spread
        self._occurrence = Occurrence(
            schedule, row.revision, row.zone, row.instant, row.occurrence_key, Origin(row.origin)
        )
        self._audience = Audience.of(self._occurrence)
        self.group = self._audience.group

    def drop_what_an_outage_covered(self) -> list[Entry]:
        row, schedule = self._row, self._schedule
        on_time_from = self._tx.now - schedule.grace
        may_drop = schedule.on_misfire == "skip" and row.origin == Origin.PLANNED
        if not may_drop or max(row.attended_at, row.due_at) >= on_time_from:
            return []
        start, self._place = self._place, self._spread.places_due(on_time_from - 1 - row.instant)
        missed = sum(
            self._tx.targets.count_among(self._audience, hashes)
            for hashes in self._spread.hashes(start, self._place)
        )
        if not missed:
            return []
        dropped = Dropped(
            row.instant, row.instant, 1, f"missed for {missed:,} targets (on_misfire skip)"
        )
        which: dict[str, object] = {"places": [start, self._place]}
        return [dropped_entry(row.schedule, dropped, zone=self._audience.zone, targets=which)]

    def advance(self, room: int) -> int:
        """Make the firings that are due, about `room` at most. Returns how much room it took."""
        tx, row, spread = self._tx, self._row, self._spread
        left = room
        for hashes in spread.hashes(
            self._place, spread.places_due(tx.now + LOOKAHEAD - row.instant)
        ):
            last = tx.targets.nth_hash(self._audience, hashes, left - 1)
            chunk = hashes if last is None else range(hashes.start, last + 1)
            made = self._make_firings(chunk)
            self._place += len(chunk)
            left -= made if last is None else left
            if left <= 0:
                break
        for hashes in spread.hashes(self._place, PLACES):
            if (first := tx.targets.nth_hash(self._audience, hashes, 0)) is not None:
                due_at = row.instant + spread.offset(spread.place(first))
                tx.expansions.advance(row.seq, self._place, due_at)
                break
        else:
            tx.expansions.finish([row.seq])
        return room - left

    def _make_firings(self, hashes: range) -> int:
        if not self._schedule.scatter:
            return self._tx.expansions.make_firings(self._occurrence, self._audience, hashes)
        targets = self._tx.targets.among(self._audience, hashes)
        self._tx.firings.insert([NewFiring.of(self._occurrence, target) for target in targets])
        return len(targets)
