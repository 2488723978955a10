"""Fan-outs."""

from dataclasses import replace

from benchmarks.harness.plan import ENGINES, Engine, Scenario, Target, Trial
from benchmarks.scenarios.growth import MILLION
from benchmarks.scenarios.timers import draining

_RATE = "planned, run and recorded /s"
_LATENESS = "global p99 lateness ms"
_QUARTER_OF_A_SECOND = 250


def fan_out(engine: Engine) -> Scenario:
    million = _over(MILLION, "duetime, a million", "fan_out", engine)
    tenth = _over(100_000, "duetime, 100,000", "fan_out", engine)
    if engine == "SQLite":
        rival, theirs, times = draining("huey", engine), "drain /s", 10.0
    else:
        rival, theirs, times = draining("PgQueuer", engine), "enqueue and drain /s", 1.2
    work = f"a million staggered tenants, {engine}"
    return Scenario(
        f"tenants-{engine.lower()}",
        "100,000 and a million staggered tenants, beside a per-second schedule",
        [
            Target(work, _RATE, million, [rival], at_least=times, rival_figure=theirs),
            Target(f"{work}: rate against 100,000", _RATE, million, [tenth], at_least=0.7),
            Target(f"{work}: the runner's peak memory", "peak memory MB", million, at_most=200),
            Target(
                f"{work}: p99 lateness of a per-second schedule",
                _LATENESS,
                million,
                at_most=_QUARTER_OF_A_SECOND,
            ),
        ],
    )


def slow() -> Scenario:
    def target(engine: Engine) -> Target:
        trial = _over(MILLION, f"duetime on {engine}", "slow_fan_out", engine)
        return Target(
            f"a million slow tenants, {engine}: p99 lateness of a per-second schedule",
            _LATENESS,
            replace(trial, sizes={**trial.sizes, "seconds": 5}),
            at_most=_QUARTER_OF_A_SECOND,
        )

    about = "a per-second schedule while slow tenants fill every slot that they may"
    return Scenario("slow-tenants", about, [target(engine) for engine in ENGINES])


def flat_memory() -> Scenario:
    trial = _over(MILLION, "duetime", "failing_fan_out", "SQLite")
    target = Target(
        "memory after a million firings, a tenth failing, against a quarter of the way, SQLite",
        "peak at the end MB",
        trial,
        [trial],
        at_most=1.1,
        rival_figure="peak after a quarter MB",
    )
    # Once, since it is long and a drift in the machine's speed does not move it.
    about = "memory over a million firings, a tenth of them failing"
    return Scenario("flat-memory", about, [target], runs_once=True)


def followers() -> Scenario:
    targets = [
        Target(
            f"from the last of a million tenants ending to the summary starting, {engine}",
            "wait for the summary ms",
            _over(MILLION, f"duetime on {engine}, a summary", "summarised_fan_out", engine),
            at_most=1000,
        )
        for engine in ENGINES
    ]
    each = [
        _over(50_000, f"duetime on {engine}, a follower each", "followed_fan_out", engine)
        for engine in ENGINES
    ]
    about = "a summary after a million tenants, and a follower for each tenant"
    return Scenario("after", about, targets, also=each, runs_once=True)


def _over(tenants: int, name: str, function: str, engine: Engine) -> Trial:
    sizes = {"tenants": tenants}
    enrolled = Trial(f"tenants on {engine}", "ours.tenants.enrol", engine, sizes, timeout=600)
    return Trial(name, f"ours.tenants.{function}", engine, sizes, after=enrolled, timeout=600)
