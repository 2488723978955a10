"""A runner: the services together, on threads of their own or stepped in turn."""

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from duetime.durations import SECOND
from duetime.engine.executor import Worker
from duetime.engine.heartbeat import Member
from duetime.engine.log import log
from duetime.engine.planning.expander import Expander
from duetime.engine.planning.planner import Planner
from duetime.engine.planning.tenant_reader import TenantReader
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.dispatcher import Dispatcher
from duetime.engine.service import AFTER_YOU, AGAIN, Service
from duetime.engine.settings import Settings
from duetime.engine.upkeep.pruner import Pruner
from duetime.engine.upkeep.rescuer import Rescuer
from duetime.errors import DefinitionError, StoreUnavailable
from duetime.model.declared import Model
from duetime.model.planning import Occurrence
from duetime.model.work import Work
from duetime.plurals import counted
from duetime.store.reports.history import FiringRow
from duetime.store.states import State
from duetime.store.store import Store

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


def require_runnable(works: Sequence[Work]) -> None:
    if refusals := [refusal for work in works if (refusal := work.refusal())]:
        raise DefinitionError.of(refusals)


class Runner(Worker):
    def __init__(
        self,
        store: Store,
        model: Model,
        settings: Settings,
        *,
        loop: "AbstractEventLoop | None" = None,
        on_dead_letter: Callable[[FiringRow], None] | None = None,
    ) -> None:
        # Any use case may get a timer. Other work runs only if a schedule names it.
        named = {schedule.work for schedule in model.schedules.values()}
        require_runnable([w for n, w in model.works.items() if n in named or n.kind == "use_case"])
        member = Member(store, model, settings, ad_hoc=False)
        super().__init__(member, loop=loop, on_dead_letter=on_dead_letter)
        self.dispatcher = Dispatcher(member, self.crew, self.recorder)
        self.tenant_reader = TenantReader(member, on_read=self.look_again)
        self.expander = Expander(member, self.tenant_reader, self.dispatcher.look_again)
        self.planner = Planner(member, self._on_planned)
        self.rescuer = Rescuer(member, self._on_ended)
        self.pruner = Pruner(member)
        self.add_ons: list[Service] = []
        """Further services, which run and stop with the runner's own."""
        self.ran_once = False
        self._starting = threading.Lock()

    def start(self) -> None:
        """Join now or, if the database is away, as soon as it is back."""
        location = self.member.store.location
        try:
            self.member.step()
        except StoreUnavailable as error:
            self.outage.stalls(self.member, error)
            log.info("runner %s is waiting for %s", self.member.name, location)
            threading.Thread(target=self._start_later, name="duetime-start", daemon=True).start()
        else:
            self._start_services()

    def run_once(self) -> None:
        """Run all that is due now, and wait for it."""
        self.member.step()
        self._say_started()
        self.planner.until = self.member.started_at or 0
        self.keep_going(self.member, self.watchdog, self.recaller)
        self.rescuer.step()
        self.settle(self._wait_for_any_attempt)
        while not self.should_stop.is_set() and self.pruner.step() is not None:
            pass
        self.ran_once = not self.should_stop.is_set()

    def settle(self, wait_for_work: Callable[[], bool]) -> int | None:
        """Step the services in turn until none has more to do. Returns how long that holds.

        `wait_for_work` gives running work its time, and says if there will be more to record.
        """
        services = (self.recorder, self.tenant_reader, self.planner, self.expander, self.dispatcher)
        while not self.should_stop.is_set():
            self.dispatcher.look_again()
            waits = [service.step() for service in (*services, self.notifier)]
            soonest = min((wait for wait in waits if wait is not None), default=None)
            has_more = soonest in (AGAIN, AFTER_YOU)
            if not wait_for_work() and not has_more and not self.tenant_reader.has_work:
                return soonest
        return None

    def stop(self) -> None:
        with self._starting:
            self.should_stop.set()
        bringing_more = [self.dispatcher, self.planner, self.expander, self.tenant_reader]
        self.halt([*bringing_more, self.rescuer, self.pruner])
        if running := len(self.crew.slots()):
            log.info("stopping: waiting for %d running to finish", running)
        self.finish(self.member.settings.drain)
        self.release()
        if self.member.started_at is not None:
            log.info("runner %s stopped", self.member.name)

    def release(self) -> None:
        """Close what the add-ons and the works hold."""
        for service in self.add_ons:
            service.close()
        for work in self.member.model.works.values():
            work.close()

    def redeclare(self, model: Model) -> None:
        """As a deploy would, without stopping."""
        self.member.model = model
        self.member.wake()

    def look_again(self) -> None:
        """This process has changed something that the services would otherwise poll for."""
        self.planner.wake()
        self.expander.wake()
        self.dispatcher.look_again()

    def _start_later(self) -> None:
        while not self.should_stop.wait(self.outage.longest_backoff / SECOND):
            try:
                self.member.step()
            except StoreUnavailable:
                continue
            except BaseException as error:
                return self.fail(error)
            self.outage.frees(self.member)
            return self._start_services()
        return None

    def _start_services(self) -> None:
        with self._starting:
            if not self.should_stop.is_set():
                self._say_started()
                self.keep_going(
                    *(self.member, self.recorder, self.watchdog, self.recaller, self.notifier),
                    *(self.tenant_reader, self.planner, self.expander, self.dispatcher),
                    *(self.rescuer, self.pruner, *self.add_ons),
                )

    def _say_started(self) -> None:
        member = self.member
        schedules = counted(len(member.model.schedules), "schedule")
        log.info("runner %s started on %s with %s", member.name, member.store.location, schedules)

    def _wait_for_any_attempt(self) -> bool:
        crew = self.crew
        with crew.changed:
            crew.changed.wait_for(lambda: crew.finished or not crew.slots(), timeout=0.02)
            return bool(crew.unrecorded)

    def _on_planned(self, owed: list[Occurrence]) -> None:
        if queues := [each.schedule.name for each in owed if not each.schedule.group]:
            self.dispatcher.expect(queues)
        if len(queues) < len(owed):
            self.expander.wake()

    def _on_slot_freed(self) -> None:
        if self.should_stop.is_set() or not self.dispatcher.will_record:
            super()._on_slot_freed()
        self.dispatcher.wake()

    def _on_recorded(self, attempts: Sequence[Attempt]) -> None:
        super()._on_recorded(attempts)
        self.dispatcher.wake()
        if self.planner.crowded:
            self.planner.wake()
        if self.expander.wants_room:
            self.expander.wake()

    def _on_ended(self, states: dict[int, State]) -> None:
        super()._on_ended(states)
        if states:
            self.dispatcher.look_again()
