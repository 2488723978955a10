"""Procrastinate on psycopg, with a coroutine for a task and ten running at once."""

import asyncio
import time

from procrastinate import App, PsycopgConnector
from procrastinate.types import JSONDict

from benchmarks.harness.plan import Figures
from benchmarks.work.probe import Probe
from benchmarks.work.tally import Tally

_CONCURRENCY = 10
_JOBS = "procrastinate_jobs"


def drain(db: str, timers: int) -> Figures:
    return asyncio.run(_drain(db, timers))


def schedule(db: str, timers: int, in_bulk: bool = False) -> Figures:
    return asyncio.run(_schedule(db, timers, in_bulk))


async def _drain(db: str, timers: int) -> Figures:
    app, tally, probe = _app(db), Tally(timers), Probe(db)

    @app.task(name="handle")
    async def handle(number: int) -> None:
        tally.record(number)

    async with app.open_async():
        await app.schema_manager.apply_schema_async()
        await handle.batch_defer_async(*_inputs(timers))
        probe.analyze()
        succeeded = f"{_JOBS} WHERE status = 'succeeded'"
        figures, _ = await asyncio.gather(
            asyncio.to_thread(tally.time_drain, lambda: probe.wait_for(succeeded, timers)),
            app.run_worker_async(concurrency=_CONCURRENCY, wait=False),
        )
    tally.check()
    return figures


async def _schedule(db: str, timers: int, in_bulk: bool) -> Figures:
    app = _app(db)
    async with app.open_async():
        await app.schema_manager.apply_schema_async()
        later = app.configure_task("handle", schedule_in={"hours": 1})
        began = time.perf_counter()
        if in_bulk:
            await later.batch_defer_async(*_inputs(timers))
        else:
            for number in range(timers):
                await later.defer_async(number=number)
        seconds = time.perf_counter() - began
    Probe(db).require(_JOBS, timers)
    return {"schedule /s": timers / seconds}


def _inputs(count: int) -> list[JSONDict]:
    return [{"number": number} for number in range(count)]


def _app(db: str) -> App:
    return App(connector=PsycopgConnector(conninfo=db, max_size=_CONCURRENCY + 2))
