"""An app as someone on call meets it: failing, waiting, renamed and retired."""

import logging
import socket
from contextlib import contextmanager

from duetime import App, Holidays, Retry, Snooze, Target
from duetime.testing import Simulation

ZONES = ("Europe/Berlin", "Asia/Tokyo", "America/New_York")
START, MIDWAY = "2026-01-01T10:00:00Z", "2026-01-01T12:00:00Z"


def _nothing():
    pass


def _declare(folder):
    app = App()
    app.limit("mail", rate="1/h")
    app.schedule("every day at 05:00", name="invoice", formerly="old_invoice")(_nothing)
    app.schedule("every day at 02:30", name="archive", tz="Europe/Berlin")(_nothing)
    app.schedule("0 0 1 * *", name="import_history")(_nothing)
    app.schedule(after="bill", name="summarise")(_nothing)
    app.schedule(after="digest", name="tally")(_nothing)
    app.schedule(name="send", scope="per_recurrence")(_nothing)
    app.schedule("every day at 02:00", name="digest", scope="per_tenant", tz="target")(_nothing)
    closed = Holidays("US", closed=["2026-01-03"])
    moved = {"holidays": closed, "on_holiday": "previous"}
    app.schedule("every month on 3 at 09:00", name="pay", **moved)(_nothing)
    app.use_case(name="remind")(_nothing)
    app.use_case(name="welcome", limit="mail")(_nothing)
    app.schedule("every day at 10:30", name="newsletter", use_case="welcome")
    crontab = folder / "crontab"
    crontab.write_text("15 3 1 6 * /usr/local/bin/rotate-logs --keep 7\n")
    app.load_crontab(crontab)

    @app.schedule("every day at 11:00", retry=Retry(10, backoff="fixed", delay="10m"))
    def sync_stock():
        raise ConnectionError("the <b>warehouse</b> hung up")

    @app.schedule("every day at 06:00", scope="per_tenant")
    def bill(fire):
        if fire.target == "shop-03":
            raise ValueError("no card on file")

    @app.schedule("every day at 07:00", keep_result=True, keep_logs=True)
    def count_orders():
        logging.getLogger("shop").warning("two were late")
        return {"orders": 41}

    @app.schedule("every day at 08:00")
    def fetch_rates():
        raise Snooze("1d", "the bank has not published")

    return app


@contextmanager
def untidy(folder):
    """Yields the app and its simulation, at 11:25 UTC on 2 January 2026."""
    db, before = folder / "untidy.db", App()
    for name in ("old_invoice", "legacy"):
        before.schedule("every hour", name=name)(_nothing)
    with Simulation(before, START, db=db) as sim:
        sim.advance("2h")
    app = _declare(folder)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"json://127.0.0.1:{closed.getsockname()[1]}"
        with Simulation(app, MIDWAY, db=db, notify=nowhere) as sim:
            app.retire("legacy")
            app.tenants.add_many(Target(f"shop-{n:02}", ZONES[n % 3]) for n in range(60))
            app.recurrences.put("send", "weekly-report", "0 9 * * 1", owner="shop-01")
            with app.batch() as batch:
                for n in range(300):
                    names = {"target": f"customer-{n}", "key": f"cart:{n}", "name": f"Nudge {n}."}
                    batch.schedule_after(f"{100 + n}h", "remind", **names)
                batch.schedule_after("3d", "remind", target="shop-01", name="Trial ends")
            app.backfill("import_history", "2025-10-01T00:00:00Z", "2025-12-02T00:00:00Z")
            sim.advance("22h")
            for _ in range(5):
                app.schedule_after("1m", "welcome")
            sim.advance("85m")
            yield app, sim
