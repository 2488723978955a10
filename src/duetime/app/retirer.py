"""Clearing away what a reload has removed, once its running work has ended."""

import threading

from duetime.durations import SECOND
from duetime.engine.log import log
from duetime.engine.runner import Runner
from duetime.engine.service import Service
from duetime.errors import StoreError
from duetime.model.declared import Model
from duetime.model.work import Work
from duetime.operations.actions.control import is_in_use, retire_removed
from duetime.plurals import counted


class Retirer(Service):
    """An edited line of a crontab has a new name, so each edit would otherwise leave an orphan."""

    poll = SECOND // 2

    def __init__(self, runner: Runner) -> None:
        super().__init__()
        self._runner = runner
        self._schedules: set[str] = set()
        self._works: list[Work] = []
        self._lock = threading.Lock()

    @classmethod
    def of(cls, runner: Runner) -> "Retirer":
        """A runner gets one at its first reload."""
        retirer = next((each for each in runner.add_ons if isinstance(each, cls)), None)
        if retirer is None:
            runner.add(retirer := cls(runner))
        return retirer

    def take_over(self, old: Model, new: Model) -> None:
        """Whatever `old` has and `new` lacks."""
        with self._lock:
            self._schedules = (self._schedules | old.schedules.keys()) - new.schedules.keys()
            self._works += (w for name, w in old.works.items() if new.works.get(name) is not w)
        self.wake()

    def step(self) -> None:
        pool = self._runner.pool
        batches = [*pool.batches(), *(worker.batch for worker in pool.workers())]
        self._close_works(but={id(batch.handler.work) for batch in batches})
        if self._runner.heartbeat.has_declared:
            self._retire_schedules()

    def close(self) -> None:
        """The runner has signed off, so work that outlasted it has ended by now."""
        self._close_works(but=set())
        if self._runner.context.started_at is not None and not self._runner.outage.error:
            try:
                self._retire_schedules()
            except StoreError as error:
                log.warning("what a reload removed is left as an orphan: %s", error)

    def _close_works(self, but: set[int]) -> None:
        with self._lock:
            idle = [work for work in self._works if id(work) not in but]
            self._works = [work for work in self._works if id(work) in but]
        for work in idle:
            work.close()

    def _retire_schedules(self) -> None:
        with self._lock:
            names = sorted(self._schedules)
        for name in names:
            if self._try_to_retire(name):
                with self._lock:
                    self._schedules.discard(name)

    def _try_to_retire(self, name: str) -> bool:
        """False if it has to wait."""
        context = self._runner.context
        with context.read() as tx:  # The wait may be long, and should cost no write lock.
            if is_in_use(tx, name):
                return False
        with context.transaction() as tx:
            outcome = retire_removed(tx, name, context.model, context.name)
        if outcome.is_retired:
            count = outcome.cancelled
            lost = f"; {counted(count, 'pending firing')} cancelled" if count else ""
            log.info(
                "%s is retired, since a reload removed it%s", name, lost, extra={"schedule": name}
            )
        return not outcome.must_wait
