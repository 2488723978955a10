"""Durable timers. A slow peer gets fewer, about two seconds' worth: it is rates that count."""

from dataclasses import replace

from benchmarks.harness.plan import ENGINES, Engine, Scenario, Target, Trial
from benchmarks.scenarios.growth import MILLION, history

_MODULES = {"duetime": "ours.timers", "bare SQL": "peers.bare_sql"}
_DRAINED = {"huey": 4_000, "APScheduler": 2_000, "DBOS": 500, "Procrastinate": 1_000}


def draining(who: str, engine: Engine) -> Trial:
    return _trial(who, "drain", engine, _DRAINED.get(who, 100_000))


def drain(engine: Engine) -> Scenario:
    ours, work = draining("duetime", engine), f"drain 100,000 due timers, {engine}"
    if engine == "SQLite":
        rivals, others, times = ["huey", "APScheduler", "DBOS"], ["bare SQL"], 15
    else:
        rivals, others, times = ["PgQueuer"], ["Procrastinate", "DBOS", "bare SQL"], 3
    crowded = replace(
        ours,
        name="duetime, a million rows of history",
        sizes={**ours.sizes, "schedules": 10_000},
        after=history(engine, MILLION),
    )
    crowded_work = f"drain beside 10,000 idle schedules and a million rows of history, {engine}"
    some = replace(ours, sizes={"timers": 50_000})
    return Scenario(
        f"drain-{engine.lower()}",
        "due timers: sync, async, shuffled, and in a crowded database",
        [
            Target(work, "drain /s", ours, [draining(p, engine) for p in rivals], at_least=times),
            Target(crowded_work, "drain /s", crowded, [ours], at_least=0.7),
        ],
        also=[
            replace(some, name="duetime, async handler", options={"is_async": True}),
            replace(some, name="duetime, shuffled due times", options={"is_shuffled": True}),
            *(draining(who, engine) for who in others),
        ],
    )


def schedule(engine: Engine) -> Scenario:
    def singly(who: str, timers: int = 5_000) -> Trial:
        return replace(_trial(who, "schedule", engine, timers), name=f"{who}, one by one")

    def in_bulk(who: str, timers: int = 50_000) -> Trial:
        trial = _trial(who, "schedule", engine, timers)
        return replace(trial, name=f"{who}, in bulk", options={"in_bulk": True})

    single, bulk = [singly("APScheduler", 1_000), singly("DBOS", 300)], [in_bulk("DBOS", 300)]
    if engine == "SQLite":
        single.append(singly("huey"))
        bulk += single  # huey and APScheduler have no other way.
    else:
        single += [singly("PgQueuer"), singly("Procrastinate", 500)]
        bulk += [in_bulk("PgQueuer"), in_bulk("Procrastinate", 10_000)]
    contests = {"one by one": (singly("duetime"), single), "in bulk": (in_bulk("duetime"), bulk)}
    return Scenario(
        f"schedule-{engine.lower()}",
        "writing durable timers, one by one and in bulk",
        [
            Target(f"schedule timers {how}, {engine}", "schedule /s", ours, rivals, at_least=0.7)
            for how, (ours, rivals) in contests.items()
        ],
        also=[singly("bare SQL"), in_bulk("bare SQL")],
    )


def lateness() -> Scenario:
    def trial(who: str, what: str, engine: Engine) -> Trial:
        name, options = f"{who}, {what} on {engine}", {"is_recurring": what == "schedules"}
        return Trial(name, _function(who, "lateness"), engine, {"firings": 300}, options)

    targets = [
        Target(
            f"median lateness of {what}, {engine}",
            "p50 lateness ms",
            trial("duetime", what, engine),
            [trial("APScheduler", what, engine)],
            at_most=3,
        )
        for engine in ENGINES
        for what in ("timers", "schedules")
    ]
    return Scenario("lateness", "how late a firing that is known ahead starts", targets)


def runners() -> Scenario:
    trials = [
        Trial(
            f"duetime on {engine}, {count} runner{'s' * (count > 1)}",
            "ours.runners.share",
            engine,
            {"timers": 800 * count},
            {"runners": count},
        )
        for engine in ENGINES
        for count in (1, 2, 4)
    ]
    return Scenario("runners", "20 ms handlers on one, two and four runners", also=trials)


def _trial(who: str, function: str, engine: Engine, timers: int) -> Trial:
    return Trial(who, _function(who, function), engine, {"timers": timers})


def _function(who: str, function: str) -> str:
    return f"{_MODULES.get(who, f'peers.{who.lower()}')}.{function}"
