"""cronsim, as the iterator that it is."""

from cronsim import CronSim

from benchmarks.harness.plan import Figures
from benchmarks.work.crons import time_walks


def next_instants(instants: int, tz: str) -> Figures:
    return time_walks(CronSim, instants, tz)
