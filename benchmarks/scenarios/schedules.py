"""Schedules that are not due."""

from dataclasses import replace

from benchmarks.harness.plan import ENGINES, Engine, Scenario, Target, Trial

_STARTED = "schedules started /s"


def start() -> Scenario:
    def again(first: Trial) -> Trial:
        return replace(first, name=f"{first.name}, restarting", after=first)

    targets = []
    for engine in ENGINES:
        ours = Trial(f"duetime on {engine}", "ours.schedules.start", engine, {"schedules": 10_000})
        theirs = Trial(
            f"APScheduler on {engine}", "peers.apscheduler.start", engine, {"schedules": 1_000}
        )
        work = f"start with 10,000 schedules, all stored, {engine}"
        targets += [
            Target(work, _STARTED, ours, [theirs], at_least=5),
            Target(f"re{work}", _STARTED, again(ours), [again(theirs)], at_least=5),
        ]
    return Scenario("start", "declaring and storing 10,000 schedules, new and again", targets)


def idle() -> Scenario:
    def target(engine: Engine) -> Target:
        sizes = {"schedules": 100, "seconds": 10}
        trial = Trial(f"duetime on {engine}", "ours.schedules.idle", engine, sizes)
        return Target(f"an idle runner, {engine}", "share of a core %", trial, at_most=1)

    return Scenario("idle", "what a runner with nothing due costs", [*map(target, ENGINES)])
