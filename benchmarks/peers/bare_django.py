"""The limit for work in Django: `atomic()` blocks that insert a row and update one."""

from concurrent.futures import ThreadPoolExecutor

from django.db import transaction

from benchmarks.harness.plan import Figures
from benchmarks.work.shop import open_shop
from benchmarks.work.tally import Tally


def write_models(db: str, tenants: int, connections: int, max_age: int) -> Figures:
    (probe, invoices, accounts), tally = open_shop(db, tenants, max_age), Tally(tenants)
    probe.analyze()
    numbers = iter(range(tenants))

    def write(_: int) -> None:
        for number in numbers:
            tally.record(number)
            with transaction.atomic():
                invoices.create(tenant=number, cents=1000)
                accounts.filter(id=number).update(billed=1)

    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(write, range(connections)))
    figures = tally.time_drain(lambda: None)
    probe.require("invoices", tenants)
    return {"commit /s": figures["drain /s"]}
