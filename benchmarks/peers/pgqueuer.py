"""PgQueuer on asyncpg and uvloop, at batch 500, with its default of logged tables."""

import asyncio
import time
from datetime import timedelta

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Job, Queries, QueueManager

from benchmarks.harness.plan import Figures
from benchmarks.work.probe import Probe
from benchmarks.work.tally import Tally

_BATCH = 500
_BULK = 10_000
_HOUR = timedelta(hours=1)


def drain(db: str, timers: int) -> Figures:
    return uvloop.run(_drain(db, timers))


def schedule(db: str, timers: int, in_bulk: bool = False) -> Figures:
    return uvloop.run(_schedule(db, timers, in_bulk))


async def _drain(db: str, timers: int) -> Figures:
    # A pool, so that claims and completions overlap: one connection drains more slowly.
    pool = await asyncpg.create_pool(db, min_size=4, max_size=4)
    queries, tally, probe = Queries(AsyncpgPoolDriver(pool)), Tally(timers), Probe(db)
    await queries.install()
    manager = QueueManager(queries)

    @manager.entrypoint("handle")
    async def handle(job: Job) -> None:
        tally.record(int(job.payload or b""))

    began = time.perf_counter()
    await _enqueue_in_bulk(queries, timers, None)
    enqueueing = time.perf_counter() - began
    probe.analyze()
    running = asyncio.create_task(manager.run(batch_size=_BATCH))

    def wait_until_recorded() -> None:
        # Stopping flushes its last completions, which would otherwise wait for a timeout.
        running.get_loop().call_soon_threadsafe(manager.shutdown.set)
        probe.wait_for("pgqueuer", 0)

    figures = await asyncio.to_thread(tally.time_drain, wait_until_recorded)
    await running
    probe.require("pgqueuer_log WHERE status = 'successful'", timers)
    tally.check()
    return figures | {"enqueue and drain /s": timers / (enqueueing + timers / figures["drain /s"])}


async def _schedule(db: str, timers: int, in_bulk: bool) -> Figures:
    queries = Queries(AsyncpgDriver(await asyncpg.connect(db)))
    await queries.install()
    began = time.perf_counter()
    if in_bulk:
        await _enqueue_in_bulk(queries, timers, _HOUR)
    else:
        for number in range(timers):
            await queries.enqueue("handle", b"%d" % number, execute_after=_HOUR)
    seconds = time.perf_counter() - began
    Probe(db).require("pgqueuer", timers)
    return {"schedule /s": timers / seconds}


async def _enqueue_in_bulk(queries: Queries, count: int, delay: timedelta | None) -> None:
    for first in range(0, count, _BULK):
        payloads: list[bytes | None] = [b"%d" % n for n in range(first, min(count, first + _BULK))]
        size = len(payloads)
        await queries.enqueue(["handle"] * size, payloads, [0] * size, [delay] * size)
