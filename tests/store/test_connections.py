"""How the store's connections wait, fail and recover."""

import itertools
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
import pytest

from duetime import App
from duetime.errors import StoreError, UsageError
from duetime.store import Location, store_at
from duetime.store.sqlite import writer as sqlite_writer
from tests.support.fires import eventually

ECHO = "SELECT CAST(:text AS TEXT), CAST(:number AS BIGINT)"


@pytest.fixture
def store(db):
    with closing(store_at(Location(db))) as store:
        yield store


def echo(store, text, number=None):
    with store.read() as tx:
        return tx.session.rows(ECHO, text=text, number=number)[0]


@pytest.mark.parametrize("db", ["sqlite", "postgres", "pgbouncer"], indirect=True)
def test_values_come_back_as_they_went(store):
    for text, number in [("", 0), ("'; -- $1 :text %s \\ é🕰", -(2**63)), (None, None)]:
        assert echo(store, text, number) == (text, number)


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_a_nul_is_refused_and_never_cuts_the_text_short(store):
    with pytest.raises(StoreError, match="NUL"):
        echo(store, "kept\0lost")
    assert echo(store, "fine") == ("fine", None)


def test_a_lone_write_waits_for_another_process_to_commit(sqlite_url):
    app, tries = App(db=sqlite_url), []
    app.schedule_after("1h", "work")
    with app._context.store.statement() as tx:
        tx.session._connection.set_trace_callback(tries.append)
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(sqlite_url)) as other:
        other.execute("BEGIN IMMEDIATE")
        scheduled = pool.submit(app.schedule_after, "1h", "work")
        eventually(lambda: len(tries) > 2)
        assert not scheduled.done()
        other.commit()
        assert scheduled.result().is_pending()
    assert app.pending_count() == 2
    app._context.store.close()


@contextmanager
def ctrl_c_at(count):
    """Interrupts just before the store's nth line or call, or contextlib's."""
    events = itertools.count()

    def trace(frame, event, _):
        where = frame.f_code.co_filename
        is_counted = "/store/" in where or where.endswith("contextlib.py")
        if is_counted and where != __file__ and event != "return" and next(events) == count:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(None)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_any_point_of_a_sqlite_write_leaves_no_lock_held(sqlite_url, monkeypatch):
    monkeypatch.setattr(sqlite_writer, "LOCK_TIMEOUT", 0.5)
    store = store_at(Location(sqlite_url))
    store.durable = False

    def write():
        with store.transaction() as tx:
            tx.metadata.set("name", "value")

    def is_interrupted(count, *, writes_in_handler):
        try:
            with ctrl_c_at(count):
                write()
        except KeyboardInterrupt:
            if writes_in_handler:
                write()
            return True
        return False

    write()
    count = 0
    with ThreadPoolExecutor(1) as thread:
        while thread.submit(is_interrupted, count // 2, writes_in_handler=count % 2).result():
            write()
            count += 1
    assert count > 200
    store.close()


def test_threads_that_share_a_connection_each_get_their_own_timer(sqlite_url):
    app = App(db=sqlite_url)
    app.schedule_after("1h", "work").cancel()
    with (
        closing(sqlite3.connect(sqlite_url, check_same_thread=False)) as shared,
        ThreadPoolExecutor(3) as pool,
    ):
        shared.execute("BEGIN IMMEDIATE")
        timers = list(
            pool.map(lambda _: app.schedule_after("1h", "work", connection=shared), range(600))
        )
        shared.commit()
    assert app.pending_count() == len(timers)
    assert all(timer.is_pending() for timer in timers)


def connections_to(postgres_url):
    with psycopg.connect(postgres_url) as connection:
        return connection.execute(
            """SELECT count(*) FROM pg_stat_activity
               WHERE datname = current_database() AND application_name = 'duetime'"""
        ).fetchone()[0]


def test_a_store_that_is_dropped_closes_its_connections(postgres_url):
    store = store_at(Location(postgres_url))
    echo(store, "open")
    assert connections_to(postgres_url)
    del store
    eventually(lambda: not connections_to(postgres_url))


@pytest.mark.parametrize("db", ["postgres", "pgbouncer"], indirect=True)
def test_work_that_deallocates_or_changes_the_encoding_harms_no_statement_of_ours(app):
    @app.use_case
    def meddle(fire):
        with fire.transaction() as connection:
            connection.execute("DEALLOCATE ALL; SET client_encoding = 'LATIN1'")

    assert [echo(app._context.store, "€") for _ in range(5)] == [("€", None)] * 5
    timer = app.schedule_after(0, meddle)
    app.run(once=True)
    assert timer.status == "completed"
    assert echo(app._context.store, "€") == ("€", None)


def test_work_waits_for_a_connection_while_the_heartbeat_goes_on(postgres_url):
    app, inside, gate = App(db=postgres_url, pool_size=6), [], threading.Event()

    @app.use_case
    def hold(fire):
        with fire.transaction():
            inside.append(fire.id)
            gate.wait(60)

    timers = [app.schedule_after(0, hold) for _ in range(20)]
    with app.running(concurrency=20, lease="6s"):
        eventually(lambda: len(inside) == 3 and not app.pending_count())
        context = app._context.runner.context
        with app._context.store.read(), app._context.store.read():  # The rest of the pool.
            before = context.heartbeat_at
            eventually(lambda: context.heartbeat_at > before)
            assert (len(inside), connections_to(postgres_url)) == (3, 6)
        gate.set()
        eventually(lambda: all(timer.status == "completed" for timer in timers))
    assert [firing.attempts for firing in app.firings()] == [1] * 20


@pytest.mark.parametrize("size", [3, "many", True, 10_001])
def test_a_pool_size_that_cannot_work_is_refused(size, monkeypatch, sqlite_url):
    with pytest.raises(UsageError, match="pool_size must be a whole number from 4 to 10,000"):
        App(pool_size=size)
    monkeypatch.setenv("DUETIME_POOL_SIZE", str(size))
    with pytest.raises(UsageError, match="DUETIME_POOL_SIZE must be"):
        App(db=sqlite_url).pending_count()
