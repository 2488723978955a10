"""One staggered daily schedule over many tenants, whose instant comes while the runner is up."""

import math
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from queue import SimpleQueue

from benchmarks.harness.plan import Figures
from benchmarks.ours.records import Queue, warm_app
from benchmarks.work.gauges import peak_megabytes, percentile
from benchmarks.work.tally import Tally
from duetime import App, Fire, Target
from duetime.engine.settings import Settings
from duetime.store.states import State

_DUE_A_SECOND = 1_000_000
"""Sets the stagger window: far more than the engine can run, so that the engine is the limit."""
_SLOW_WORK = 2.5


def enrol(db: str, tenants: int) -> None:
    App(db).tenants.add_many(Target(str(number)) for number in range(tenants))


def fan_out(db: str, tenants: int) -> Figures:
    tally = Tally(tenants)
    night = _Night(db, tenants, tally.record)
    tally.all_called.wait()
    night.queue.wait_until_recorded()
    ended = time.time()
    night.queue.require(State.COMPLETED, tenants)
    figures = {"planned, run and recorded /s": tenants / (ended - night.instant)}
    figures |= night.global_lateness(until=ended)
    night.app.stop()
    tally.check()
    return figures | {"peak memory MB": peak_megabytes()}


def slow_fan_out(db: str, tenants: int, seconds: int) -> Figures:
    """Each tenant holds its slot for longer than the global schedule's period."""
    is_over = threading.Event()
    running: set[int] = set()
    crowds = [0]

    def dawdle(number: int) -> None:
        running.add(number)
        crowds.append(len(running))
        is_over.wait(_SLOW_WORK)
        running.remove(number)

    night = _Night(db, tenants, dawdle)
    figures = night.global_lateness(until=night.instant + seconds)
    filled = max(crowds)
    is_over.set()
    night.app.stop()
    if filled < min(tenants, Settings().concurrency // 2):
        raise AssertionError(f"the tenants filled only {filled} slots")
    return figures | {"tenants held slots": filled, "peak memory MB": peak_megabytes()}


def failing_fan_out(db: str, tenants: int) -> Figures:
    """Every tenth firing raises, and becomes a dead letter."""
    tally = Tally(tenants)

    def bill_or_fail(number: int) -> None:
        tally.record(number)
        if number % 10 == 0:
            raise RuntimeError("the card was declined")

    night = _Night(db, tenants, bill_or_fail)
    while tally.progress < 0.25:
        time.sleep(0.05)
    early = peak_megabytes()
    tally.all_called.wait()
    night.queue.wait_until_recorded()
    late = peak_megabytes()
    night.app.stop()
    tally.check()
    dead = math.ceil(tenants / 10)
    night.queue.require(State.DEAD, dead)
    night.queue.require(State.COMPLETED, tenants - dead)
    return {"peak after a quarter MB": early, "peak at the end MB": late}


def summarised_fan_out(db: str, tenants: int) -> Figures:
    """The wait begins as the last handler returns, so it includes recording that firing."""
    tally, last_end = Tally(tenants), 0.0
    summaries = SimpleQueue[tuple[float, int]]()

    def bill(number: int) -> None:
        nonlocal last_end
        tally.record(number)
        last_end = time.time()

    def summarise(fire: Fire) -> None:
        summaries.put((time.time(), fire.upstream["completed"]))

    night = _Night(db, tenants, bill, lambda app: app.schedule(after="bill")(summarise))
    began, completed = summaries.get()
    night.app.stop()
    tally.check()
    if began < last_end or completed != tenants:
        raise AssertionError(f"the summary began early, or miscounted: it saw {completed:,}")
    Queue(db, "summarise").require(State.COMPLETED, 1)
    return {
        "wait for the summary ms": (began - last_end) * 1000,
        "planned and run /s": tenants / (last_end - night.instant),
    }


def followed_fan_out(db: str, tenants: int) -> Figures:
    """The rate is of tenants, each of which has two firings."""
    bills, receipts = Tally(tenants), Tally(tenants)

    def send_receipt(fire: Fire) -> None:
        receipts.record(int(fire.target or ""))

    def declare(app: App) -> None:
        app.schedule(after="bill", scope="per_tenant")(send_receipt)

    night, queue = _Night(db, tenants, bills.record, declare), Queue(db, "send_receipt")
    receipts.all_called.wait()
    queue.wait_until_recorded()
    ended = time.time()
    night.app.stop()
    queue.require(State.COMPLETED, tenants)
    bills.check()
    receipts.check()
    return {"tenants run and followed /s": tenants / (ended - night.instant)}


class _Night:
    """A started runner, with the fan-out about to begin and a global schedule every second."""

    def __init__(
        self,
        db: str,
        tenants: int,
        work: Callable[[int], None],
        declare_followers: Callable[[App], object] = lambda app: None,
    ) -> None:
        began = time.time()
        self.app = app = warm_app(db)
        self.queue = Queue(db, "bill")
        # The second start is quicker than the first, however busy the machine.
        self.instant = math.ceil(time.time() + (time.time() - began) + 0.2)
        self._ticks: dict[int, float] = {}
        at = datetime.fromtimestamp(self.instant, UTC)
        daily = f"{at.second} {at.minute} {at.hour} * * *"

        @app.schedule(daily, scope="per_tenant", stagger=max(0.01, tenants / _DUE_A_SECOND))
        def bill(fire: Fire) -> None:
            work(int(fire.target or ""))

        @app.schedule("every 1s")
        def tick(fire: Fire) -> None:
            self._ticks[round(fire.at.timestamp())] = time.time()

        declare_followers(app)
        app.start()
        if time.time() >= self.instant:
            raise AssertionError("the runner started after the fan-out's instant")

    def global_lateness(self, until: float) -> Figures:
        """An instant that never ran is as late as the next that did."""
        seconds = range(self.instant, math.floor(until) + 1)
        while max(self._ticks.copy(), default=0) < seconds[-1]:
            time.sleep(0.05)
        ticks = self._ticks.copy()
        late = [min(ticks[at] for at in ticks if at >= second) - second for second in seconds]
        return {"global p99 lateness ms": percentile(late, 99) * 1000}
