"""huey on SQLite, with results off.

Its due tasks go straight to a worker, twice as fast as through its scheduler. It deletes a task
before running it, so its last record precedes its last call.
"""

from huey import SqliteHuey

from benchmarks.harness.plan import Figures
from benchmarks.work.gauges import rate_of
from benchmarks.work.probe import Probe, require_full_sync
from benchmarks.work.tally import Tally

_WORKERS = 1
"""More only queue for its one connection."""


def drain(db: str, timers: int) -> Figures:
    huey, tally, probe = _open(db), Tally(timers), Probe(db)
    task = huey.task(name="handle")(lambda number: tally.record(number))
    for number in range(timers):
        task.schedule((number,), delay=0)
    consumer = huey.create_consumer(workers=_WORKERS, periodic=False)
    consumer.start()
    figures = tally.time_drain(lambda: probe.wait_for("task", 0))
    consumer.stop()
    tally.check()
    return figures


def schedule(db: str, timers: int) -> Figures:
    task = _open(db).task(name="handle")(lambda number: None)
    rate = rate_of(lambda number: task.schedule((number,), delay=3600), timers)
    Probe(db).require("task", timers)
    return {"schedule /s": rate}


def _open(db: str) -> SqliteHuey:
    huey = SqliteHuey(filename=db, fsync=True, results=False)
    require_full_sync(lambda sql: huey.storage.sql(sql, results=True)[0][0])
    return huey
