"""The application that a seed chooses: its schedules, its releases and its work."""

from collections import Counter

from duetime import App, Fail, Retry, Skip, Snooze
from tests.simulator.game import Game
from tests.simulator.model.history import MINUTE, RECURRING, SECOND, WALL_GRID, Spec, WorkLog

TIMER = "remind"
_AS_RRULE = 3 * WALL_GRID
"""Fixed times this far apart are written as a recurrence rule, and the others as cron."""


class Workload:
    def __init__(self, store, scheduler, random):
        self._store, self._scheduler, self._random = store, scheduler, random
        self.is_calm = False
        """Once faults stop, work is quick, so that every backlog can drain."""
        self.work_log = WorkLog(set(), Counter(), set(), set())
        schedules = [
            self._choose("global_a"),
            self._choose("global_b"),
            self._choose("fan_out", per_tenant=True, follows_tenant=random.random() < 0.3),
            self._choose("local", per_tenant=True, follows_tenant=True, fixed_time=True),
        ]
        if random.random() < 0.5:
            schedules.append(self._choose(RECURRING)._replace(stagger=self._stagger()))
        self._timer = self._choose(TIMER)._replace(on_overlap="allow", on_crash="rerun")
        self.specs = {spec.name: spec for spec in schedules} | {f"timer:{TIMER}": self._timer}
        """By queue, as first released."""
        self.releases = [{spec.name: spec for spec in schedules}]
        self.names = list(self.releases[0])
        self.game = Game(scheduler, random) if random.random() < 0.3 else None

    def release_a_change(self):
        """Every other one also renames the schedule."""
        specs = self.releases[-1]
        spec = self._random.choice(list(specs.values()))
        changed = spec._replace(
            period=self._period(spec.per_tenant, spec.fixed_time),
            on_misfire=self._misfire_policy(spec.on_overlap),
        )
        if spec.name == RECURRING:
            changed = changed._replace(stagger=self._stagger())
        if len(self.releases) % 2:
            changed = changed._replace(suffix=f"~{len(self.releases)}")
        self.releases.append(specs | {spec.name: changed})

    def _choose(self, name, *, per_tenant=False, follows_tenant=False, fixed_time=False):
        choice = self._random.choice
        on_overlap = choice(["skip", "queue", "allow"])
        return Spec(
            name,
            self._period(per_tenant, fixed_time),
            fixed_time,
            per_tenant,
            follows_tenant,
            stagger=self._stagger() if per_tenant else 0,
            grace=choice([10, 60]) * SECOND,
            on_misfire=self._misfire_policy(on_overlap),
            on_overlap=on_overlap,
            on_crash=choice(["rerun", "rerun", "dead_letter", "discard"]),
            max_attempts=choice([1, 3]),
            transactional=choice([True, True, False]),
        )

    def _stagger(self):
        return self._random.choice([0, 20, 80]) * SECOND

    def _misfire_policy(self, on_overlap):
        """Skipping overlaps would discard the catch-up of `run_all`, so that pair is refused."""
        return self._random.choice(["run_once", "skip", *["run_all"] * (on_overlap != "skip")])

    def _period(self, per_tenant, fixed_time):
        if fixed_time:
            return self._random.choice([1, 1, 3, 5]) * WALL_GRID
        return self._random.choice([120, 200, 300] if per_tenant else [30, 45, 70]) * SECOND

    def new_app(self):
        """Of the newest release. Each process has its own."""
        app, specs = App(), self.releases[-1]
        app._context.swap_store(self._store)
        app._context.random = self._random
        for spec in specs.values():
            # A definition is new only if it has changed, and then says which release changed it.
            since = len(self.releases) - 1
            while since and self.releases[since - 1][spec.name] == spec:
                since -= 1
            names = dict.fromkeys(release[spec.name].declared_as for release in self.releases)
            options = options_of(spec) | {"doc": str(since), "formerly": list(names)[:-1]}
            if spec.name == RECURRING:
                app.schedule(**options | {"scope": "per_recurrence"})(self._work(spec))
            else:
                app.schedule(cadence_text(spec), **options)(self._work(spec))
        # The clients stay at the first release, and so set timers under the first name.
        names = {"name": f"{TIMER}~1", "formerly": TIMER} if self.releases[1:] else {"name": TIMER}
        app.use_case(**names, retry=retry_of(self._timer))(self._work(self._timer))
        return app

    def _work(self, spec):
        insert = "INSERT INTO effects VALUES " + (
            "(%s)" if self._store.location.is_postgres else "(?)"
        )

        def work(fire, number=0):
            self.work_log.given.add((fire.id, number))
            longest = 0 if self.is_calm else self._random.choice([0, 0, 5, 20, 60]) * SECOND
            self._take_time(spec, fire, self._random.randint(0, longest))
            if not self.is_calm and self._random.random() < 0.05:
                raise Snooze(self._random.randrange(20))
            if spec.transactional:
                with fire.transaction() as db:
                    db.execute(insert, [fire.id])
                    self._finish(fire)
            else:
                self._finish(fire)

        return work

    def _take_time(self, spec, fire, duration):
        self._scheduler.sleep(duration)

    def _finish(self, fire):
        if self._random.random() < 0.04:
            verdict = self._random.choice([Fail, Skip])
            self.work_log.verdicts.add((fire.id, verdict.__name__))
            raise verdict
        if self._random.random() < 0.15:
            self.work_log.failures[fire.id] += 1
            raise RuntimeError("the work failed")
        self.work_log.returned.add(fire.id)


def cadence_text(spec):
    if not spec.fixed_time:
        return f"every {spec.period // SECOND}s"
    minutes = ",".join(map(str, range(0, 60, spec.period // MINUTE)))
    if spec.period == _AS_RRULE:
        return f"FREQ=DAILY;BYHOUR={','.join(map(str, range(24)))};BYMINUTE={minutes};BYSECOND=0"
    return f"{minutes} 0-23 * * *"


def options_of(spec):
    return {
        "name": spec.declared_as,
        "scope": "per_tenant" if spec.per_tenant else "global",
        "tz": "target" if spec.follows_tenant else None,
        "stagger": spec.stagger / SECOND,
        "grace": spec.grace / SECOND,
        "on_misfire": spec.on_misfire,
        "on_overlap": spec.on_overlap,
        "on_crash": spec.on_crash,
        "retry": retry_of(spec),
    }


def retry_of(spec):
    return Retry(spec.max_attempts, "fixed", "8s")
