"""Every scenario, in the order of the report."""

from benchmarks.harness.plan import ENGINES
from benchmarks.scenarios import (
    growth,
    in_process,
    limits,
    lua,
    real_work,
    recurrences,
    rrules,
    schedules,
    tenants,
    timers,
)

_ALL = [
    real_work.transactions(),
    real_work.sessions(),
    real_work.django(),
    *map(timers.drain, ENGINES),
    *map(tenants.fan_out, ENGINES),
    *map(timers.schedule, ENGINES),
    timers.lateness(),
    schedules.start(),
    in_process.timers(),
    in_process.cron(),
    rrules.next_instant(),
    in_process.command_line(),
    tenants.slow(),
    growth.pending(),
    growth.pages(),
    timers.runners(),
    limits.rates(),
    limits.backlog(),
    tenants.followers(),
    schedules.idle(),
    tenants.flat_memory(),
    real_work.old_snapshot(),
    real_work.pruning(),
    *map(recurrences.burst, ENGINES),
    recurrences.at_rest(),
    recurrences.ten_million(),
    lua.world(),
    lua.overload(),
    lua.largest(),
]
SCENARIOS = {scenario.name: scenario for scenario in _ALL}
