"""The program that each runner of the chaos test is: python runner.py DB fenced|unfenced."""

import asyncio
import sys
import time

from duetime import App, Retry
from duetime.engine.upkeep.cancel_watcher import CancelWatcher
from duetime.store.tables.results import Results

LEASE = 2
RUN_ALL = ("serial", "parallel", "coroutine", "tenants")

# A database restart fails the attempts that were inside their transactions.
PERSISTENT = {"retry": Retry(1000, "fixed", "100ms")}


def declare(db):
    app = App(db=db)
    insert = f"INSERT INTO effects VALUES ({'%s' if db.startswith('postgres') else '?'})"

    @app.schedule(
        "every 1s", name="parallel", on_misfire="run_all", on_overlap="allow", **PERSISTENT
    )
    @app.schedule("every 1s", name="skipping", on_misfire="skip", grace="1s", **PERSISTENT)
    def slow(fire):
        time.sleep(0.9)
        quick(fire)

    @app.schedule("every 1s", name="serial", on_misfire="run_all", **PERSISTENT)
    @app.schedule("every 1s", name="newest", grace="1s", on_crash="dead_letter", **PERSISTENT)
    @app.schedule(
        "every 1s",
        name="tenants",
        scope="per_tenant",
        stagger="900ms",
        on_misfire="run_all",
        **PERSISTENT,
    )
    def quick(fire):
        with fire.transaction() as connection:
            connection.execute(insert, [fire.id])

    @app.schedule("every 1s", on_misfire="run_all", **PERSISTENT)
    async def coroutine(fire):
        await asyncio.sleep(0.1)
        async with fire.transaction() as connection:
            result = connection.execute(insert, [fire.id])
            if db.startswith("postgres"):
                await result

    return app


def switch_fencing_off():
    def complete(self, seqs, token, skip_locked):
        update = "UPDATE duetime_firings SET state = 4, token = NULL WHERE seq IN_INTS(:seqs)"
        return self._db.run(update, seqs=seqs)

    Results.complete = complete
    CancelWatcher.step = lambda self: None


if __name__ == "__main__":
    if sys.argv[2] == "unfenced":
        switch_fencing_off()
    declare(sys.argv[1]).run(lease=LEASE, drain="500ms")
