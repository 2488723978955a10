"""connection=: a recurrence commits or rolls back with the writes beside it."""

import asyncio
from contextlib import closing, suppress

import pytest

from duetime import App, Recurrence
from duetime.errors import StoreError, UsageError
from duetime.store.tables.runners import RunnerRow
from tests.store.test_fixtures import restore
from tests.support.callers import connect, each_awaited_caller, each_plain_caller

CALLS = [
    ("put", ("send", "new", "daily at 9")),
    ("put", ("send", "edited", "daily at 9")),
    ("put_many", ("send", [Recurrence("bulk", "daily at 9")])),
    ("pause", ("send", "to pause")),
    ("resume", ("send", "paused")),
    ("remove", ("send", "to remove")),
    ("remove_owner", ("someone",)),
]
AFTER = {
    **dict.fromkeys(["new", "edited", "bulk"], ("daily at 9", False)),
    "to pause": ("hourly", True),
    "paused": ("hourly", False),
}


class Abort(Exception):
    pass


def state_of(app):
    return {each.key: (each.cadence, each.paused) for each in app.recurrences.list()}


@pytest.fixture
def before(app, reports):
    reports.declare()
    for key in ("edited", "to pause", "paused", "to remove", "owned"):
        reports.put("hourly", key, owner="someone" if key == "owned" else None)
    app.recurrences.pause("send", "paused")
    return state_of(app)


@each_plain_caller
def test_every_write_follows_the_callers_transaction(app, db, caller, before):
    def write(calls, connection):
        for verb, arguments in calls:
            assert getattr(app.recurrences, verb)(*arguments, connection=connection)

    for call in CALLS:  # Each has to open the transaction itself.
        with suppress(Abort), caller(db) as connection:
            write([call], connection)
            raise Abort
        assert state_of(app) == before
    with caller(db) as connection:
        write(CALLS, connection)
        assert state_of(app) == before
    assert state_of(app) == AFTER


@each_awaited_caller
def test_every_awaited_write_follows_the_callers_transaction(app, db, caller, before):
    async def write(*, abort):
        async with caller(db) as connection:
            for verb, arguments in CALLS:
                assert await getattr(app.aio.recurrences, verb)(*arguments, connection=connection)
            if abort:
                raise Abort

    with suppress(Abort):
        asyncio.run(write(abort=True))
    assert state_of(app) == before
    asyncio.run(write(abort=False))
    assert state_of(app) == AFTER


@pytest.mark.parametrize("autocommit", [False, True])
def test_the_first_put_may_be_the_first_use_of_the_database(app, db, reports, autocommit):
    reports.declare()
    with closing(connect(db, autocommit=autocommit)) as connection:
        connection.execute("CREATE TABLE orders (id INTEGER)")
        connection.execute("INSERT INTO orders VALUES (1)")
        reports.put("hourly", connection=connection)
        connection.commit()
    assert state_of(app) == {"r": ("hourly", False)}


def test_work_may_remove_its_own_recurrence_with_its_completion(app, reports):
    @app.schedule(scope="per_recurrence")
    def last_time(fire):
        with fire.transaction():
            app.recurrences.remove(last_time, fire.target)
            if fire.at.hour == 1:
                raise RuntimeError

    with reports.simulate() as sim:
        app.recurrences.put(last_time, "r", "hourly")
        sim.advance("4h")
        assert [firing.status for firing in app.firings()] == ["dead", "completed"]


def test_tables_that_the_callers_lock_keeps_from_migrating_get_a_clear_error(sqlite_url):
    restore(sqlite_url, 1)
    app = App(sqlite_url)
    app.schedule(name="send", scope="per_recurrence")(lambda: None)
    with closing(connect(sqlite_url)) as own:
        own.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match=r"call app\.migrate"):
            app.recurrences.put("send", "r", "hourly", connection=own)


def test_the_first_recurrence_raises_the_format_unless_an_older_runner_is_live(app, reports):
    reports.declare()
    with app._context.store.transaction() as tx:
        tx.runners.enrol(RunnerRow(1, "old:1", 0, tx.now, tx.now, 10**9, "", "[]"), ())
    for start in (lambda: reports.put("hourly"), lambda: app.run(once=True)):
        with pytest.raises(UsageError, match=r"format 3.*old:1"):
            start()
    with app._context.store.transaction() as tx:
        tx.runners.remove([1])
    reports.put("hourly")
    with app._context.store.read() as tx:
        assert tx.formats.current() == 3
