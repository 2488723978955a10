"""Lua worlds at full size, on SQLite."""

from benchmarks.harness.plan import Scenario, Target, Trial

_HOSTS = {
    "run_on": "a 20 Hz loop, by `run_on`",
    "pump": "a 20 Hz loop, by `pump`",
    "threads": "the runner's threads",
    "asyncio": "asyncio",
}


def _trial(host: str, objects: int, seconds: int) -> Trial:
    name, sizes = f"duetime, {host}, {objects:,}", {"objects": objects, "seconds": seconds}
    return Trial(name, "ours.lua.world", "SQLite", sizes, {"host": host}, timeout=seconds + 180)


def world() -> Scenario:
    targets = []
    for host, where in _HOSTS.items():
        trial, work = _trial(host, 100_000, 300), f"100,000 Lua objects a minute in {where}"
        targets.append(Target(f"{work}: skipped", "skipped firings", trial, at_most=0))
        if host in ("run_on", "pump"):
            targets.append(Target(f"{work}: p99", "p99 lateness ms", trial, at_most=1_000))
            targets.append(Target(f"{work}: the loop's rate", "frames /s", trial, at_least=19.8))
    return Scenario("lua", "100,000 objects with a per-minute handler", targets, runs_once=True)


def overload() -> Scenario:
    cost = {"cost": 0.001}
    sizes = {"objects": 108_000, "seconds": 180}
    target = Target(
        "three times the Lua that the host can run, its worst minute",
        "worst minute /s",
        Trial("duetime", "ours.lua.overloaded", "SQLite", sizes, cost, timeout=360),
        [Trial("bare calls", "ours.lua.bare", None, {"seconds": 10}, {**cost, "in_loop": True})],
        at_least=0.8,
        rival_figure="handlers /s",
    )
    return Scenario("lua-overload", "handlers of 1 ms, too many to run", [target], runs_once=True)


def largest() -> Scenario:
    work = "500,000 Lua objects a minute in a 20 Hz loop, by `pump`: skipped"
    target = Target(work, "skipped firings", _trial("pump", 500_000, 300), at_most=0)
    also = [Trial("bare calls", "ours.lua.bare", None, {"seconds": 5})]
    return Scenario("lua-largest", "the largest world that fits", [target], also, runs_once=True)
