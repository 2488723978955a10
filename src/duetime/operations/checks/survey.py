"""What several checks need from the database, each read once and only if asked for."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import msgspec

from duetime.model.identity import TIMER_LANE, is_timer_lane
from duetime.store.runners import RunnerRow
from duetime.store.schedules import ScheduleRow
from duetime.store.transaction import Transaction
from duetime.store.vitals import Vitals


class Survey:
    def __init__(self, tx: Transaction) -> None:
        self.tx = tx
        self.now = tx.now
        self.vitals = Vitals(tx.session)

    @cached_property
    def runners(self) -> list[RunnerRow]:
        """The live ones. A heartbeat from the future, left by a wrong clock, proves nothing."""
        return [
            runner
            for runner in self.tx.runners.all()
            if not runner.visitor and abs(self.now - runner.heartbeat_at) <= runner.lease
        ]

    @cached_property
    def schedules(self) -> dict[str, ScheduleRow]:
        return {row.name: row for row in self.tx.schedules.all()}

    @cached_property
    def ready_at(self) -> dict[str, int]:
        """For each lane that is switched on, when its first waiting firing is ready."""
        return {lane: self.now + wait for lane, wait in self.tx.claims.waits()}

    @cached_property
    def latest_starts(self) -> dict[int, int]:
        return self.vitals.latest_starts()

    def declarers(self, lanes: Iterable[str]) -> dict[str, list[RunnerRow]]:
        """The live runners that declare each lane, for those that have any."""
        wanted, found = set(lanes), defaultdict(list)
        by_id = {runner.id: runner for runner in self.runners}
        if names := [lane for lane in wanted if not is_timer_lane(lane)]:
            for name, id in self.vitals.declarations_of(names, list(by_id)):
                found[name].append(by_id[id])
        for runner in self.runners if len(names) < len(wanted) else ():
            for use_case in msgspec.json.decode(runner.use_cases, type=list[str]):
                if (lane := TIMER_LANE + use_case) in wanted:
                    found[lane].append(runner)
        return dict(found)
