"""Charge each customer for each day, at 02:30 on the customer's own clock."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, timedelta
from pathlib import Path

from duetime import App, Fire, Retry, Target

app = App()
app.limit("payment_provider", rate="50/s", max_concurrency=10)


@app.tenants.source
def customers() -> Iterator[Target]:
    with database() as db:
        query = "SELECT id, zone, signed_up_at FROM customers WHERE is_active"
        for id, zone, signed_up_at in db.execute(query):
            # With `since`, one who signs up during an outage is billed for those days too.
            yield Target(id, tz=zone, since=signed_up_at)


@app.schedule(
    "every day at 02:30",
    tz="target",
    scope="per_tenant",
    stagger="30m",
    on_misfire="run_all",
    retry=Retry(max_attempts=5, delay="5m"),
    limit="payment_provider",
    input={"customer": "tenant.id"},
)
def bill(fire: Fire, customer: str) -> None:
    with database() as db:
        [(cents,)] = db.execute("SELECT cents_a_day FROM customers WHERE id = ?", [customer])
    # From the instant, never from the clock: a catch-up or a retry may run days later.
    day = fire.local.date() - timedelta(days=1)
    charge(customer, day, cents, idempotency_key=fire.id)


@app.schedule(after="bill")
def summarise(fire: Fire) -> None:
    """Once a day, when the last customer in the last zone has been charged."""
    day = fire.local.date() - timedelta(days=1)
    with database() as db:
        db.execute(
            "INSERT OR REPLACE INTO summaries"
            " SELECT :day, :customers, coalesce(sum(cents), 0) FROM charges WHERE day = :day",
            {"day": day.isoformat(), "customers": fire.upstream["completed"]},
        )


@app.schedule("every 6h", on_overlap="replace")
def refresh_totals(fire: Fire) -> None:
    with database() as db:
        ids = db.execute("SELECT id FROM customers ORDER BY id").fetchall()
    for (customer,) in ids:
        if fire.cancelled:  # The newer refresh starts only when this one has stopped.
            return
        refresh_total(customer)


def refresh_total(customer: str) -> None:
    with database() as db:
        db.execute(
            "INSERT OR REPLACE INTO totals"
            " SELECT :id, coalesce(sum(cents), 0) FROM charges WHERE customer = :id",
            {"id": customer},
        )


def charge(customer: str, day: date, cents: int, *, idempotency_key: str) -> None:
    """Call your payment provider here. Like this table, it ignores a key that it has seen."""
    with database() as db:
        db.execute(
            "INSERT INTO charges VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
            [idempotency_key, customer, day.isoformat(), cents],
        )


@contextmanager
def database() -> Iterator[sqlite3.Connection]:
    path = os.environ.get("BILLING_DB", "billing.db")
    with closing(sqlite3.connect(path, timeout=30)) as db, db:
        yield db


def create_tables() -> None:
    with database() as db:
        db.executescript(Path(__file__).with_name("schema.sql").read_text())


if __name__ == "__main__":
    create_tables()
    app.run()
