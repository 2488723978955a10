"""Deal faults to simulated runners, in many short runs with a seed each."""

import argparse
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, nullcontext
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from tests.simulator.alerts.world import AlertWorld
from tests.simulator.database import Database
from tests.simulator.holidays.world import HolidayWorld
from tests.simulator.model.history import RECURRING, SECOND
from tests.simulator.order.world import OrderWorld
from tests.simulator.plants import PLANTS
from tests.simulator.world import World, simulate
from tests.support.servers import Postgres

_USUAL_FAULTS = {"sqlite": 100_000, "postgres": 10_000}
_WORLDS = {None: World, "--holidays": HolidayWorld, "--order": OrderWorld, "--alerts": AlertWorld}
_MOST_SHOWN = 10


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulator", description=__doc__)
    parser.add_argument("--db", choices=_USUAL_FAULTS, default="sqlite")
    parser.add_argument("--seed", type=int, default=1, help="of the first run")
    parser.add_argument("--faults", type=int, help="begin runs until this many have been dealt")
    workloads = parser.add_mutually_exclusive_group()
    for flag, what in (
        ("--holidays", "let weeks pass, as holidays change"),
        ("--order", "run followers, a shared limit and on_overlap replace"),
        ("--alerts", "send alerts to channels that are slow, and sometimes fail"),
    ):
        workloads.add_argument(flag, dest="workload", action="store_const", const=flag, help=what)
    parser.add_argument("--plant", choices=PLANTS, help="plant a bug, which should be caught")
    parser.add_argument("--trace", action="store_true", help="print every commit and fault")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its server is stopped.
    with ExitStack() as stack:
        stack.enter_context(PLANTS[options.plant]() if options.plant else nullcontext())
        database = stack.enter_context(closing(Database(_new_database(options.db, stack))))
        return _run(database, options)


def _new_database(kind, stack):
    if kind == "postgres":
        server = stack.enter_context(closing(Postgres()))
        return server.url(server.create_database())
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    return f"{stack.enter_context(tempfile.TemporaryDirectory(dir=in_memory))}/duetime.db"


def _run(database, options):
    wanted = _USUAL_FAULTS[options.db] if options.faults is None else options.faults
    began, faults, statuses, recurring = time.monotonic(), Counter(), Counter(), 0
    cases = Counter()
    for seed in count(options.seed):
        outcome = simulate(database, seed, _WORLDS[options.workload])
        cases += outcome.cases
        faults += outcome.faults
        statuses.update(firing.status for firing in outcome.records.firings)
        recurring += sum(firing.queue == RECURRING for firing in outcome.records.firings)
        if options.trace:
            for at, what in outcome.trace:
                print(f"{datetime.fromtimestamp(at / SECOND, UTC):%m-%d %H:%M:%S.%f} {what}")
        if outcome.violations or faults.total() >= wanted:
            break
    seconds = f"{time.monotonic() - began:.0f}s, {time.process_time():.0f}s of CPU"
    print(f"{options.db}, seeds {options.seed} to {seed}, {seconds}")
    print(f"  {faults.total():,} faults: {_listed(faults)}")
    print(f"  {statuses.total():,} firings, {recurring:,} of recurrences: {_listed(statuses)}")
    if cases:
        print(
            "  cases that came up:",
            *(f"{n:,} {what}" for what, n in sorted(cases.items())),
            sep="\n    ",
        )
    print(f"  {len(outcome.violations)} violations", *outcome.violations[:_MOST_SHOWN], sep="\n  ")
    if outcome.violations:
        flags = f" {options.workload}" if options.workload else ""
        flags += f" --plant {options.plant}" if options.plant else ""
        replay = f'make simulate ARGS="--db {options.db} --seed {seed} --faults 1{flags}"'
        print(f"Seed {seed} failed. To replay it: {replay}")
    return bool(outcome.violations)


def _listed(counts):
    return ", ".join(f"{name} {number:,}" for name, number in counts.most_common())


sys.exit(main())
