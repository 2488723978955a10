"""Work that needs no database."""

from benchmarks.harness.plan import Scenario, Target, Trial


def timers() -> Scenario:
    sizes = {"timers": 100_000}
    ours = Trial("duetime", "ours.memory.schedule_and_fire", sizes=sizes)
    theirs = Trial("APScheduler", "peers.apscheduler.schedule_and_fire", sizes=sizes)
    ours_traced = Trial("duetime, traced", "ours.memory.weigh", sizes=sizes)
    theirs_traced = Trial(
        "APScheduler, traced", "peers.apscheduler.weigh", sizes={"timers": 10_000}
    )
    work = "100,000 timers in memory"
    targets = [
        Target(f"{work}: schedule", "schedule /s", ours, [theirs], at_least=10),
        Target(f"{work}: fire on threads", "fire /s", ours, [theirs], at_least=10),
    ]
    about = "Timers: scheduling, firing and size"
    return Scenario("in-memory", about, targets, also=[ours_traced, theirs_traced])


def cron() -> Scenario:
    def target(tz: str) -> Target:
        def trial(who: str, module: str) -> Trial:
            function = f"{module}.next_instants"
            return Trial(f"{who} in {tz}", function, None, {"instants": 30_000}, {"tz": tz})

        rivals = [trial(p, f"peers.{p.lower()}") for p in ("APScheduler", "cronsim", "croniter")]
        ours = trial("duetime", "ours.schedules")
        return Target(f"cron next instant, {tz}", "next instant /s", ours, rivals, at_least=4)

    about = "the next instant of a parsed cron expression"
    return Scenario("cron", about, [target("UTC"), target("Europe/Berlin")])


def command_line() -> Scenario:
    ours = Trial("duetime", "ours.schedules.launch", sizes={"launches": 7})
    theirs = Trial("importing APScheduler", "peers.apscheduler.launch", sizes={"launches": 7})
    work = "`duetime schedules next` on the quickstart"
    target = Target(work, "whole process ms", ours, [theirs], at_most=2)
    return Scenario("command-line", "a whole process, from start to exit", [target])
