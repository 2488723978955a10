"""`fire.transaction()` is all or nothing, and touches no other firing."""

import sqlite3
import threading
from contextlib import closing, suppress

import psycopg
import pytest

from duetime import App, Retry
from duetime.errors import UsageError
from duetime.operations.readiness.report import assess
from tests.support.fires import eventually
from tests.support.servers import PgBouncer
from tests.support.simulating import simulate

on_postgres = pytest.mark.parametrize("db", ["postgres", "pgbouncer"], indirect=True)
on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)

INSERT = "INSERT INTO notes VALUES (1)"
SESSION = """SELECT current_user, session_user, current_setting('search_path'),
    coalesce(current_setting('app.tenant', true), ''), current_setting('transaction_isolation'),
    current_setting('statement_timeout'), (SELECT count(*) FROM pg_prepared_statements),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 7),
    (SELECT count(*) FROM pg_cursors), to_regclass('pg_temp.notes')::text"""


def ask(app, *statements):
    with app._context.store.transaction() as tx:
        for statement in statements[:-1]:
            tx.session.run(statement)
        return tx.session.rows(statements[-1])


def notes(app):
    return ask(app, "SELECT count(*) FROM notes")[0][0]


@pytest.fixture
def run(app):
    """Runs each function in a block of its own, one after another. Returns their firings."""

    def run(*blocks, **options):
        @app.use_case(**options)
        def work(fire, index):
            with fire.transaction() as connection:
                blocks[index](connection)

        with simulate(app) as sim:
            ask(app, "CREATE TABLE notes (n INTEGER)", "SELECT 1")
            for index in range(len(blocks)):
                app.schedule_after(0, work, input={"index": index})
                sim.advance("1m")
            return [firing for firing in app.firings() if firing.status != "pending"]

    return run


@on_postgres
@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize(
    "statement",
    [
        "SET search_path TO pg_catalog",
        "SET LOCAL search_path TO pg_catalog",
        "SET ROLE pg_monitor",
        "SET SESSION AUTHORIZATION pg_monitor",
        "SET app.tenant = 'acme'; SET statement_timeout = '9s'",
        "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
        "SET default_transaction_isolation = 'serializable'",
        "CREATE TEMP TABLE notes (n INTEGER)",
        "PREPARE p AS SELECT 1; SELECT pg_advisory_lock(7)",
        "DECLARE c CURSOR WITH HOLD FOR SELECT 1",
    ],
)
@pytest.mark.slow
def test_a_setting_breaks_no_completion_and_reaches_no_other_firing(run, statement, fails):
    seen = []

    def look(connection):
        seen.append(connection.execute(SESSION).fetchone())

    def alter(connection):
        connection.execute(statement)
        assert not fails

    firings = run(look, alter, *[look] * 3)
    assert firings[1].status == ("dead" if fails else "completed")
    assert seen == [seen[0]] * 4


@on_postgres
def test_a_call_on_the_app_leaves_the_works_settings_as_they_were(app, run):
    def block(connection):
        connection.execute("SET LOCAL search_path TO pg_catalog; SET LOCAL ROLE pg_monitor")
        before = connection.execute(SESSION).fetchone()
        app.schedule_after("1d", "later", input={"text": "it's 100% \\ é"})
        assert connection.execute(SESSION).fetchone() == before

    assert run(block)[0].error is None
    assert app.pending_count() == 1


@on_postgres
@pytest.mark.parametrize(
    "statement",
    [
        "SET TRANSACTION READ ONLY",
        "CREATE TABLE t (n INT UNIQUE INITIALLY DEFERRED); INSERT INTO t VALUES (1), (1)",
        """CREATE FUNCTION f() RETURNS trigger AS 'BEGIN PERFORM 1 / 0; END' LANGUAGE plpgsql;
           CREATE CONSTRAINT TRIGGER t AFTER INSERT ON notes INITIALLY DEFERRED
           FOR EACH ROW EXECUTE FUNCTION f(); INSERT INTO notes VALUES (1)""",
    ],
)
def test_a_block_that_can_never_commit_is_the_works_failure(run, statement):
    (firing,) = run(lambda connection: connection.execute(statement))
    assert firing.status == "dead"
    assert "another runner" not in firing.error


@pytest.mark.parametrize("ending", ["ROLLBACK", "COMMIT"])
def test_nothing_is_written_after_the_work_has_ended_the_transaction_itself(app, run, ending):
    def block(connection):
        with suppress(Exception):
            connection.execute(ending)
        connection.cursor().execute(INSERT)
        raise RuntimeError

    assert ([firing.status for firing in run(block)], notes(app)) == (["dead"], 0)


def test_a_connection_that_is_kept_cannot_write_in_another_firings_block(app):
    refusals, inside, tried = [], threading.Event(), threading.Event()

    @app.use_case
    def keeps(fire):
        with fire.transaction() as connection:
            app.schedule_after(0, follows)
        inside.wait(60)
        try:
            connection.execute(INSERT)
        except UsageError as error:
            refusals.append(str(error))
        tried.set()

    @app.use_case
    def follows(fire):
        with fire.transaction():
            inside.set()
            tried.wait(60)

    ask(app, "CREATE TABLE notes (n INTEGER)", "SELECT 1")
    app.schedule_after(0, keeps)
    with app.running():
        eventually(tried.is_set)
    assert (refusals, notes(app)) == (
        ["the connection of fire.transaction() was used after its block"],
        0,
    )


@on_sqlite
@pytest.mark.parametrize("goes_on", [True, False])
def test_a_transaction_that_sqlite_has_ended_completes_nothing(app, run, goes_on):
    def block(connection):
        connection.execute(INSERT)
        connection.execute("CREATE TABLE seen (id UNIQUE ON CONFLICT ROLLBACK)")
        with suppress(sqlite3.IntegrityError):
            connection.executemany("INSERT INTO seen VALUES (?)", [(1,), (1,)])
        if goes_on:
            connection.execute(INSERT)

    (firing,) = run(block)
    assert (firing.status, notes(app)) == ("dead", 0)
    assert "rolled back part-way" in firing.error


@on_sqlite
@pytest.mark.parametrize(
    "alter",
    [
        lambda connection: connection.execute("CREATE TEMP TABLE notes (n)"),
        lambda connection: connection.execute("PRAGMA case_sensitive_like = ON"),
        lambda connection: connection.execute("ATTACH ':memory:' AS other"),
        lambda connection: connection.create_function("upper", 1, lambda _: "?"),
        lambda connection: setattr(connection, "text_factory", bytes),
        lambda connection: setattr(connection, "row_factory", lambda *_: None),
    ],
)
def test_what_is_left_on_a_sqlite_connection_reaches_no_other_firing(app, run, alter):
    def look(connection):
        connection.execute(INSERT)
        query = """SELECT upper('a'), 'a' LIKE 'A',
                          (SELECT count(*) FROM pragma_database_list WHERE name = 'other')"""
        assert connection.execute(query).fetchone() == ("A", 1, 0)

    assert ([firing.error for firing in run(alter, look)], notes(app)) == ([None, None], 1)


@on_sqlite
@pytest.mark.parametrize("swallows", [True, False])
def test_a_full_disk_costs_no_attempt(app, swallows):
    attempts = []

    @app.use_case
    def work(fire):
        attempts.append(fire.attempt)
        with suppress(Exception if swallows else ()), fire.transaction() as connection:
            if len(attempts) < 3:
                connection.execute("PRAGMA max_page_count = 1")
            connection.execute("INSERT INTO notes VALUES (zeroblob(1000000))")

    with simulate(app) as sim:
        ask(app, "CREATE TABLE notes (n INTEGER)", "SELECT 1")
        timer = app.schedule_after(0, work)
        sim.advance("1m")
        assert (timer.status, attempts, notes(app)) == ("completed", [1, 1, 1], 1)


@pytest.mark.parametrize(
    ("on_crash", "tries", "status"),
    [("rerun", 1, "completed"), ("dead_letter", 1, "dead"), ("dead_letter", 2, "completed")],
)
def test_a_connection_that_breaks_costs_no_attempt(postgres_url, on_crash, tries, status):
    app, attempts = App(db=postgres_url), []

    @app.schedule("0 1 * * *", on_crash=on_crash, retry=Retry(tries))
    def job(fire):
        attempts.append(fire.attempt)
        with fire.transaction() as connection:
            if len(attempts) == 1:
                connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    with simulate(app) as sim:
        sim.advance("2h")
        assert ([firing.status for firing in app.firings()], set(attempts)) == ([status], {1})


ISOLATED = """
import pathlib

def work(fire):
    is_first = not (mark := pathlib.Path(__file__).with_name("tried")).exists()
    mark.touch()
    with fire.transaction() as connection:
        if is_first:
            connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")
"""


def test_trouble_in_a_child_process_costs_no_attempt(postgres_url, tmp_path, monkeypatch):
    (tmp_path / "isolated_job.py").write_text(ISOLATED)
    monkeypatch.syspath_prepend(tmp_path)
    app = App(db=postgres_url)
    app.use_case(__import__("isolated_job").work, isolation="process")
    timer = app.schedule_after(0, "work")
    with app.running(lease="6s"):
        eventually(lambda: timer.status in ("completed", "dead"))
    with closing(psycopg.connect(postgres_url)) as connection:
        outcomes = connection.execute("SELECT outcome FROM duetime_attempts").fetchall()
    assert (timer.status, outcomes) == ("completed", [("interrupted",)])


@on_sqlite
def test_a_write_lost_to_a_full_disk_completes_nothing_and_is_reported(app, run):
    def block(connection):
        connection.execute("PRAGMA max_page_count = 1")
        with suppress(sqlite3.OperationalError):
            connection.execute("INSERT INTO notes SELECT zeroblob(1000000) FROM duetime_format")

    assert run(block) == []
    assert "interrupted" in {finding.code for finding in assess(app._context).findings}


@on_sqlite
def test_a_half_read_query_that_outlives_its_block_holds_up_no_write(app, run):
    kept = []

    def keeps(connection):
        kept.append(connection.execute("SELECT name FROM sqlite_master"))
        kept[0].fetchone()

    firings = run(keeps, lambda connection: connection.execute(INSERT))
    assert ([firing.error for firing in firings], notes(app)) == ([None, None], 1)
    assert kept[0].fetchall()


@on_postgres
def test_a_call_on_the_app_works_inside_the_works_pipeline(app, run):
    def block(connection):
        with connection.pipeline():
            connection.execute("SET LOCAL search_path TO pg_catalog")
            app.schedule_after("1d", "later")
            assert connection.execute("SHOW search_path").fetchone() == ("pg_catalog",)

    assert (run(block)[0].error, app.pending_count()) == (None, 1)


@pytest.mark.usefixtures("pgbouncer")
def test_the_settings_that_a_pooler_makes_are_kept(postgres, postgres_url):
    with psycopg.connect(postgres_url) as connection:
        connection.execute('CREATE SCHEMA "100%"')
    options = """connect_query='SET search_path = "100%"; SET work_mem = 777'"""
    with closing(PgBouncer(postgres, options)) as pooler:
        app, seen = App(db=pooler.url(postgres_url.rpartition("/")[2])), []

        @app.schedule("0 * * * *")
        def job(fire):
            with fire.transaction() as connection:
                seen.extend(connection.execute("SHOW work_mem").fetchone())
                connection.execute("SET search_path TO public; SET work_mem = 999")

        with simulate(app) as sim:
            sim.advance("5h")
            assert [firing.status for firing in app.firings()] == ["completed"] * 5
    assert seen == ["777kB"] * 5
