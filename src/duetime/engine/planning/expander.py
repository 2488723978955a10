"""Turning a begun fan-out into firings: just in time, in order, a few thousand at once.

Rows are then written, claimed and finished in the same order, and few are unfinished at a time.
"""

from collections.abc import Callable

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.overload_log import OverloadLog
from duetime.engine.planning.catch_ups import run_catch_ups
from duetime.engine.planning.drops import record_with_followers
from duetime.engine.planning.fan_outs import FanOut
from duetime.engine.planning.planner import log_dropped
from duetime.engine.planning.tenant_reader import TenantReader
from duetime.engine.service import AGAIN, Service
from duetime.model.target import TENANTS
from duetime.store.tables.ledger import Entry

TARGETS_AT_ONCE = 2_000
_EXPANSIONS_AT_ONCE = 100
_SHORTEST_WAIT = 100 * MILLISECOND


class Expander(Service):
    poll = 2 * SECOND

    def __init__(
        self,
        context: RunnerContext,
        tenants: TenantReader,
        overload: OverloadLog,
        on_made: Callable[[], None],
    ) -> None:
        super().__init__()
        self.is_backlogged = False
        self._context = context
        self._tenants, self._overload = tenants, overload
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
            due = tx.expansions.due(name, tx.now, _EXPANSIONS_AT_ONCE)
            tx.expansions.attend(name, unless_since=tx.now - grace // 4, if_since=tx.now - grace)
            # What is too late to run needs no room, and must not delay what is not.
            fan_outs = sorted((FanOut.of(tx, row) for row in due), key=lambda f: f.is_too_late)
            enough = 2 * TARGETS_AT_ONCE
            if only_attend or tx.firings.backlog(name, enough, with_parked=False) >= enough:
                self.is_backlogged = True
                # An outage is accounted for at once, or what comes due meanwhile would join it.
                fan_outs = [
                    each
                    for each in fan_outs
                    if each.is_too_late or (each.has_missed_some and not only_attend)
                ]
                if not fan_outs:
                    return False
            room = TARGETS_AT_ONCE
            for fan_out in fan_outs:
                is_beginning = fan_out.group == TENANTS and not fan_out.row.place
                if is_beginning and self._tenants.is_awaited(tx):
                    break
                tx.targets.lock(fan_out.group, shared=True)
                dropped += fan_out.drop_what_an_outage_covered()
                room -= max(1, fan_out.advance(room))
                if room <= 0:
                    break
            record_with_followers(tx, dropped)
            tx.setbacks.add_overload(name, sum(fan_out.skipped for fan_out in fan_outs))
        self._announce(dropped)
        for fan_out in filter(lambda each: each.skipped, fan_outs):
            self._overload.add(name, fan_out.row.instant, fan_out.skipped)
        return room < TARGETS_AT_ONCE or not due

    def _announce(self, dropped: list[Entry]) -> None:
        self._on_made()
        log_dropped(dropped)
