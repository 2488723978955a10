import inspect
import threading
from dataclasses import replace

import pytest

from duetime import App, Retry
from tests.support.simulating import simulate

pytestmark = pytest.mark.parametrize("db", ["sqlite", "postgres", "pgbouncer"], indirect=True)

INSERT = "INSERT INTO effects VALUES (1)"


@pytest.fixture
def run(app):
    def run(work, **options):
        app.schedule("0 1 * * *", name="job", **options)(work)
        with simulate(app) as sim:
            with app._context.store.transaction() as tx:
                tx.session.run("CREATE TABLE effects (n INTEGER)")
            sim.advance("2h")
            with app._context.store.read() as tx:
                return next(app.firings("job")), tx.session.value("SELECT count(*) FROM effects")

    return run


def test_writes_commit_with_the_completion_and_a_later_error_is_only_logged(run, caplog):
    def work(fire):
        with fire.transaction() as connection:
            connection.execute(INSERT)
        raise RuntimeError("afterwards")

    firing, effects = run(work, retry=Retry(3))
    assert (firing.status, firing.attempts, effects) == ("completed", 1, 1)
    assert "afterwards" in caplog.text


def test_an_error_inside_rolls_back_and_the_retry_writes_once(run):
    async def work(fire):
        async with fire.transaction() as connection:
            if inspect.isawaitable(result := connection.execute(INSERT)):
                await result
            assert fire.attempt == 2

    firing, effects = run(work, retry=Retry(3))
    assert (firing.status, firing.attempts, effects) == ("completed", 2, 1)


def test_the_work_cannot_commit_early(run):
    def work(fire):
        with fire.transaction() as connection:
            connection.execute(INSERT)
            connection.commit()

    firing, effects = run(work)
    assert (firing.status, effects) == ("dead", 0)
    assert "Leave the block to commit" in firing.error


def test_there_is_one_block_an_attempt(run):
    def work(fire):
        with fire.transaction(), fire.transaction():
            pass

    assert "one fire.transaction() block" in run(work)[0].error


@pytest.mark.parametrize("succeeds", [True, False])
def test_calls_on_the_app_join_it(app, run, succeeds):
    def work(fire):
        with fire.transaction():
            app.tenants.add("acme")
            assert succeeds

    run(work)
    assert len(list(app.tenants.list())) == succeeds


def test_a_block_that_idles_too_long_is_rolled_back_and_frees_its_locks(app, db):
    unblocked = threading.Event()

    @app.schedule("0 1 * * *")
    def job(fire):
        with fire.transaction() as connection:
            connection.execute("UPDATE duetime_format SET version = version")
            connection.execute(INSERT)
            threading.Thread(target=write_too).start()
            assert unblocked.wait(60)
            connection.execute(INSERT)

    def write_too():
        other = App(db=db)._context.store
        with other.transaction() as tx:
            tx.session.run("UPDATE duetime_format SET version = version")
        other.close()
        unblocked.set()

    with app._context.store.transaction() as tx:
        tx.session.run("CREATE TABLE effects (n INTEGER)")
    app._context._settings = replace(app._context.settings, lease=1_000_000)
    assert app.fire("job") == {"dead": 1}
    assert unblocked.is_set()
    with app._context.store.read() as tx:
        assert tx.session.value("SELECT count(*) FROM effects") == 0
    if not db.startswith("postgres"):
        assert "holds the only write lock" in next(app.firings()).error


def test_the_work_does_not_inherit_our_planner_settings(run, db):
    def work(fire):
        with fire.transaction() as connection:
            if db.startswith("postgres"):
                assert connection.execute("SHOW enable_seqscan").fetchone() == ("on",)
            connection.execute(INSERT)

    firing, effects = run(work)
    assert (firing.error, effects) == (None, 1)
