"""Writes a small database at the latest step for each dialect. Run it once for each step."""

import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from unittest import mock

from duetime import App, Retry, Target
from duetime.store import migrations
from duetime.testing import Simulation
from tests.support.servers import Postgres, find_program

FIXTURES = Path(__file__).parent / "fixtures"
WRITTEN_AT = "2026-01-03T01:45:00Z"


def declare(app, ran):
    """What the fixtures' runner declared. Later steps may add to this, and change nothing."""

    @app.schedule("every day at 02:30", tz="target", scope="per_tenant", stagger="30m",
                  on_misfire="run_all", input={"plan": "tenant.data.plan"})  # fmt: skip
    def bill(fire, plan: str):
        ran.append((fire.id, plan))

    @app.schedule("0 1 * * *", on_overlap="queue", retry=Retry(2, "fixed", "30h", "30h"))
    def flaky(fire):
        ran.append((fire.id, fire.attempt))
        if fire.at.day < 3:
            raise RuntimeError("declined")

    @app.schedule("every 12h", on_misfire="skip")
    def paused(fire):
        ran.append((fire.id, None))

    @app.use_case
    def expire(price: Decimal, after: timedelta):
        ran.append((price, after))


def declare_recurrences(app, ran):
    """From step 3 on."""

    @app.schedule(scope="per_recurrence", on_misfire="run_all")
    def report(fire, pages: int):
        ran.append((fire.id, pages))


def declare_order_and_limits(app, ran):
    """From step 4 on."""
    app.limit("mail", rate="1/h")

    @app.schedule(after="flaky", limit="mail")
    def follower(fire):
        ran.append((fire.id, dict(fire.upstream)))


def fill(db):
    app = App()
    declare(app, [])
    declare_recurrences(app, [])
    declare_order_and_limits(app, [])
    with Simulation(app, "2026-01-01T00:00:00Z", db=db) as sim:
        app.tenants.add_many(Target(id, "Europe/Berlin", data={"plan": "gold"}) for id in "abcd")
        app.recurrences.put("report", "r", "daily at 09:00", input={"pages": 1}, owner="tenant:a")
        sim.advance("2h")
        sim.outage("12h")
        sim.advance("1h")
        app.pause("paused", reason="an incident")
        payload = {"price": Decimal("1.10"), "after": timedelta(days=3)}
        app.schedule_after("3d", "expire", input=payload, target="offer:1", key="offer-1")
        sim.advance("34h45m")
        app.tenants.add("d", "Asia/Tokyo", data={"plan": "free"})
        app.recurrences.put("report", "r", "daily at 09:00", tz="Asia/Tokyo", input={"pages": 2})
    assert sim.now.strftime("%FT%TZ") == WRITTEN_AT


def main():
    stem = FIXTURES / f"step-{migrations.LATEST}"
    FIXTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        fill(db := f"{folder}/duetime.db")
        with closing(sqlite3.connect(db)) as connection:
            Path(f"{stem}.sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n")
    with closing(Postgres()) as server:
        fill(db := server.url(server.create_database()))
        argv = [find_program("pg_dump", "PostgreSQL"), "--inserts", "--no-owner", db]
        lines = subprocess.check_output(argv, text=True).splitlines()
    kept = [line for line in lines if line and not line.startswith(("--", "\\", "SET "))]
    Path(f"{stem}.postgres.sql").write_text("\n".join(kept) + "\n")


if __name__ == "__main__":
    # The fixtures should say nothing of the machine that made them.
    with (
        mock.patch("socket.gethostname", lambda: "host"),
        mock.patch("getpass.getuser", lambda: "ops"),
        mock.patch("duetime.engine.running.results.describe_error", repr),
    ):
        main()
