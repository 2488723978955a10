"""RFC 5545 recurrence rules."""

from benchmarks.harness.plan import Scenario, Target, Trial


def next_instant() -> Scenario:
    ours = Trial("duetime", "ours.rrules.next_instants", sizes={"lookups": 5_000})
    refusals = Trial("duetime, refusing", "ours.rrules.refusals")
    theirs = [
        Trial(name, "peers.dateutil.next_instants", None, {"lookups": 10}, {"cache": cache})
        for name, cache in (("dateutil", False), ("dateutil, cached", True))
    ]
    old = "RRULE next instant, thirty years on"
    targets = [
        Target(old, "old rule /s", ours, theirs, at_least=1),
        Target(f"{old}, over a new rule's", "worst cost of old over new times", ours, at_most=3),
        Target("refusing a hopeless RRULE", "refusing * ms", refusals, at_most=500),
    ]
    return Scenario("rrule", "the next instant of a parsed recurrence rule", targets)
