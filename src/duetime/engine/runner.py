"""A runner: all the services, wired together. docs/internals.md follows one firing through them."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

from duetime.cadence import CadenceWarning
from duetime.engine.context import RunnerContext
from duetime.engine.executor import Executor
from duetime.engine.log import log, log_warning
from duetime.engine.overload_log import OverloadLog
from duetime.engine.planning.counter import OccurrenceCounter
from duetime.engine.planning.expander import Expander
from duetime.engine.planning.planner import Planner
from duetime.engine.planning.recurrence_planner import RecurrencePlanner
from duetime.engine.planning.tenant_reader import TenantReader
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.dispatcher import Dispatcher
from duetime.engine.service import AGAIN, Service
from duetime.engine.upkeep.auditor import Auditor
from duetime.engine.upkeep.history_mover import HistoryMover
from duetime.engine.upkeep.holiday_updater import HolidayUpdater
from duetime.engine.upkeep.hung_workers import HungWorkers
from duetime.engine.upkeep.pruner import Pruner
from duetime.engine.upkeep.rescuer import Rescuer
from duetime.engine.upkeep.unparker import Unparker
from duetime.errors import DefinitionError, StoreUnavailable
from duetime.model.declared import Model
from duetime.model.planning import Occurrence
from duetime.model.work import Work
from duetime.plurals import counted
from duetime.store.reports.history import FiringRow
from duetime.store.states import State


def require_runnable(works: Sequence[Work]) -> None:
    if refusals := [refusal for work in works if (refusal := work.refusal())]:
        raise DefinitionError.of(refusals)


def works_in_use(model: Model) -> list[Work]:
    """Any use case may get a timer. Other work runs only if a schedule names it."""
    named = {schedule.work for schedule in model.schedules.values()}
    return [work for name, work in model.works.items() if name in named or name.kind == "use_case"]


class Runner(Executor):
    def __init__(self, context: RunnerContext, on_dead_letter: Callable[[FiringRow], None]) -> None:
        require_runnable(works_in_use(context.model))
        super().__init__(context, on_dead_letter)
        self.overload_log = OverloadLog(context)
        self.dispatcher = Dispatcher(context, self.pool, self._on_past_deadline)
        self.tenant_reader = TenantReader(context, on_read=self.look_again)
        self.expander = Expander(
            context, self.tenant_reader, self.overload_log, self.dispatcher.look_again
        )
        self.planner = Planner(context, self._on_planned)
        self.recurrence_planner = RecurrencePlanner(context, self.dispatcher.look_again)
        self.counter = OccurrenceCounter(context, self.dispatcher.look_again)
        self.rescuer = Rescuer(context, self._on_rescued)
        self.hung_workers = HungWorkers(context, self.pool)
        self.auditor = Auditor(context, self.pool, self.hung_workers, self._on_rescued)
        self.unparker = Unparker(context)
        self.pruner = Pruner(context)
        self.history_mover = HistoryMover(context)
        self.holiday_updater = HolidayUpdater(context)
        self.pool.on_room.append(self.dispatcher.wake)
        context.environment.on_failure = partial(self.fail, name="a lifespan")
        self.outage.on_recovery.append(self.auditor.wake)
        self.recorder.observers.extend([self._on_backlog_shrunk, self.counter.note_recorded])
        self.add_ons: list[Service] = []
        """Further services, which run and stop with the runner's own."""
        self.watchers: list[Service] = []
        """Services that run even while the runner waits for its database."""
        self.on_closed: list[Callable[[], None]] = []
        self.ran_once = self._has_started = False
        self._producers = (
            *(self.tenant_reader, self.planner, self.expander, self.recurrence_planner),
            self.dispatcher,
        )
        self._upkeep = (
            *(self.rescuer, self.hung_workers, self.auditor, self.unparker),
            *(self.history_mover, self.pruner, self.holiday_updater),
            *(self.recurrence_planner.lookout, self.counter),
        )
        self._starting = threading.Lock()

    def vital_services(self) -> dict[str, Service]:
        """By name, those without which nothing fires."""
        return {
            "heartbeat": self.heartbeat,
            "planner": self.planner,
            "expander": self.expander,
            "dispatcher": self.dispatcher,
            "recorder": self.recorder,
        }

    def enter_lifespans(self) -> None:
        self.context.environment.enter(self.context.model.hooks.lifespans)

    def start(self) -> None:
        """With the lifespans entered, enrol now or, if the database is away, when it is back."""
        context = self.context
        try:
            self.heartbeat.step()
        except StoreUnavailable as error:
            self.outage.failed(self.heartbeat, error)
            log.info("runner %s is waiting for %s", context.name, context.store.location)
            self.heartbeat.on_started = self._start_other_services
        else:
            self._start_other_services()
        self.start_services(self.heartbeat, *self.watchers)

    def run_once(self) -> None:
        """Run all that is due now, and wait for it."""
        self.enter_lifespans()
        self.heartbeat.step()
        self._log_start()
        self.planner.until = self.recurrence_planner.until = self.context.started_at or 0
        self.start_services(self.heartbeat, self.watchdog, self.cancel_watcher, self.hung_workers)
        self.rescuer.step()
        self._step_to_the_end(self.unparker)
        self._step_to_the_end(self.holiday_updater)
        self.settle(self._wait_for_any_attempt)
        self._step_to_the_end(self.history_mover)
        self._step_to_the_end(self.pruner)
        self.ran_once = not self.should_stop.is_set()

    def settle(self, wait_for_work: Callable[[], bool]) -> int | None:
        """Step the services in turn until none has more to do. Returns how long that holds.

        `wait_for_work` gives running work its time, and says if there will be more to record.
        """
        services = (
            *(self.recorder, *self._producers, self.cancel_watcher),
            *(self.dead_letter_hooks, self.overload_log),
        )
        while not self.should_stop.is_set():
            self.dispatcher.look_again()
            waits = [service.step() for service in services]
            soonest = min((wait for wait in waits if wait is not None), default=None)
            is_quiet = not wait_for_work() and soonest != AGAIN and not self.tenant_reader.has_work
            if is_quiet and not self.counter.catch_up():
                return soonest
        return None

    def stop(self) -> None:
        with self._starting:
            self.should_stop.set()
        self.stop_services([*self._producers, *self._upkeep])
        if running := len(self.pool.workers()):
            log.info("stopping: waiting for %d running to finish", running)
        self.finish(self.context.settings.drain)
        self.close()
        if self.context.started_at is not None:
            log.info("runner %s stopped", self.context.name)

    def close(self) -> None:
        """Close what the add-ons and the works hold, and leave the lifespans."""
        for service in (self.overload_log, *self.add_ons, *self.watchers):
            service.close()
        for work in self.context.model.works.values():
            work.close()
        self.context.environment.leave()
        for listener in self.on_closed:
            listener()

    def add(self, *services: Service) -> None:
        """Add-ons, at any time."""
        with self._starting:
            self.add_ons += services
            if self._has_started and not self.should_stop.is_set():
                self.start_services(*services)

    def redeclare(self, model: Model) -> None:
        """As a deploy would, without stopping."""
        if model.hooks.lifespans != self.context.model.hooks.lifespans:
            log.warning("a lifespan was declared after the runner started, and is not entered")
        self.context.model = model
        self.heartbeat.wake()
        self.tenant_reader.wake()

    def look_again(self) -> None:
        """This process has changed something that the services would otherwise poll for."""
        self.planner.wake()
        self.expander.wake()
        self.recurrence_planner.wake()
        self.dispatcher.look_again()

    def _start_other_services(self) -> None:
        with self._starting:
            if not self.should_stop.is_set():
                self._has_started = True
                self._log_start()
                self.start_services(
                    *(self.recorder, self.watchdog, self.cancel_watcher, self.dead_letter_hooks),
                    *(*self._producers, *self._upkeep, self.overload_log, *self.add_ons),
                )

    def _log_start(self) -> None:
        name, location = self.context.name, self.context.store.location
        schedules = counted(len(self.context.model.schedules), "schedule")
        log.info("runner %s started on %s with %s", name, location, schedules)
        for warning in self.context.model.warnings:
            if isinstance(warning, CadenceWarning):
                log_warning(warning)

    def _step_to_the_end(self, service: Service) -> None:
        while not self.should_stop.is_set() and service.step() is not None:
            pass

    def _wait_for_any_attempt(self) -> bool:
        self.pool.hosted.serve_here()
        self.pool.wait_for(lambda: self.recorder.has_work or not self.pool.batches(), timeout=0.02)
        return bool(self.pool.batches())

    def _on_planned(self, owed: list[Occurrence]) -> None:
        if any(each.schedule.group for each in owed):
            self.expander.wake()
        if instants := [each.instant for each in owed if not each.schedule.group]:
            self.dispatcher.look_again(min(instants))

    def _on_backlog_shrunk(self, attempts: Sequence[Attempt]) -> None:
        """Whatever was waiting for firings to finish may go on."""
        self.dispatcher.note_recorded(attempts)
        if self.planner.backlogged:
            self.planner.wake()
        for service in (self.expander, self.recurrence_planner):
            if service.is_backlogged:
                service.wake()

    def _on_past_deadline(self, schedule: str, instant: int, count: int) -> None:
        self.overload_log.add(schedule, instant, count)
        self.expander.wake()

    def _on_rescued(self, states: dict[int, State]) -> None:
        self.dead_letter_hooks.add(states)
        self.dispatcher.look_again()
