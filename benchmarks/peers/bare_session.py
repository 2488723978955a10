"""The limit for `fire.complete`: the same SQLAlchemy session, with no scheduler."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness.plan import Figures
from benchmarks.work.billing import Billing
from benchmarks.work.invoices import Invoices
from benchmarks.work.probe import make_durable
from benchmarks.work.tally import Tally


def write_through_a_session(db: str, tenants: int, driver: str, connections: int) -> Figures:
    invoices, tally, billing = Invoices(db), Tally(tenants), Billing(db, driver, connections)
    if not invoices.is_postgres:
        make_durable(invoices.connection)
    numbers = iter(range(tenants))

    def write(_: int) -> None:
        for number in numbers:
            tally.record(number)
            billing.bill(number)

    async def write_async() -> None:
        for number in numbers:
            tally.record(number)
            await billing.bill_async(number)

    async def drain() -> Figures:
        await asyncio.gather(*(write_async() for _ in range(connections)))
        figures = tally.time_drain(lambda: None)
        await billing.engine.dispose()
        return figures

    if billing.is_async:
        figures = asyncio.run(drain())
    else:
        with ThreadPoolExecutor(connections) as pool:
            list(pool.map(write, range(connections)))
        figures = tally.time_drain(lambda: None)
    invoices.require("invoices", tenants)
    return {"commit /s": figures["drain /s"]}
