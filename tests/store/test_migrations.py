import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from duetime import App
from duetime.errors import StoreError
from duetime.store import Location, migrations, store_at

every_database = pytest.mark.parametrize("db", ["sqlite", "postgres", "pgbouncer"], indirect=True)


@every_database
def test_of_many_that_start_together_one_migrates(db):
    def migrate(_):
        with closing(store_at(Location(db))) as store:
            return store.migrate()[0]

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(migrate, range(6))) == [0] + [migrations.LATEST] * 5


def test_with_migrations_switched_off_it_says_what_to_run(db, app):
    by_hand = App(db=db, migrate=False)
    with pytest.raises(StoreError, match=r"app\.migrate"):
        by_hand.tenants.add("acme")
    app._context.store.migrate()
    assert by_hand.tenants.add("acme")
    by_hand._context.store.close()


@pytest.fixture
def add_step(tmp_path, monkeypatch):
    def add_step(sql):
        (step := tmp_path / "next.sql").write_text(sql)
        monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, step])
        monkeypatch.setattr(migrations, "LATEST", migrations.LATEST + 1)

    return add_step


def test_a_new_step_is_applied_on_start_and_keeps_the_records(db, app, add_step):
    app.tenants.add("acme")
    add_step("ALTER TABLE duetime_targets ADD COLUMN colour NAME")
    with closing(store_at(Location(db))) as store, store.read() as tx:
        assert tx.session.rows("SELECT id, colour FROM duetime_targets") == [("acme", None)]


def test_a_step_that_fails_changes_nothing(db, app, add_step):
    app.tenants.add("acme")
    add_step("DELETE FROM duetime_targets; NOT SQL")
    with closing(store_at(Location(db))) as store, pytest.raises(StoreError):
        store.migrate()
    assert [tenant.id for tenant in app.tenants.list()] == ["acme"]


def test_a_newer_format_is_refused(db, app):
    with app._context.store.transaction() as tx:
        tx.session.run("UPDATE duetime_format SET version = 99")
    with closing(store_at(Location(db))) as store, pytest.raises(StoreError, match="Upgrade"):
        store.migrate()


@pytest.mark.parametrize(
    "script",
    [
        None,
        "CREATE TABLE duetime_firings (theirs)",
        "CREATE TABLE duetime_format (version); INSERT INTO duetime_format VALUES (99)",
    ],
)
def test_a_file_that_is_not_ours_is_left_untouched(tmp_path, script):
    file = tmp_path / "theirs.db"
    if script:
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript(script)
    else:
        file.write_text("Dear diary,\n" * 100)
    before = file.read_bytes()
    with pytest.raises(StoreError, match="left untouched"):
        App(db=file).start()
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (before, [file])


def test_it_shares_a_database_with_the_application(sqlite_url):
    with closing(sqlite3.connect(sqlite_url)) as connection:
        connection.executescript("CREATE TABLE users (name); INSERT INTO users VALUES ('ours')")
        App(db=sqlite_url).tenants.add("acme")
        names = [name for (name,) in connection.execute("SELECT tbl_name FROM sqlite_master")]
        assert {name for name in names if not name.startswith("duetime_")} == {"users"}
        assert connection.execute("SELECT * FROM users").fetchall() == [("ours",)]


def test_sqlite_commits_are_fully_durable(sqlite_url):
    with store_at(Location(sqlite_url)).transaction() as tx:
        assert tx.session.value("PRAGMA journal_mode") == "wal"
        assert tx.session.value("PRAGMA synchronous") == 2
