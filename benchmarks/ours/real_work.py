"""Work that writes a row, and a database that has been in use for a while."""

import itertools
import time
from collections.abc import AsyncIterator
from queue import SimpleQueue

from benchmarks.harness.plan import Figures
from benchmarks.ours.records import Queue, warm_app
from benchmarks.work.distance import at_a_distance
from benchmarks.work.gauges import median_ms
from benchmarks.work.invoices import Invoices
from benchmarks.work.probe import Probe
from benchmarks.work.tally import Tally
from duetime import App, Fire, Target
from duetime.store.states import State

_QUEUE = "timer:handle"
_KEPT_SECONDS = 2
_LOAD_TICK = 0.1


def write_rows(db: str, tenants: int, connections: int, round_trip_ms: int = 0) -> Figures:
    """A fan-out that is made while the clock runs, on a runner with that many workers."""
    warm_app(db).tenants.add_many(Target(str(number)) for number in range(tenants))
    invoices, tally, queue = Invoices(db), Tally(tenants), Queue(db, "bill")
    invoices.analyze()
    with at_a_distance(db, round_trip_ms) as address:
        app = App(address)

        @app.schedule("@reboot", scope="per_tenant", stagger=0)
        def bill(fire: Fire) -> None:
            tally.record(number := int(fire.target or ""))
            with fire.transaction() as connection:
                connection.execute(invoices.insert, (number,))

        with app.running(concurrency=connections):
            figures = tally.time_drain(queue.wait_until_recorded)
    queue.require(State.COMPLETED, tenants)
    invoices.require("invoices", tenants)
    tally.check()
    return {"commit /s": figures["drain /s"]}


def write_through_a_session(db: str, tenants: int, driver: str, connections: int) -> Figures:
    """The same fan-out, but each firing completes in the work's own transaction."""
    from benchmarks.work.billing import Billing

    app = warm_app(db)
    app.tenants.add_many(Target(str(number)) for number in range(tenants))
    invoices, tally, queue = Invoices(db), Tally(tenants), Queue(db, "bill")
    invoices.analyze()
    billing = Billing(db, driver, connections)

    def bill(fire: Fire) -> None:
        tally.record(number := int(fire.target or ""))
        billing.bill(number, fire)

    async def bill_async(fire: Fire) -> None:
        tally.record(number := int(fire.target or ""))
        await billing.bill_async(number, fire)

    async def dispose() -> AsyncIterator[None]:
        yield
        await billing.engine.dispose()

    if billing.is_async:
        app.lifespan(dispose)
    declare = app.schedule("@reboot", name="bill", scope="per_tenant", stagger=0)
    declare(bill_async if billing.is_async else bill)
    with app.running(concurrency=connections):
        figures = tally.time_drain(queue.wait_until_recorded)
    queue.require(State.COMPLETED, tenants)
    invoices.require("invoices", tenants)
    tally.check()
    return {"commit /s": figures["drain /s"]}


def lone_timer(db: str, firings: int, holds_snapshot: bool) -> Figures:
    """From scheduling a timer until its handler is called, after many others have fired."""
    app, queue, reader = warm_app(db), Queue(db, _QUEUE), Probe(db)
    called: SimpleQueue[None] = SimpleQueue()
    app.use_case(name="handle")(lambda: called.put(None))
    if holds_snapshot:
        reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ" if reader.is_postgres else "BEGIN")
        reader.count("duetime_firings")

    def round_trip(_: int) -> None:
        app.schedule_after(0, "handle")
        called.get()

    def spaced(number: int) -> int:
        time.sleep(0.02)
        return number

    with app.running():
        with app.batch() as batch:
            for _ in range(firings):
                batch.schedule_after(0, "handle")
        for _ in range(firings):
            called.get()
        queue.wait_until_recorded(pause=0.1)
        return {"round trip ms": median_ms(round_trip, map(spaced, range(min(firings, 100))))}


def steady_load(db: str, timers: int, seconds: int) -> Figures:
    """Timers arrive at half the rate at which this many drain, and are kept for two seconds."""
    warm_app(db)
    app, queue, tally = App(db, keep_completed=_KEPT_SECONDS), Queue(db, _QUEUE), Tally(timers)
    app.use_case(name="handle")(lambda number: None)
    app.use_case(name="measure")(tally.record)
    with app.batch() as batch:
        for number in range(timers):
            batch.schedule_after(0, "measure", input={"number": number})
    queue.probe.analyze()
    with app.running():
        rate = tally.time_drain(Queue(db, "timer:measure").wait_until_recorded)["drain /s"] / 2
        began, added, sizes = time.monotonic(), 0, []
        for tick in itertools.count(1):
            with app.batch() as batch:
                for number in range(max(1, round(rate * _LOAD_TICK))):
                    batch.schedule_after(0, "handle", input={"number": number})
                    added += 1
            if tick % 5 == 0:
                sizes.append(queue.probe.count("duetime_firings"))
            if (elapsed := time.monotonic() - began) >= seconds and len(sizes) >= 2:
                break
            time.sleep(max(0, tick * _LOAD_TICK - elapsed))
        waiting = queue.probe.count(f"duetime_firings WHERE state < {State.COMPLETED:d}")
    half = len(sizes) // 2
    return {
        "half of the drain /s": rate,
        "load /s": added / elapsed,
        "most in the first half rows": max(sizes[:half]),
        "most in the second half rows": max(sizes[half:]),
        "not yet run at the end rows": waiting,
    }
