"""Several runners on one database, stepped by hand under one fake clock."""

import threading

from duetime.durations import SECOND
from duetime.engine.settings import Settings
from duetime.engine.threads import Threads
from duetime.store import Location, store_at
from duetime.testing import ManualClock
from tests.support.simulating import START

LEASE = 30


class Fleet:
    def __init__(self, db):
        self.clock = ManualClock(START)
        self.store = store_at(Location(db), clock=self.clock)
        self.gate = threading.Event()
        """Work calls `hold` to stay running until the test sets this."""
        self._held = set()
        self._runners = []

    def start(self, app, **settings):
        app._context.swap_store(self.store)
        runner = app._context.new_runner(Settings(lease=LEASE * SECOND, **settings), Threads())
        self._runners.append(runner)
        runner.heartbeat.step()
        return runner

    def hold(self):
        self._held.add(threading.get_ident())
        self.gate.wait(60)

    def settle(self, runner):
        """Beat, take over, and run what is due until all of it has ended or is held."""

        def wait_for_work():
            while not self._is_still(runner):
                runner.pool.wait_until_idle(0.002)
            return bool(runner.recorder.has_work)

        runner.heartbeat.step()
        for service in (runner.rescuer, runner.auditor, runner.unparker):
            service.step()
        runner.settle(wait_for_work)

    def advance(self, seconds, *runners):
        """In steps short enough that these runners keep their leases. The others fall silent."""
        for _ in range(seconds // 10):
            self.clock.advance(10)
            for runner in runners:
                runner.heartbeat.step()
            for runner in runners:
                self.settle(runner)

    def close(self):
        self.gate.set()
        for runner in self._runners:
            runner.pool.wait_until_idle(60)
            runner.context.threads.close()
        self.store.close()

    def _is_still(self, runner):
        if self.gate.is_set():
            return not runner.pool.workers()
        return sum(each.pool.count_at_work() for each in self._runners) <= len(self._held)
