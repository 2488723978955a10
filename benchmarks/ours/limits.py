"""Timers under a shared rate, and work under no limit beside them."""

import multiprocessing
import time
from multiprocessing.synchronize import Barrier
from typing import Any

from benchmarks.harness.plan import Figures
from benchmarks.ours.records import Queue, warm_app
from benchmarks.ours.timers import QUEUE
from benchmarks.work.punctuality import Punctuality
from benchmarks.work.tally import require_each_once
from benchmarks.work.windows import against_limit
from duetime import App
from duetime.store.states import State

_BATCH = 50_000


def share(db: str, seconds: int, per_second: int, runners: int) -> Figures:
    """All the timers are due at once, and there are enough to fill the rate for that long."""
    app, processes = warm_app(db), multiprocessing.get_context("spawn")
    timers = per_second * seconds
    calls, starts = processes.RawArray("B", timers), processes.RawArray("d", timers)
    together = processes.Barrier(runners + 1)
    arguments = db, per_second, calls, starts, together
    fleet = [processes.Process(target=_run, args=arguments) for _ in range(runners)]
    for runner in fleet:
        runner.start()
    queue = Queue(db, QUEUE)
    together.wait()
    _add_due(app, range(timers))
    queue.probe.analyze()
    while 0 in bytes(calls):
        time.sleep(0.1)
    queue.wait_until_recorded()
    queue.require(State.COMPLETED, timers)
    together.wait()
    for runner in fleet:
        runner.join()
    require_each_once(bytes(calls))
    return against_limit(starts, per_second)


def store(db: str, waiting: int) -> None:
    app = App(db)
    for first in range(0, waiting, _BATCH):
        _add_due(app, range(first, min(waiting, first + _BATCH)))


def lateness_beside(db: str, firings: int, waiting: int = 0) -> Figures:
    """Of timers under no limit, while those that `store` left wait for theirs."""
    app, punctuality = warm_app(db), Punctuality(firings)
    let_through: list[int] = []
    app.limit("provider", rate="50/s")

    @app.use_case(limit="provider")
    def handle(number: int) -> None:
        let_through.append(number)

    @app.use_case
    def unlimited(number: int) -> None:
        punctuality.record(number)

    def schedule(number: int, at: float) -> None:
        app.schedule_at(at, unlimited, input={"number": number})

    with app.running():
        figures = punctuality.measure(schedule, start=lambda: None)
    if waiting and not let_through:
        raise AssertionError("the limit let nothing through")
    return figures | {"the limit let through timers": len(let_through)}


def _add_due(app: App, numbers: range) -> None:
    with app.batch() as batch:
        for number in numbers:
            batch.schedule_after(0, "handle", input={"number": number})


def _run(db: str, per_second: int, calls: Any, starts: Any, together: Barrier) -> None:
    app = App(db)
    app.limit("provider", rate=f"{per_second}/s")

    @app.use_case(limit="provider")
    def handle(number: int) -> None:
        starts[number] = time.monotonic()  # On Linux, all processes share this clock.
        calls[number] += 1

    with app.running():
        together.wait()  # All are up.
        together.wait()  # All is done.
