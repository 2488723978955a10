"""The short ways to the database fail, wait and recover as the ordinary ones do."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from duetime import App
from duetime.errors import StoreError, StoreUnavailable
from duetime.store import Location, store_at
from duetime.store.postgres.store import PostgresStore
from duetime.store.sqlite import writer as sqlite_writer
from tests.support.fires import eventually

ECHO = "SELECT CAST(:text AS TEXT), CAST(:number AS BIGINT) OFTEN"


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


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_statements_that_work_deallocates_are_a_passing_outage(store):
    echo(store, "prepared")
    with store.read() as tx:
        tx.session.run("DEALLOCATE ALL")
    with pytest.raises(StoreUnavailable):
        echo(store, "gone")
    assert echo(store, "back") == ("back", None)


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


def test_ctrl_c_as_a_transaction_begins_frees_the_file(sqlite_url, monkeypatch):
    app, when_unlocked = App(db=sqlite_url), sqlite_writer.when_unlocked
    app.schedule_after("1h", "work")

    def interrupted(*arguments):
        when_unlocked(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sqlite_writer, "when_unlocked", interrupted)
        app.tenants.add("acme")
    with closing(sqlite3.connect(sqlite_url, timeout=0)) as other:
        other.execute("BEGIN IMMEDIATE")
    assert app.schedule_after("1h", "work").is_pending()


def test_a_lone_write_never_joins_a_transaction_that_was_left_open(sqlite_url):
    app = App(db=sqlite_url)
    with app._context.store.statement() as tx:
        connection = tx.session._connection
    connection.execute("BEGIN IMMEDIATE")
    assert app.schedule_after("1h", "work").is_pending()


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


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_ctrl_c_as_a_statement_is_prepared_spoils_no_connection(store, monkeypatch):
    with store.read() as tx:
        wire = tx.session._wire
    answer = wire._answer

    def interrupted():
        answer()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(wire, "_answer", interrupted)
        echo(store, "cut short")
    assert echo(store, "whole") == ("whole", None)


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_a_store_that_is_dropped_closes_its_connections_at_once(db):
    store = PostgresStore(Location(db), None, migrate=True)
    echo(store, "open")
    (connection,) = store._idle
    del store
    assert connection.closed


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_work_that_changes_the_encoding_garbles_no_later_text(app):
    @app.use_case
    def meddle(fire):
        with fire.transaction() as connection:
            connection.execute("SET client_encoding = 'LATIN1'")

    timer = app.schedule_after(0, meddle)
    app.run(once=True)
    assert timer.status == "completed"
    assert {each.info.encoding for each in app._context.store._idle} == {"utf-8"}
