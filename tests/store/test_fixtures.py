"""A database written by any release opens whole, and a runner carries on from it."""

import re
import sqlite3
from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import psycopg
import pytest

from duetime import App
from duetime.store import migrations
from duetime.testing import Simulation
from tests.store.make_fixtures import (
    FIXTURES,
    WRITTEN_AT,
    declare,
    declare_order_and_limits,
    declare_recurrences,
)

TABLES = re.compile(r"CREATE TABLE (\w+)")
BILLED = 9
"""Two nights for four tenants, and the part of the third that had come due."""


def restore(db, step):
    if db.startswith("postgres"):
        with psycopg.connect(db) as connection:
            connection.execute((FIXTURES / f"step-{step}.postgres.sql").read_text())
    else:
        with closing(sqlite3.connect(db)) as connection:
            connection.executescript((FIXTURES / f"step-{step}.sqlite.sql").read_text())


@pytest.mark.parametrize("step", range(1, migrations.LATEST + 1))
def test_every_step_opens_whole(app, db, step):
    restore(db, step)
    assert app._context.store.migrate() == (step, migrations.LATEST)
    assert len(list(app.firings("bill", status="completed"))) == BILLED
    assert [(f.status, f.attempts, f.error) for f in app.firings("flaky")] == [
        ("dead", 2, "RuntimeError('declined')"),
        ("pending", 1, "RuntimeError('declined')"),
        ("pending", 0, None),
    ]
    assert [entry.kind for entry in app.ledger("paused")] == ["revised", "dropped", "paused"]
    assert {tenant.id: tenant.tz for tenant in app.tenants.list()}["d"] == "Asia/Tokyo"

    declare(app, ran := [])
    with Simulation(app, WRITTEN_AT, db=db) as sim:
        assert app.schedule_after(
            0, "expire", key="offer-1", input={"price": "2", "after": 1}
        ).target
        sim.advance("38h")
        assert [entry.kind for entry in app.ledger()].count("revised") == {3: 4, 4: 5, 5: 5}.get(
            step, 3
        )
        bills = [firing.id for firing in app.firings("bill", status="completed")]
    assert {f"bill@2026010{day}T023000/{id}" for day in "1234" for id in "abcd"} == set(bills)
    assert len([id for id, _ in ran if id in bills]) == 16 - BILLED
    assert [each for each in ran if "flaky" in str(each)] == [
        ("flaky@20260102T010000", 2),
        ("flaky@20260103T010000", 1),
        ("flaky@20260104T010000", 1),
    ]
    assert (Decimal("1.10"), timedelta(days=3)) in ran
    assert not [each for each in ran if "paused" in str(each)]


@pytest.mark.parametrize("step", range(3, migrations.LATEST + 1))
def test_a_recurrence_carries_on_from_an_edit_that_no_runner_had_seen(app, db, step):
    restore(db, step)
    declare_recurrences(app, ran := [])
    with Simulation(app, WRITTEN_AT, db=db) as sim:
        sim.advance("30h")
        assert [firing.input for firing in app.firings("report")][:2] == [{"pages": 1}] * 2
    assert ran == [("report@20260103T090000/r", 2), ("report@20260104T090000/r", 2)]


@pytest.mark.parametrize("step", range(4, migrations.LATEST + 1))
def test_a_follower_goes_on_waiting_for_a_dead_letter(app, db, step):
    restore(db, step)
    app.schedule("0 1 * * *", name="flaky", on_overlap="queue")(lambda: None)
    declare_order_and_limits(app, ran := [])
    with Simulation(app, WRITTEN_AT, db=db) as sim:
        assert app.why("follower", at="2026-01-01T01:00:00Z").waiting_for == "upstream"
        app.retry_dead("flaky")
        sim.advance("20h")
    assert sorted(ran) == [(f"follower@2026010{day}T010000", {"completed": 1}) for day in "123"]


def test_a_fan_out_from_before_there_were_records_is_counted_from_its_firings(app, db):
    restore(db, 1)
    declare(app, [])
    with Simulation(app, WRITTEN_AT, db=db) as sim:
        sim.advance("12h")
        for day in "123":
            assert app.why("bill", at=f"2026-01-0{day}T01:30:00Z").counts == {"completed": 4}


def test_a_schedule_that_the_first_release_stored_is_renamed_in_mid_fan_out(app, db):
    restore(db, 1)
    app.schedule("every day at 02:30", name="charge", formerly="bill", tz="target",
                 scope="per_tenant", stagger="30m", on_misfire="run_all")(lambda: None)  # fmt: skip
    with Simulation(app, WRITTEN_AT, db=db) as sim:
        sim.advance("38h")
        done = [f for f in app.firings(status="completed") if f.schedule == "charge"]
    assert sorted(firing.id.partition("@")[2] for firing in done) == [
        f"2026010{day}T023000/{id}" for day in "1234" for id in "abcd"
    ]


def test_the_newest_fixture_has_the_schema_that_the_migrations_make(app, db):
    """It fails when a released migration is edited."""

    def schema():
        with app._context.store.transaction() as tx:
            if not tx.session.is_postgres:
                return sorted(tx.session.column("SELECT sql FROM sqlite_master WHERE sql NOT NULL"))
            return sorted(
                tx.session.column(
                    """SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' UNION ALL
                       SELECT table_name || column_name || data_type FROM information_schema.columns
                       WHERE table_schema = 'public'"""
                )
            )

    made = schema()
    with app._context.store.transaction() as tx:
        for table in TABLES.findall(" ".join(step.read_text() for step in migrations.STEPS)):
            tx.session.run(f"DROP TABLE IF EXISTS {table}")
    restore(db, migrations.LATEST)
    assert schema() == made


def test_a_timers_status_needs_no_migration_that_would_wait_for_the_caller(sqlite_url):
    restore(sqlite_url, 1)
    app = App(sqlite_url)
    with closing(sqlite3.connect(sqlite_url)) as own:
        own.execute("BEGIN IMMEDIATE")
        before = app.pending_count()
        timer = app.schedule_after("1h", "job", connection=own)
        assert (timer.status, app.pending_count()) == ("cancelled", before)
