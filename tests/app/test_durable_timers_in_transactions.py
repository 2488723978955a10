"""connection=, and fire.transaction(): a timer commits or rolls back with the writes beside it."""

import asyncio
import sqlite3
import sys
from contextlib import closing, suppress

import asyncpg
import psycopg
import pytest
from sqlalchemy.orm import sessionmaker

from duetime import App, Status
from duetime.errors import UsageError
from duetime.operations.actions import timers
from duetime.testing import Simulation
from tests.support import callers
from tests.support.callers import (
    connect,
    each_awaited_caller,
    each_plain_caller,
    is_postgres,
    on_their_databases,
    run,
)

SOON, LATER = "2100-01-01T00:00:00Z", "2101-01-01T00:00:00Z"


class Abort(Exception):
    pass


def state_of(app):
    return {firing.target: (firing.status, firing.at.year) for firing in app.firings()}


def fill(batch):
    batch.schedule_at(LATER, "expire", target="batched")


@pytest.fixture
def changes(app):
    """Each kind of write, as (verb, arguments, keywords), and the state once all have been made."""
    one = app.schedule_at(SOON, "expire", target="by id")
    moved = app.schedule_at(SOON, "expire", target="moved")
    app.schedule_at(SOON, "expire", target="by target")
    app.schedule_at(SOON, "expire", target="by time")
    calls = [
        ("schedule_at", (LATER, "expire"), {"target": "new", "key": "k"}),
        ("schedule_after", ("1h", "expire"), {"target": "key taken", "key": "k"}),
        ("cancel", (one.id,), {}),
        ("cancel_target", ("by target",), {}),
        ("cancel_at", (SOON, "by time"), {}),
        ("reschedule", (moved, LATER), {}),
    ]
    cancelled = dict.fromkeys(["by id", "by target", "by time"], ("cancelled", 2100))
    return calls, cancelled | dict.fromkeys(["new", "moved", "batched"], ("pending", 2101))


@each_plain_caller
def test_every_write_follows_the_callers_transaction(app, db, caller, changes):
    (calls, after), before = changes, state_of(app)

    def write(verbs, connection):
        for verb, arguments, keywords in verbs:
            assert getattr(app, verb)(*arguments, **keywords, connection=connection)
        with app.batch(connection=connection) as batch:
            fill(batch)

    # Each in turn comes first, and so has to open the transaction itself.
    for first in [[], *([call] for call in calls)]:
        with suppress(Abort), caller(db) as connection:
            write(first, connection)
            raise Abort
        assert state_of(app) == before
    with caller(db) as connection:
        write(calls, connection)
        assert state_of(app) == before
    assert state_of(app) == after


@each_awaited_caller
def test_every_awaited_write_follows_the_callers_transaction(app, db, caller, changes):
    (calls, after), before = changes, state_of(app)

    async def write(*, abort):
        async with caller(db) as connection:
            for verb, arguments, keywords in calls:
                assert await getattr(app.aio, verb)(*arguments, **keywords, connection=connection)
            async with app.aio.batch(connection=connection) as batch:
                fill(batch)
            if abort:
                raise Abort

    with suppress(Abort):
        asyncio.run(write(abort=True))
    assert state_of(app) == before
    asyncio.run(write(abort=False))
    assert state_of(app) == after


SQLITE_MODES = [{"isolation_level": level} for level in ("", "IMMEDIATE", "EXCLUSIVE", None)]
if sys.version_info >= (3, 12):
    SQLITE_MODES += [{"autocommit": False}]


@pytest.mark.parametrize("mode", SQLITE_MODES, ids=str)
@pytest.mark.parametrize("holds_the_lock", [False, True])
def test_sqlite_in_each_mode_on_a_database_new_to_duetime(sqlite_url, mode, holds_the_lock):
    app = App(db=sqlite_url)
    run(sqlite_url, "CREATE TABLE offers (id INTEGER)")
    with closing(sqlite3.connect(sqlite_url, **mode)) as connection:
        for end, expected in [(connection.rollback, 0), (connection.commit, 1)]:
            if connection.isolation_level is None:
                connection.execute("BEGIN")
            if holds_the_lock:
                connection.execute("INSERT INTO offers VALUES (1)")
            app.schedule_after("1h", "expire", key=1, connection=connection)
            timer = app.schedule_after("1h", "expire", key=1, connection=connection)
            end()
            assert app.pending_count() == expected
            assert timer.is_pending() == expected
    assert len(run(sqlite_url, "SELECT * FROM offers")) == holds_the_lock


@pytest.mark.parametrize("db", ["sqlite", "postgres", "pgbouncer"], indirect=True)
def test_the_first_timer_of_a_database_can_be_in_a_transaction(app, db):
    with callers.driver(db) as connection:
        connection.execute("CREATE TABLE offers (id INTEGER)")
        connection.execute("INSERT INTO offers VALUES (1)")
        timer = app.schedule_after("1h", "expire", connection=connection)
    assert timer.is_pending()


def test_an_async_connections_isolation_level_is_kept(postgres_url):
    async def isolation_after_scheduling():
        async with callers.async_driver(postgres_url) as connection:
            await connection.set_isolation_level(psycopg.IsolationLevel.SERIALIZABLE)
            await App(db=postgres_url).aio.schedule_after("1h", "expire", connection=connection)
            return await (await connection.execute("SHOW transaction_isolation")).fetchone()

    assert asyncio.run(isolation_after_scheduling()) == {"transaction_isolation": "serializable"}


def test_a_connection_that_autocommits_commits_the_timer(app, db):
    with closing(connect(db, autocommit=True)) as connection:
        assert app.schedule_after("1h", "expire", connection=connection).is_pending()


def test_a_rolled_back_handle_cannot_touch_the_timer_that_took_its_row(app, db):
    with suppress(Abort), callers.driver(db) as connection:
        ghost = app.schedule_after("1h", "expire", connection=connection)
        raise Abort
    timer = app.schedule_after("1h", "expire")
    assert (ghost.cancel(), ghost.status, timer.status) == (False, "cancelled", "pending")


@pytest.mark.parametrize("autocommit", [False, True])
def test_a_long_batch_that_fails_late_leaves_nothing_to_commit(app, db, autocommit):
    app.schedule_after("1h", "expire", target="twin")
    run(db, "CREATE UNIQUE INDEX no_twins ON duetime_firings (target)")

    def write(connection, last):
        with app.batch(connection=connection) as batch:
            for target in [*range(5_000), last]:
                batch.schedule_after("1h", "expire", target=target)

    with closing(connect(db, autocommit=autocommit)) as connection:
        with pytest.raises((sqlite3.IntegrityError, psycopg.IntegrityError)):
            write(connection, "twin")
        connection.commit()
        assert app.pending_count() == 1
        write(connection, "single")
        connection.rollback()
    assert app.pending_count() == (5_002 if autocommit else 1)


@pytest.mark.parametrize("caller", [callers.driver, callers.alchemy_session, callers.django_atomic])
def test_a_connection_to_another_database_is_refused(app, db, caller, postgres, tmp_path):
    for other in (str(tmp_path / "other.db"), postgres.url("postgres")):
        with caller(other) as connection, pytest.raises(UsageError, match=r"^connection= "):
            app.schedule_after("1h", "expire", connection=connection)
    assert app.pending_count() == 0


def test_another_duetime_database_is_refused_too(app, db, postgres, tmp_path):
    other = postgres.url(postgres.create_database()) if is_postgres(db) else str(tmp_path / "b.db")
    App(db=other).schedule_after("1h", "expire", target="theirs")
    with callers.driver(other) as connection, pytest.raises(UsageError, match="Only one database"):
        app.cancel_target("theirs", connection=connection)


def test_what_is_no_connection_is_refused(postgres_url):
    app = App(db=postgres_url)

    async def main():
        async with (
            asyncpg.create_pool(postgres_url, min_size=0) as pool,
            callers.async_alchemy_engine(postgres_url) as engine,
        ):
            for given in (postgres_url, pool, engine, engine.sync_engine, sessionmaker()):
                named = rf"^connection= .* not a \S+\.{type(given).__name__}\."
                with pytest.raises(UsageError, match=named):
                    app.schedule_after("1h", "expire", connection=given)
                with pytest.raises(UsageError, match=named):
                    await app.aio.schedule_after("1h", "expire", connection=given)

    asyncio.run(main())


@on_their_databases([callers.async_driver, callers.async_alchemy_session], [callers.asyncpg_pool])
def test_an_async_connection_is_sent_to_the_awaitable_calls(app, db, caller):
    if caller is callers.async_driver and callers.is_postgres(db):
        pytest.skip("psycopg's own works in plain calls too")

    async def write():
        async with caller(db) as connection:
            app.schedule_after("1h", "expire", connection=connection)

    with pytest.raises(UsageError, match=r"app\.aio"):
        asyncio.run(write())


@on_their_databases([callers.async_alchemy_session], [callers.alchemy_asyncpg])
def test_plain_calls_work_inside_run_sync(app, db, caller):
    async def write():
        async with caller(db) as session:
            await session.run_sync(lambda plain: app.schedule_after(9, "a", connection=plain))
            assert app.pending_count() == 0

    asyncio.run(write())
    assert app.pending_count() == 1


@pytest.mark.parametrize("db", ["pgbouncer"], indirect=True)
def test_no_driver_leaves_a_prepared_statement_for_pgbouncer_to_lose(app, db):
    async def main():
        # With asyncpg's cache of statements left on, as it is under SQLAlchemy.
        connection = await asyncpg.connect(db)
        for _ in range(8):
            async with connection.transaction():
                await app.aio.schedule_after("1h", "a", connection=connection)
        await connection.close()
        async with callers.async_driver(db) as connection:
            connection.prepare_threshold = 0
            await app.aio.schedule_after("1h", "a", connection=connection)
            connection.prepare_threshold = None  # psycopg would prepare its own COMMIT.

    asyncio.run(main())
    with callers.psycopg2_pool(db) as connection:
        app.schedule_after("1h", "a", connection=connection)
    assert app.pending_count() == 10
    query = "SELECT statement FROM pg_prepared_statements"
    assert [each for _ in range(8) for each in run(db, query)] == []


@on_their_databases([callers.async_driver], [callers.asyncpg_connection])
@pytest.mark.parametrize("autocommit", [False, True])
def test_an_awaited_batch_of_several_statements_is_whole(app, db, caller, autocommit, monkeypatch):
    monkeypatch.setattr(timers, "_AT_ONCE", 1)
    app.schedule_after("1h", "expire", target="twin")
    run(db, "CREATE UNIQUE INDEX no_twins ON duetime_firings (target)")

    async def write(connection, *targets):
        async with app.aio.batch(connection=connection) as batch:
            for target in targets:
                batch.schedule_after("1h", "expire", target=target)

    async def main():
        async with caller(db, autocommit=autocommit) as connection:
            with pytest.raises(Exception, match=r"(?i)unique"):
                await write(connection, "lost", "twin")
            await write(connection, "5%", "$1")

    asyncio.run(main())
    assert set(state_of(app)) == {"twin", "5%", "$1"}


def test_django_in_a_coroutine_is_refused_since_it_would_use_another_connection(app, db):
    with callers.django_atomic(db) as connection, pytest.raises(UsageError, match="sync_to_async"):
        asyncio.run(app.aio.schedule_after("1h", "expire", connection=connection))


@pytest.mark.parametrize("use_case", ["in_a_thread", "in_a_coroutine"])
@pytest.mark.parametrize("abort", [False, True])
def test_calls_inside_the_firings_transaction_join_it(app, db, use_case, abort):
    @app.use_case
    def in_a_thread(fire):
        with fire.transaction() as connection:
            for _ in range(20):
                app.schedule_after("1h", "expire", target="new")
            app.schedule_after("1h", "expire", target="new", connection=connection)
            with app.batch() as batch:
                batch.schedule_after("1h", "expire", target="new")
            assert (app.cancel_target("old"), app.pending_count("new")) == (1, 22)
            if abort:
                raise Abort

    @app.use_case
    async def in_a_coroutine(fire):
        aio = app.aio
        async with fire.transaction() as connection:
            calls = (aio.schedule_after("1h", "expire", target="new") for _ in range(20))
            assert len(set(await asyncio.gather(*calls))) == 20
            await aio.schedule_after("1h", "expire", target="new", connection=connection)
            async with aio.batch() as batch:
                batch.schedule_after("1h", "expire", target="new")
            assert (await aio.cancel_target("old"), await aio.pending_count("new")) == (1, 22)
            if abort:
                raise Abort

    with Simulation(app, db=db) as sim:
        app.schedule_after("1h", "expire", target="old")
        app.schedule_after("1s", use_case, target="work")
        sim.advance("1s")
        [firing] = app.firings(target="work")
        assert "Abort" in firing.error if abort else firing.status is Status.COMPLETED
        assert (app.pending_count("old"), app.pending_count("new")) == ((1, 0), (0, 22))[not abort]
