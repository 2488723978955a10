"""A run in which the model sees each change to each firing, and operators keep stepping in."""

from datetime import UTC, datetime
from unittest.mock import patch

from duetime.operations.actions.by_hand import in_place
from duetime.store.states import State
from tests.simulator.model.history import MINUTE, SECOND
from tests.simulator.model.order import OrderAudit
from tests.simulator.model.order.history import Asked, BackfilledAll, Changed
from tests.simulator.order.workload import OrderWorkload
from tests.simulator.threads import SimulatedThreads
from tests.simulator.world import FAULTS_PER_RUN, World

_FINAL = ("completed", "skipped", "cancelled")


class OrderWorld(World):
    workload_type = OrderWorkload
    zones = ("Asia/Kolkata", "Asia/Kathmandu")
    """The closest two, so that both reach the same wall time within a run."""

    def __init__(self, database, seed):
        super().__init__(database, seed)
        self._open, self._newest = {}, 0
        """The firings that may still change, and the number of the last that was seen."""
        self._declared = {}
        """By runner's id, its limit."""

    def surroundings(self):
        """A fire by hand runs its work in tasks, and lets them run while it waits."""
        scheduler, run = self.scheduler, in_place.InPlace.run

        def threads():
            return SimulatedThreads(scheduler, scheduler.current.process, 2 * SECOND)

        def run_in_turn(executor, on_progress):
            executor.pool.changed.wait = lambda _: scheduler.sleep(SECOND)
            return run(executor, on_progress)

        yield patch.object(in_place, "Threads", threads)
        yield patch.object(in_place.InPlace, "run", run_in_turn)

    def deal_faults(self):
        for _ in range(3):
            self.clients.add_tenant()
        self.scheduler.run_for(10 * SECOND)
        actions = [self.clients.set_timer, self._retry, self._cancel_dead, self._fire]
        actions += [self._retry, self._fire, self._backfill]
        longest_gap = self.random.choice([6, 12, 24]) * SECOND
        while self.faults.dealt.total() < FAULTS_PER_RUN:
            self.faults.deal()
            if self.random.random() < 0.5:
                self.random.choice(actions)()
            self.scheduler.run_for(self.random.randrange(longest_gap))

    def audit(self):
        workload, database = self.workload, self.database
        audit = OrderAudit(
            workload.specs,
            self.events,
            database.records(),
            database.occurrence_counts(),
            workload.work_log,
            workload.sightings,
        )
        self.cases = audit.tally
        return audit

    def roll_back(self, events_kept):
        super().roll_back(events_kept)
        self._open, self._newest = {}, 0
        self._changed_rows()

    def _on_commit(self):
        super()._on_commit()
        if not (rows := self._changed_rows()):
            return
        now, leases, limit_of = self.clock.now, self.database.leases(), self.workload.limit_of
        self._declared |= {each.runner.context.id: limit_of(each) for each in self.runners.up}
        limits = {limit for id, limit in self._declared.items() if leases.get(id, 0) >= now}
        limits.add(limit_of(self.scheduler.current.process))
        self.events.append(Changed(now, rows, self.database.last_rows()[1], set(leases), limits))
        for row in rows:
            self.note(f"  {row.id} is {row.status}")

    def _changed_rows(self):
        rows = self.database.rows(self._newest, self._open)
        changed = [row for row in rows if row != self._open.get(row.seq)]
        self._open = {row.seq: row for row in rows if row.status not in _FINAL}
        self._newest = max([self._newest, *(row.seq for row in rows)])
        return changed

    def _retry(self):
        if ended := self.database.firings(State.DEAD, State.FAILED):
            firing = self.random.choice(ended)
            if self.random.random() < 0.5:
                self.clients.call(lambda: self.app.retry(firing.id), Asked)
            else:
                self.clients.call(lambda: self.app.retry_dead(firing.queue), Asked)

    def _cancel_dead(self):
        self.clients.cancel([State.DEAD])

    def _fire(self):
        """A follower of each target is left alone, since what follows it would have two heads."""
        name = self.random.choice(["load", "index", "bill", "bill", "summary", "refresh"])
        target = self._target_of(name)
        options = {"extra": self.random.random() < 0.6, "detach": self.random.random() < 0.3}
        self.clients.call(
            lambda: self.app.fire(name, target=target, **options), Asked, tries_again=False
        )

    def _backfill(self):
        name = self.random.choice(["load", "bill", "bill", "refresh"])
        last = (self.clock.now - self.random.randrange(4 * MINUTE)) // SECOND * SECOND
        first, target = last - 4 * MINUTE, self._target_of(name)
        span = [datetime.fromtimestamp(time // SECOND, UTC) for time in (first, last)]
        self.clients.call(
            lambda: self.app.backfill(name, *span, target=target),
            lambda at: Asked(at) if target else BackfilledAll(at, name, first, min(at, last)),
        )

    def _target_of(self, name):
        is_for_one = self.workload.specs[name].per_tenant and self.random.random() < 0.3
        return self.clients.any_tenant() if is_for_one else None
