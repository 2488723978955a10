"""Rates that runners share."""

from benchmarks.harness.plan import ENGINES, Engine, Scenario, Target, Trial
from benchmarks.scenarios.growth import MILLION

_JITTER_MS = 40
"""The engine counts claims, and a busy machine can hold work up between its claim and its start."""


def rates() -> Scenario:
    def targets(engine: Engine, per_second: int) -> list[Target]:
        name, work = f"duetime on {engine}, {per_second}/s", f"four runners under {per_second}/s"
        options = {"per_second": per_second, "runners": 4}
        trial = Trial(name, "ours.limits.share", engine, {"seconds": 10}, options)
        return [
            Target(f"{work}, {engine}: jitter", "jitter ms", trial, at_most=_JITTER_MS),
            Target(f"{work}, {engine}: share used", "share of the rate used %", trial, at_least=90),
        ]

    return Scenario(
        "limits",
        "four runners under one rate, timed where the work starts",
        [each for engine in ENGINES for rate in (50, 2000) for each in targets(engine, rate)],
    )


def backlog() -> Scenario:
    def target(engine: Engine) -> Target:
        function, firings = "ours.limits.lateness_beside", {"firings": 200}
        waiting = {"waiting": MILLION}
        stored = Trial(f"due timers on {engine}", "ours.limits.store", engine, waiting, timeout=600)
        name = f"duetime on {engine}"
        return Target(
            f"median lateness of other work while a million timers wait for a limit, {engine}",
            "p50 lateness ms",
            Trial(f"{name}, a million waiting", function, engine, firings | waiting, after=stored),
            [Trial(f"{name}, none waiting", function, engine, firings)],
            at_most=3,
        )

    about = "work under no limit, while a million timers wait for one"
    return Scenario("limits-backlog", about, [target(engine) for engine in ENGINES], runs_once=True)
