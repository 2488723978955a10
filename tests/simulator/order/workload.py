"""Two chains of followers, a schedule that replaces its firings, and a limit that many share."""

from collections import Counter

from duetime import App
from tests.simulator.model.history import SECOND, WorkLog
from tests.simulator.model.order.history import RATE_PERIOD, Limit, Sightings
from tests.simulator.workload import TIMER, Workload, cadence_text, options_of, retry_of

_LIMIT = "provider"
_NEWCOMER = "archive"
"""A follower that the first release lacks."""


class OrderWorkload(Workload):
    game = None

    def __init__(self, store, scheduler, random):
        self._store, self._scheduler, self._random = store, scheduler, random
        self.is_calm = False
        self.work_log, self.sightings = WorkLog(set(), Counter(), set(), set()), Sightings({}, [])
        self._at_work = {}
        """By claim under `replace`, its target and its process."""
        by_zone, fixed_time = random.choice([(False, False), (True, False), *[(True, True)] * 2])
        load = self._choose("load")._replace(period=random.choice([70, 120]) * SECOND)
        index = self._follower("index", load)
        bill = self._choose("bill", per_tenant=True, follows_tenant=by_zone, fixed_time=fixed_time)
        invoice = self._follower("invoice", bill, per_tenant=True)
        refresh = self._choose("refresh", per_tenant=random.random() < 0.3)
        newcomer = self._follower(_NEWCOMER, bill, per_tenant=random.random() < 0.5)
        schedules = [
            *(load, index, self._follower("notify", index)),
            *(bill, self._follower("summary", bill), invoice, self._follower("total", invoice)),
            refresh._replace(on_overlap="replace", on_misfire="run_once"),
            newcomer._replace(is_limited=False),
        ]
        timer = self._choose(TIMER)._replace(on_overlap="allow", on_crash="rerun")
        self.specs = {spec.name: spec for spec in schedules} | {f"timer:{TIMER}": timer}
        self.releases = [{spec.name: spec for spec in schedules if spec.name != _NEWCOMER}]
        self.names = list(self.releases[0])
        self._limited_by = random.choice([(True, False), (False, True), (True, True)])
        self._limits = [self._choose_limit()]
        """By release."""
        self.limits = {}
        """By process. Clients have the first release's."""

    def limit_of(self, process):
        return self.limits.get(process, self._limits[0])

    def release_a_change(self):
        """It changes the limit, and renames a schedule."""
        specs = {_NEWCOMER: self.specs[_NEWCOMER]} | self.releases[-1]
        name = self._random.choice(self.names)
        self.releases.append(specs | {name: specs[name]._replace(suffix=f"~{len(self.releases)}")})
        self._limits.append(self._choose_limit())

    def new_app(self):
        app, specs, limit = App(), self.releases[-1], self._limits[-1]
        app._context.swap_store(self._store)
        app._context.random = self._random
        self.limits[getattr(self._scheduler.current, "process", None)] = limit
        rate = limit.starts and f"{limit.starts}/{RATE_PERIOD // SECOND}s"
        app.limit(_LIMIT, rate=rate, max_concurrency=limit.at_once)
        for spec in specs.values():
            names = dict.fromkeys(r[spec.name].declared_as for r in self.releases if spec.name in r)
            options = options_of(spec) | _limit_key(spec)
            options |= {"doc": str(len(self.releases) - 1), "formerly": list(names)[:-1]}
            if spec.after:
                del options["tz"], options["grace"], options["on_misfire"]
                after = {
                    "after": specs[spec.after].declared_as,
                    "after_outcome": spec.after_outcome,
                }
                app.schedule(**after, **options)(self._work(spec))
            else:
                app.schedule(cadence_text(spec), **options)(self._work(spec))
        timer = self.specs[f"timer:{TIMER}"]
        app.use_case(name=TIMER, retry=retry_of(timer), **_limit_key(timer))(self._work(timer))
        return app

    def _choose(self, name, **scope):
        return super()._choose(name, **scope)._replace(is_limited=self._random.random() < 0.5)

    def _follower(self, name, upstream, *, per_tenant=False):
        return self._choose(name, per_tenant=per_tenant)._replace(
            after=upstream.name,
            after_outcome=self._random.choice(["completed", "completed", "finished"]),
            on_overlap=self._random.choice(["queue", "allow"]),
            stagger=0,
        )

    def _choose_limit(self):
        has_rate, has_concurrency = self._limited_by
        starts, at_once = self._random.choice([4, 5, 7]), self._random.choice([2, 3, 4])
        return Limit(starts if has_rate else None, at_once if has_concurrency else None)

    def _take_time(self, spec, fire, duration):
        claim = fire.id, fire.batch.token
        if spec.after:
            self.sightings.upstream[claim] = Counter(fire.upstream)
        if spec.on_overlap == "replace":
            self._take_time_until_replaced(fire, claim, 2 * duration)
        else:
            self._scheduler.sleep(duration // 3)

    def _take_time_until_replaced(self, fire, claim, duration):
        """Some work never looks whether it should stop."""
        self.sightings.side_by_side.extend(
            (other, claim)
            for other, (target, process) in self._at_work.items()
            if target == fire.target and not _is_leaving(process)
        )
        self._at_work[claim] = fire.target, self._scheduler.current.process
        looks = self._random.choice([1, 10])
        for _ in range(looks):
            if not fire.cancelled:
                self._scheduler.sleep(duration // looks)
        del self._at_work[claim]


def _is_leaving(process):
    """A runner that is stopping gives up on work that will not, just before its process ends."""
    return process.is_dead or (process.is_stopping and process.runner.pool.is_closed)


def _limit_key(spec):
    return {"limit": _LIMIT} if spec.is_limited else {}
