"""Firing one timer, and cancelling one target, while many others are pending."""

import random
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from benchmarks.harness.plan import Figures
from benchmarks.ours.records import Queue, warm_app
from benchmarks.ours.timers import QUEUE
from benchmarks.work.gauges import median_ms
from benchmarks.work.tally import Tally
from duetime import App, Timers
from duetime.store.states import State

_SAMPLES = 100
_BATCH = 50_000
_DAY = 86_400


def in_memory(pending: int) -> Figures:
    timers, tally = Timers(), Tally(_SAMPLES)
    for number in range(pending):
        timers.schedule_after(_DAY + number, _never, target=_target(number))

    def fire_one(number: int) -> None:
        timers.schedule_after(0, partial(tally.record, number))
        timers.step()
        timers.wait_idle()

    figures = {"fire one ms": median_ms(fire_one, range(_SAMPLES))}
    tally.check()
    return figures | _time_cancels(timers.cancel_target, pending)


def store(db: str, pending: int) -> None:
    app = App(db)
    for first in range(0, pending, _BATCH):
        with app.batch() as batch:
            for n in range(first, min(pending, first + _BATCH)):
                batch.schedule_after(_DAY + n, "handle", input={"number": n}, target=_target(n))


def stored(db: str, pending: int) -> Figures:
    app, queue = warm_app(db), Queue(db, QUEUE)
    called = SimpleQueue[int]()

    @app.use_case
    def handle(number: int) -> None:
        called.put(number)

    def fire_one(number: int) -> None:
        app.schedule_after(0, handle, input={"number": number})
        if called.get() != number:
            raise AssertionError("another timer fired")
        queue.wait_until_recorded(pause=0.0002)

    with app.running():
        figures = {"fire one ms": median_ms(fire_one, range(_SAMPLES))}
        queue.require(State.COMPLETED, _SAMPLES)
        return figures | _time_cancels(app.cancel_target, pending)


def _time_cancels(cancel_target: Callable[[str], int], pending: int) -> Figures:
    def cancel(number: int) -> None:
        if (count := cancel_target(_target(number))) != 1:
            raise AssertionError(f"{count} timers were cancelled, not 1")

    chosen = random.Random(0).sample(range(pending), min(_SAMPLES, pending))
    return {"cancel one target ms": median_ms(cancel, chosen)}


def _target(number: int) -> str:
    return f"offer:{number}"


def _never() -> None:
    raise AssertionError("not due for a day")
