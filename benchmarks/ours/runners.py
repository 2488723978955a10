"""Handlers that take 20 ms, shared among runners in separate processes."""

import multiprocessing
import time
from multiprocessing.synchronize import Barrier
from typing import Any

from benchmarks.harness.plan import Figures
from benchmarks.ours.records import Queue, warm_app
from benchmarks.ours.timers import QUEUE
from benchmarks.work.tally import require_each_once
from duetime import App
from duetime.store.states import State

_WORK = 0.02


def share(db: str, timers: int, runners: int) -> Figures:
    app, processes = warm_app(db), multiprocessing.get_context("spawn")
    calls, together = processes.RawArray("B", timers), processes.Barrier(runners + 1)
    fleet = [processes.Process(target=_run, args=(db, calls, together)) for _ in range(runners)]
    for runner in fleet:
        runner.start()
    queue = Queue(db, QUEUE)
    together.wait()
    with app.batch() as batch:
        for number in range(timers):
            batch.schedule_after(0, "handle", input={"number": number})
    began = time.perf_counter()
    while 0 in bytes(calls):
        time.sleep(0.005)
    queue.wait_until_recorded()
    seconds = time.perf_counter() - began
    queue.require(State.COMPLETED, timers)
    together.wait()
    for runner in fleet:
        runner.join()
    require_each_once(bytes(calls))
    return {"drain /s": timers / seconds}


def _run(db: str, calls: Any, together: Barrier) -> None:
    app = App(db)

    @app.use_case
    def handle(number: int) -> None:
        time.sleep(_WORK)
        calls[number] += 1

    with app.running():
        together.wait()  # All are up.
        together.wait()  # All is done.
