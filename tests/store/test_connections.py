"""The short ways to the database fail, wait and recover as the ordinary ones do."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from duetime import App
from duetime.errors import StoreError, StoreUnavailable
from duetime.store import Location, store_at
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
    with app._site.store.statement() as tx:
        tx.session._connection.set_trace_callback(tries.append)
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(sqlite_url)) as other:
        other.execute("BEGIN IMMEDIATE")
        scheduled = pool.submit(app.schedule_after, "1h", "work")
        eventually(lambda: len(tries) > 2)
        assert not scheduled.done()
        other.commit()
        assert scheduled.result().is_pending()
    assert app.pending_count() == 2
    app._site.store.close()
