"""A run in which weeks pass: the clock leaps from one time that things fall due to the next."""

from datetime import UTC, datetime, timedelta

from tests.simulator.faults import Faults
from tests.simulator.holidays.workload import TENANTS, HolidayWorkload, declared
from tests.simulator.model.business_days import DAY, DUE_AT, week_of
from tests.simulator.model.history import (
    MINUTE,
    RECURRING,
    SECOND,
    RecurrencePaused,
    RecurrenceResumed,
    RunnerWrote,
)
from tests.simulator.model.holidays import Asked, HolidayAudit, InForce
from tests.simulator.runners import LEASE
from tests.simulator.scheduler import Process
from tests.simulator.world import FAULTS_PER_RUN, World


class HolidayFaults(Faults):
    def _usual_weights(self):
        return {
            self._crash: 3,
            self._freeze: 2,
            self._lost_answer: 3,
            self._failover: 3,
            self._read_only_spell: 1,
            self._outage: 0.3,
            self._pause: 1,
        }

    def deal(self):
        """Every run has changes of the data, whatever else it lacks."""
        if self._random.random() < 0.2:
            self._deploy()
        else:
            super().deal()

    def _deploy(self):
        """Only some runners get it."""
        self._count("new holiday data")
        self._world.workload.release_a_change()
        for process in self._world.runners.up:
            if self._random.random() < 0.6:
                self._world.runners.restart(process, after=self._up_to(LEASE // 3))

    def _outage(self):
        self._count("outage")
        self._crash_all(restart_after=self._up_to(2 * MINUTE))


class HolidayWorld(World):
    workload_type, faults_type = HolidayWorkload, HolidayFaults

    def surroundings(self):
        return [self.workload.installed()]

    def deal_faults(self):
        self.clock.step(self.random.randrange(60) * DAY)
        for id, zone in TENANTS.items():
            self._call(lambda id=id, zone=zone: self.app.tenants.add(id, zone))
        for subject in self.workload.recurrences:
            self._put(subject)
        self.scheduler.run_for(10 * SECOND)
        self.scheduler.spawn(Process("calendar"), "main", self._pass_the_days)
        actions = [self._put, self._put, self._pause, self._fire, self._fire, self._backfill]
        while self.faults.dealt.total() < FAULTS_PER_RUN:
            self.faults.deal()
            if self.random.random() < 0.5:
                self.random.choice(actions)(self.random.choice(self.workload.subjects))
            self.scheduler.run_for(self.random.randrange(8 * SECOND))

    def audit(self):
        workload, database = self.workload, self.database
        audit = HolidayAudit(
            workload.subjects,
            workload.closed_days,
            self.events,
            database.records(),
            database.revised_entries(),
            workload.returned,
        )
        self.cases = audit.changes()
        return audit

    def _on_commit(self):
        task, now = self.scheduler.current, self.clock.now
        self.note(task.name)
        if task.on_commit:
            task.on_commit()
        versions = self.database.releases_in_force() | self.database.holidays_in_force()
        last = next((each for each in reversed(self.events) if type(each) is InForce), None)
        if not last or last.versions != versions:
            self.note(f"in force: {versions}")
            self.events.append(InForce(now, versions))
        elif not task.on_commit:
            self.events.append(RunnerWrote(now))

    def _stop_faults(self):
        super()._stop_faults()
        for subject in self.workload.recurrences:
            self._resume(subject.target)
        self._wait_for_clients()

    def _pass_the_days(self):
        """Most leaps end just short of an instant, so that faults and changes race with it."""
        while not self.network.is_calm:
            now = self.clock.now
            days = (day for day in range(now // DAY, now // DAY + 7) if day in week_of(day))
            times = sorted(day * DAY + at for day in days for at in DUE_AT.values())
            coming = [time for time in times if time > now + MINUTE]
            short = self.random.randrange(8 * SECOND)
            self.clock.step(coming[self.random.choice([0, 0, 0, 1])] - short - now)
            # Only in a long stay is a crashed runner given up, and its revision with it.
            self.scheduler.sleep(self.random.choice([10, 10, 15, 45]) * SECOND)

    def _put(self, subject):
        """With a new input, so that ordinary edits come between the changes of dates."""
        if subject.schedule == RECURRING:
            text, keys = declared(subject)
            keys["input"] = {"number": self.random.randrange(1000)}
            self._call(lambda: self.app.recurrences.put(RECURRING, subject.target, text, **keys))

    def _pause(self, subject):
        if subject.schedule == RECURRING:
            key = subject.target
            self.clients.call(
                lambda: self.app.recurrences.pause(RECURRING, key),
                lambda at: RecurrencePaused(at, key),
            )
            self._resume(key, after=self.random.randrange(MINUTE))

    def _resume(self, key, after=0):
        catch_up = self.random.random() < 0.5
        self.clients.call(
            lambda: self.app.recurrences.resume(RECURRING, key, catch_up=catch_up),
            lambda at: RecurrenceResumed(at, key, catch_up),
            after=after,
        )

    def _fire(self, subject):
        target = subject.target or None
        self._call(lambda: self.app.fire(subject.schedule, target=target, detach=True))

    def _backfill(self, subject):
        end = datetime.fromtimestamp(self.clock.now // SECOND, UTC)
        span, target = (end - timedelta(days=4), end), subject.target or None
        self._call(lambda: self.app.backfill(subject.schedule, *span, target=target))

    def _call(self, call):
        self.clients.call(call, Asked)
