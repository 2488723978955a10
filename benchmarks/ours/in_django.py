"""A fan-out that writes models inside `fire.transaction()`."""

from benchmarks.harness.plan import Figures
from benchmarks.ours.records import Queue, warm_app
from benchmarks.work.shop import open_shop
from benchmarks.work.tally import Tally
from duetime import Fire
from duetime.store.states import State


def write_models(db: str, tenants: int, connections: int, max_age: int) -> Figures:
    warm_app(db).tenants.add_many(map(str, range(tenants)))
    (probe, invoices, _), tally = open_shop(db, tenants, max_age), Tally(tenants)
    queue = Queue(db, "bill")
    probe.analyze()
    from duetime.django import app

    @app.schedule("@reboot", scope="per_tenant", stagger=0, tz="UTC")
    def bill(fire: Fire) -> None:
        tally.record(number := int(fire.target or ""))
        with fire.transaction():
            invoices.create(tenant=number, cents=1000)

    with app.running(concurrency=connections):
        figures = tally.time_drain(queue.wait_until_recorded)
    queue.require(State.COMPLETED, tenants)
    probe.require("invoices", tenants)
    tally.check()
    return {"commit /s": figures["drain /s"]}
