"""What several checks need from the database, each read once and only if asked for."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import msgspec

from duetime.model.identity import TIMER_QUEUE, is_timer_queue
from duetime.model.limits import Limit
from duetime.operations.queries.failing import Failing, failing_queues
from duetime.operations.queries.holds import holding_limits
from duetime.store.reports.health import HealthQueries
from duetime.store.tables.runners import RunnerRow
from duetime.store.tables.schedules import ScheduleRow
from duetime.store.tables.setbacks import Kind, Setback
from duetime.store.transaction import Transaction


class Survey:
    def __init__(self, tx: Transaction) -> None:
        self.tx = tx
        self.now = tx.now
        self.health = HealthQueries(tx.session)

    @cached_property
    def runners(self) -> list[RunnerRow]:
        """The live ones. A heartbeat from the future, left by a wrong clock, proves nothing."""
        return [
            runner
            for runner in self.tx.runners.all()
            if not runner.ad_hoc and abs(self.now - runner.heartbeat_at) <= runner.lease
        ]

    @cached_property
    def schedules(self) -> dict[str, ScheduleRow]:
        return {row.name: row for row in self.tx.schedules.all()}

    @cached_property
    def ready_at(self) -> dict[str, int]:
        """For each queue that is switched on, when its first waiting firing is ready."""
        return {head.queue: head.ready_at for head in self.tx.claims.queue_heads()}

    @cached_property
    def limits(self) -> dict[str, list[Limit]]:
        """By name, as the live runners declare them."""
        return self.tx.limits.declared()

    @cached_property
    def held(self) -> dict[str, list[Limit]]:
        """By queue, the limits that have no room for it now."""
        return holding_limits(self.tx, self.limits)

    @cached_property
    def failing(self) -> dict[str, Failing]:
        return failing_queues(self.tx)

    @cached_property
    def latest_starts(self) -> dict[int, int]:
        return self.health.latest_starts()

    @cached_property
    def _setbacks(self) -> dict[Kind, dict[str, list[Setback]]]:
        found: dict[Kind, dict[str, list[Setback]]] = {kind: {} for kind in Kind}
        for each in self.tx.setbacks.remembered():
            found[each.kind].setdefault(each.queue, []).append(each)
        return found

    def setbacks(self, kind: Kind) -> dict[str, list[Setback]]:
        """By queue, for each hour of the last day that had any."""
        return self._setbacks[kind]

    def declarers(self, queues: Iterable[str]) -> dict[str, list[RunnerRow]]:
        """The live runners that declare each queue, for those that have any."""
        wanted, found = set(queues), defaultdict(list)
        by_id = {runner.id: runner for runner in self.runners}
        if names := [queue for queue in wanted if not is_timer_queue(queue)]:
            for name, id in self.health.declarations_of(names, list(by_id)):
                found[name].append(by_id[id])
        for runner in self.runners if len(names) < len(wanted) else ():
            for use_case in msgspec.json.decode(runner.use_cases, type=list[str]):
                if (queue := TIMER_QUEUE + use_case) in wanted:
                    found[queue].append(runner)
        return dict(found)
