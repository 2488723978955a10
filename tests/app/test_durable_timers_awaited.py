"""The awaitable calls leave their loop free, whoever holds the database."""

import asyncio
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import psycopg
import pytest

from duetime import App
from tests.support.callers import (
    async_driver,
    asyncpg_pool,
    each_awaited_caller,
    is_postgres,
    locked,
    on_their_databases,
    run,
)
from tests.support.fires import eventually_on_the_loop


@pytest.fixture
def start_blocked(monkeypatch):
    """Starts a call as a task, and turns the loop until the call has met the database's lock."""
    statements, connect = [], sqlite3.connect

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(statements.append)
        return connection

    for module in (sqlite3, sqlite3.dbapi2):
        monkeypatch.setattr(module, "connect", traced)

    def is_blocked(db):
        if is_postgres(db):
            return run(db, "SELECT pid FROM pg_locks WHERE NOT granted")
        return any(re.search("BEGIN IMMEDIATE|INSERT|UPDATE", each) for each in statements)

    async def start(db, call):
        statements.clear()
        task = asyncio.create_task(call)
        await eventually_on_the_loop(lambda: is_blocked(db))
        return task

    return start


@each_awaited_caller
def test_the_loop_runs_while_a_call_waits(app, db, caller, start_blocked):
    app.schedule_after("1h", "expire")

    async def in_a_batch(connection):
        async with app.aio.batch(connection=connection) as batch:
            batch.schedule_after("1h", "expire")

    async def alone(connection):
        await app.aio.schedule_after("1h", "expire", connection=connection)

    async def main(write):
        async with caller(db) as connection:
            # Only the loop can end this block, so a call that blocked the loop could not succeed.
            with locked(db):
                waiting = await start_blocked(db, write(connection))
                assert not waiting.done()
            await waiting

    asyncio.run(main(alone))
    asyncio.run(main(in_a_batch))
    assert app.pending_count() == 3


def test_the_loop_runs_while_our_own_connection_waits(app, db, start_blocked):
    test_the_loop_runs_while_a_call_waits(app, db, lambda _: nullcontext(), start_blocked)


def test_the_loop_runs_while_the_tables_wait_to_be_made(sqlite_url, start_blocked):
    app = App(db=sqlite_url)
    run(sqlite_url, "PRAGMA journal_mode = WAL")

    async def main(connection):
        with locked(sqlite_url):
            call = app.aio.schedule_after(1, "a", connection=connection)
            waiting = await start_blocked(sqlite_url, call)
        await waiting

    with closing(sqlite3.connect(sqlite_url)) as connection, connection:
        asyncio.run(main(connection))
    assert app.pending_count() == 1


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_sqlite_connection_keeps_its_own_timeout(app, db):
    app.schedule_after("1h", "expire")
    with closing(sqlite3.connect(db, timeout=0.05)) as connection, locked(db):
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            asyncio.run(app.aio.schedule_after("1h", "expire", connection=connection))
        assert connection.execute("PRAGMA busy_timeout").fetchall() == [(50,)]


def test_calls_that_wait_for_a_transaction_cannot_starve_it_of_threads(app, db, start_blocked):
    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        async with async_driver(db) as connection:
            first = await app.aio.schedule_after("1h", "expire", key=1, connection=connection)
            waiting = await start_blocked(db, app.aio.schedule_after("1h", "expire", key=1))
            await app.aio.schedule_after("1h", "expire", connection=connection)
        assert await waiting == first

    asyncio.run(main())


@on_their_databases([async_driver], [asyncpg_pool])
def test_tasks_may_share_a_connection(app, db, caller):
    async def main():
        async with caller(db) as connection:
            calls = [app.aio.schedule_after("1h", "a", connection=connection) for _ in range(20)]
            return await asyncio.gather(*calls)

    assert {timer.id for timer in asyncio.run(main())} == {f.id for f in app.firings()}
    assert app.pending_count() == 20


@on_their_databases([async_driver], [asyncpg_pool])
def test_calls_one_after_another_share_a_thread(app, db, caller, monkeypatch):
    async def main():
        async with caller(db) as connection:
            await app.aio.schedule_after("1h", "a", connection=connection)
            with monkeypatch.context() as patch:
                patch.delattr(threading.Thread, "start")
                await app.aio.schedule_after("1h", "a", connection=connection)

    asyncio.run(main())


@on_their_databases([async_driver], [asyncpg_pool])
def test_a_cancelled_caller_rolls_back_cleanly(app, db, caller, start_blocked):
    app.schedule_after("1h", "expire")

    async def write():
        async with caller(db) as connection:
            await app.aio.schedule_after("1h", "expire", connection=connection)
            await asyncio.Future()

    async def main():
        with locked(db):
            writing = await start_blocked(db, write())
            for _ in range(2):
                writing.cancel()
                for _ in range(20):  # Turns of the loop, in which the task hears of it.
                    await asyncio.sleep(0)
            assert not writing.done()
        with pytest.raises(asyncio.CancelledError):
            await writing

    asyncio.run(main())
    assert app.pending_count() == 1


def test_a_plain_call_joins_the_transaction_of_an_async_psycopg_connection(postgres_url):
    app = App(postgres_url)

    async def main():
        async with await psycopg.AsyncConnection.connect(postgres_url) as connection:
            app.schedule_after("1h", "lost", connection=connection)
            await connection.rollback()
            app.schedule_after("1h", "kept", connection=connection)

    asyncio.run(main())
    assert [firing.use_case for firing in app.firings()] == ["kept"]
    app._context.store.close()
