"""A million recurrences."""

from benchmarks.harness.plan import ENGINES, Engine, Scenario, Target, Trial
from benchmarks.scenarios.growth import MILLION
from benchmarks.scenarios.timers import draining

_RATE = "planned, run and recorded /s"


def burst(engine: Engine) -> Scenario:
    ours = _among(MILLION, "duetime", "burst", engine)
    if engine == "SQLite":
        rival, theirs, times = draining("huey", engine), "drain /s", 5
    else:
        rival, theirs, times = draining("PgQueuer", engine), "enqueue and drain /s", 1
    work = f"a million recurrences due at once, {engine}"
    lateness = f"{work}: p99 lateness of a per-second schedule"
    return Scenario(
        f"recurrences-{engine.lower()}",
        "a million recurrences due at once, in mixed zones, beside a per-second schedule",
        [
            Target(work, _RATE, ours, [rival], at_least=times, rival_figure=theirs),
            Target(f"{work}: the runner's peak memory", "peak memory MB", ours, at_most=150),
            Target(lateness, "global p99 lateness ms", ours, at_most=250),
        ],
        runs_once=True,
    )


def at_rest() -> Scenario:
    targets = []
    for engine in ENGINES:
        idle = _among(MILLION, f"idle on {engine}, a million", "idle", engine, seconds=10)
        none = _among(2, f"idle on {engine}, two", "idle", engine, seconds=10)
        million = _among(MILLION, f"duetime on {engine}, a million", "look_up", engine)
        thousand = _among(1_000, f"duetime on {engine}, a thousand", "look_up", engine)
        sizes = {"recurrences": 10_000, "puts": 20}
        put = Trial(f"put elsewhere, {engine}", "ours.recurrences.from_elsewhere", engine, sizes)
        among = f"among a million recurrences, {engine}"
        targets += [
            Target(f"an idle runner {among}", "share of a core %", idle, at_most=1),
            Target(f"a start {among}", "start ms", idle, [none], at_most=1.2),
            Target(f"the worst call or page {among}", "* ms", million, [thousand], at_most=3),
            Target(
                f"a recurrence that another process puts a second ahead, {engine}",
                "worst lateness ms",
                put,
                at_most=100,
            ),
        ]
    about = "idling, starting, calls and pages among a million recurrences"
    return Scenario("recurrences-at-rest", about, targets, runs_once=True)


def ten_million() -> Scenario:
    trial = _among(10 * MILLION, "duetime on SQLite", "burst", "SQLite")
    return Scenario("ten-million", "ten million recurrences due at once", [], [trial], True)


def _among(recurrences: int, name: str, function: str, engine: Engine, **more: int) -> Trial:
    sizes, timeout = {"recurrences": recurrences}, max(600, recurrences // 2_000)
    how = "store_and_run" if function == "look_up" else "store"
    stored = Trial(
        f"recurrences on {engine}", f"ours.recurrences.{how}", engine, sizes, timeout=timeout
    )
    function = f"ours.recurrences.{function}"
    return Trial(name, function, engine, sizes | more, after=stored, timeout=timeout)
