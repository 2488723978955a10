"""`Timers`, in memory."""

import time
from functools import partial

from benchmarks.harness.plan import Figures
from benchmarks.work.gauges import bytes_each, rate_of, seconds_for
from benchmarks.work.tally import Tally
from duetime import Timers


def schedule_and_fire(timers: int) -> Figures:
    scheduler, tally, past = Timers(), Tally(timers), time.time() - 3600
    record = tally.record  # One function for all, as APScheduler is given.

    def add(number: int) -> None:
        scheduler.schedule_at(past + number / 1000, partial(record, number))

    def fire() -> None:
        scheduler.start()
        tally.all_called.wait()
        scheduler.wait_idle()

    figures = {"schedule /s": rate_of(add, timers), "fire /s": timers / seconds_for(fire)}
    scheduler.destroy()
    tally.check()
    return figures


def weigh(timers: int) -> Figures:
    scheduler, later, callback = Timers(), time.time() + 3600, lambda: None
    return {"each bytes": bytes_each(lambda n: scheduler.schedule_at(later + n, callback), timers)}
