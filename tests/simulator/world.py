"""One run: deal faults to a working system, let it recover, and ask the model."""

import logging
import traceback
from collections import Counter
from contextlib import ExitStack
from random import Random
from typing import NamedTuple
from unittest.mock import patch

from duetime.store import store_at
from duetime.store.tables.runners import Runners as RunnersTable
from tests.simulator.clients import Clients
from tests.simulator.faults import Faults
from tests.simulator.model import Audit
from tests.simulator.model.history import (
    MINUTE,
    OFFSETS,
    RECURRING,
    SECOND,
    Attended,
    ClockLog,
    Deployed,
    Records,
    RunnerWrote,
)
from tests.simulator.network import Network
from tests.simulator.runners import Runners
from tests.simulator.scheduler import Clock, Scheduler
from tests.simulator.users import Users, little_room
from tests.simulator.workload import Workload

FAULTS_PER_RUN = 100
RECOVERY = 15 * MINUTE
"""How long after the last fault all that was owed must be done."""

_START = 1_767_225_600 * SECOND  # 2026-01-01


class Outcome(NamedTuple):
    violations: list[str]
    faults: Counter[str]
    records: Records
    trace: list[tuple[int, str]]
    cases: Counter[str]
    """How often each case that its workload is for came up."""


def simulate(database, seed, world_type=None):
    database.empty()
    with ExitStack() as stack:
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        # The server's uptime is real time, which no seed decides.
        stack.enter_context(patch.object(RunnersTable, "database_started_at", lambda _: None))
        world = (world_type or World)(database, seed)
        for surrounding in world.surroundings():
            stack.enter_context(surrounding)
        stack.callback(world.close)
        try:
            violations = world.run()
        except Exception:
            violations = [traceback.format_exc()]
        return Outcome(violations, world.faults.dealt, database.records(), world.trace, world.cases)


class World:
    workload_type, faults_type = Workload, Faults
    zones = tuple(OFFSETS)

    def __init__(self, database, seed):
        self.database, self.random = database, Random(seed)
        self.events = []
        """What the model is told."""
        self.trace = []
        """Every commit and fault, even those that a failover undid."""
        self.cases = Counter()
        self.clock = Clock(_START + self.random.randrange(60 * MINUTE))
        self.scheduler = Scheduler(self.clock, self.random)
        self._store = store_at(database.location, clock=self.clock)
        self._store.durable = False
        self._revisions = []
        self.workload = self.workload_type(self._store, self.scheduler, self.random)
        if self.workload.game:
            self.workload.game.populate(self.workload.new_app())
        self.network = Network(self._store, self.scheduler, self.random, self._on_commit)
        self.runners = Runners(self.scheduler, self.workload, self.random)
        self.users = None
        self.faults = self.faults_type(self)

    def surroundings(self):
        """The patches that hold throughout the run."""
        if self.workload.game:
            yield self.workload.game.watching()
        if self.random.random() < 0.5:
            yield little_room()

    def run(self):
        """Returns the promises that were broken."""
        self.app = self.workload.new_app()
        self.clients = Clients(
            self.scheduler, self.app, self.database, self.events, self.random, self.zones
        )
        self.deal_faults()
        self._stop_faults()
        return self._await_recovery()

    def deal_faults(self):
        if RECURRING in self.workload.names:
            self.users = Users(self, self.app)
        for _ in range(3):
            self.clients.add_tenant()
        if self.users:
            self.users.put_many()
        self.scheduler.run_for(10 * SECOND)
        longest_gap = self.random.choice([3, 6, 12]) * SECOND
        while self.faults.dealt.total() < FAULTS_PER_RUN:
            self.faults.deal()
            if self.random.random() < 0.2:
                self.clients.set_timer()
            self.edit_recurrences(self.random.randrange(2))
            self.scheduler.run_for(self.random.randrange(longest_gap))

    def audit(self):
        workload, records = self.workload, self.database.records()
        game_log = workload.game and workload.game.log
        clock_log = ClockLog(self.clock.now, self.clock.steps_back)
        return Audit(workload.specs, self.events, records, workload.work_log, clock_log, game_log)

    def edit_recurrences(self, times):
        for _ in range(times if self.users else 0):
            self.users.act()

    def close(self):
        self.scheduler.close()
        self._store.close()

    def note(self, what):
        self.trace.append((self.clock.now, what))

    def roll_back(self, events_kept):
        game = self.workload.game
        before = self.database.firings() if game else []
        self.database.restore_snapshot()
        if game:
            game.log.undone.update(each.id for each in {*before} - {*self.database.firings()})
        del self.events[events_kept:]
        self._revisions = self.database.revisions_in_force()

    def _on_commit(self):
        task, now = self.scheduler.current, self.clock.now
        self.note(task.name)
        if task.on_commit:
            return task.on_commit()
        self.events.append(RunnerWrote(now))
        if task.name.endswith("recurrenceplanner"):
            self.events.append(Attended(now))
        if (revisions := self.database.revisions_in_force()) != self._revisions:
            self._revisions, releases = revisions, self.workload.releases
            in_force = sorted(self.database.releases_in_force().items())
            self.events.append(Deployed(now, {name: releases[n][name] for name, n in in_force}))
        return None

    def _stop_faults(self):
        """No runner is restarted, since that would clear away what it had lost track of."""
        self.network.traps.clear()
        self.network.is_calm = self.workload.is_calm = True
        self._wait_for_clients()
        for name in self.workload.names:
            self.clients.resume(name)  # A failover may have lost the first request.
        self._wait_for_clients()

    def _wait_for_clients(self):
        while not self.clients.are_done:
            self.scheduler.run_for(SECOND)

    def _await_recovery(self):
        horizon = max(event.at for event in self.events) + 40 * SECOND  # The last timer is due.
        while True:
            self.scheduler.run_for(MINUTE)
            if self.clock.now < horizon:
                continue
            audit = self.audit()
            mistakes = self.runners.failures() + audit.mistakes()
            outstanding = audit.outstanding(horizon)
            if mistakes or not outstanding or self.clock.now > horizon + RECOVERY:
                return mistakes or outstanding
