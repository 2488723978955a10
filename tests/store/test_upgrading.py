"""Opening a database whose tables an earlier or a later release made."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from duetime import App
from duetime.errors import StoreError, StoreUnavailable
from duetime.store import migrations
from tests.store.test_fixtures import restore

on_postgres = pytest.mark.parametrize("db", ["postgres"], indirect=True)


def connect(db):
    return closing(psycopg.connect(db) if db.startswith("postgres") else sqlite3.connect(db))


def format_of(db):
    with connect(db) as connection:
        return connection.execute("SELECT version FROM duetime_format").fetchone()[0]


def test_a_read_brings_the_tables_up_to_date_and_leaves_the_format_alone(app, db):
    restore(db, 1)
    assert len(list(app.firings("flaky"))) == 3
    assert (app._context.store._step(), format_of(db)) == (migrations.LATEST, 1)


def test_with_migrations_switched_off_a_read_says_what_to_run(sqlite_url):
    restore(sqlite_url, 1)
    with pytest.raises(StoreError, match=r"at step 1.*app\.migrate"):
        list(App(db=sqlite_url, migrate=False).firings())


@on_postgres
def test_a_role_that_may_not_alter_is_told_what_to_run(db, postgres):
    restore(db, 1)
    role = f"reader_of_{db.rpartition('/')[2]}"
    postgres.execute(f"CREATE ROLE {role} IN ROLE pg_read_all_data")
    reader = App(db=f"{db}?options=-crole%3D{role}")
    with closing(reader._context.store), pytest.raises(StoreError, match="As their owner"):
        list(reader.firings())


@on_postgres
def test_a_role_may_use_a_new_table_as_it_may_the_old(app, db):
    restore(db, 1)
    role = f"reader_of_{db.rpartition('/')[2]}"
    with psycopg.connect(db, autocommit=True) as owner:
        owner.execute(f"CREATE ROLE {role}; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
        app._context.store.migrate()
        owner.execute(f"SET ROLE {role}; SELECT * FROM duetime_renames")


def test_later_steps_than_ours_are_no_obstacle(app, db):
    with app._context.store.transaction() as tx:
        tx.metadata.set("step", 99)
    later = App(db=db, migrate=False)
    with closing(later._context.store) as store:
        assert later.tenants.add("acme")
        assert store.migrate() == (99, 99)


def test_a_callers_open_transaction_is_neither_migrated_in_nor_waited_for(app, db):
    restore(db, 1)
    with connect(db) as connection:
        connection.execute("UPDATE duetime_firings SET reason = reason")
        timer = app.schedule_after("1h", "expire", key="k", connection=connection)
        connection.commit()
    assert app._context.store._step() == 1
    assert app.status(timer.id) == "pending"


@on_postgres
def test_a_long_transaction_delays_the_migration_and_nobody_else(app, db):
    restore(db, 1)
    store = app._context.store
    with connect(db) as slow, connect(db) as other, ThreadPoolExecutor() as pool:
        slow.execute("SELECT count(*) FROM duetime_firings")
        with pytest.raises(StoreUnavailable, match="a long transaction"):
            store.migrate([0.01, 0.01])
        migrated = pool.submit(store.migrate, [0.02] * 500)
        while not other.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall():
            assert not migrated.done()
        other.execute("SELECT count(*) FROM duetime_firings")
        other.commit()
        slow.commit()
        assert migrated.result() == (1, migrations.LATEST)
