"""croniter, parsed once and then stepped."""

from datetime import datetime

from croniter import croniter

from benchmarks.harness.plan import Figures
from benchmarks.work.crons import time_walks


def next_instants(instants: int, tz: str) -> Figures:
    return time_walks(lambda text, start: croniter(text, start, ret_type=datetime), instants, tz)
