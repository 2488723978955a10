"""Durable timers: scheduling them, draining them, and how late they start."""

import random
import time
from datetime import UTC, datetime
from functools import partial

from benchmarks.harness.plan import Figures
from benchmarks.ours.records import Queue, warm_app
from benchmarks.ours.schedules import store_idle_schedules
from benchmarks.work.gauges import rate_of, seconds_for
from benchmarks.work.punctuality import Punctuality
from benchmarks.work.tally import Tally
from duetime.store.states import State

QUEUE = "timer:handle"


def drain(
    db: str, timers: int, schedules: int = 0, is_async: bool = False, is_shuffled: bool = False
) -> Figures:
    app, tally = warm_app(db), Tally(timers)

    def handle(number: int) -> None:
        tally.record(number)

    async def handle_async(number: int) -> None:
        tally.record(number)

    app.use_case(name="handle")(handle_async if is_async else handle)
    if schedules:
        store_idle_schedules(app, db, schedules)
        app.stop()
    now = time.time()
    times = [now - (timers - number) / 1000 for number in range(timers)]
    if is_shuffled:
        random.Random(0).shuffle(times)
    with app.batch() as batch:
        for number, when in enumerate(times):
            batch.schedule_at(when, "handle", input={"number": number})
    queue = Queue(db, QUEUE)
    queue.probe.analyze()
    with app.running():
        figures = tally.time_drain(queue.wait_until_recorded)
        queue.require(State.COMPLETED, timers)
    tally.check()
    return figures


def schedule(db: str, timers: int, in_bulk: bool = False) -> Figures:
    app = warm_app(db)

    @app.use_case
    def handle(number: int) -> None:
        raise AssertionError("not due for an hour")

    def add(number: int) -> None:
        app.schedule_after(3600, handle, input={"number": number})

    def add_all() -> None:
        with app.batch() as batch:
            for number in range(timers):
                batch.schedule_after(3600, handle, input={"number": number})

    add(-1)
    rate = timers / seconds_for(add_all) if in_bulk else rate_of(add, timers)
    Queue(db, QUEUE).require(State.NEW, timers + 1)
    return {"schedule /s": rate}


def lateness(db: str, firings: int, is_recurring: bool) -> Figures:
    app, punctuality = warm_app(db), Punctuality(firings)

    @app.use_case
    def handle(number: int) -> None:
        punctuality.record(number)

    def schedule(number: int, at: float) -> None:
        if is_recurring:
            hourly = f"every 1h starting {datetime.fromtimestamp(at, UTC).isoformat()}"
            app.schedule(hourly, name=f"hourly{number}")(partial(punctuality.record, number))
        else:
            app.schedule_at(at, handle, input={"number": number})

    figures = punctuality.measure(schedule, app.start)
    app.stop()
    return figures
