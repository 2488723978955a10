"""A running timer that sets the next one."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from duetime import App, Retry
from duetime.errors import UsageError
from duetime.testing import Simulation


def history(app):
    return [firing.status for firing in app.firings(key="k")]


def test_setting_its_own_key_again_ends_the_chain_with_a_warning(caplog):
    app, handles = App(), []

    @app.use_case
    async def poll():
        handles.append(await app.aio.schedule_after("1m", poll, key="k"))

    with Simulation(app) as sim:
        first = app.schedule_after(0, poll, key="k")
        assert app.schedule_after(0, poll, key="k") == first
        assert not caplog.messages
        sim.advance("5m")
    assert handles == [first]
    assert any("follows=fire" in message for message in caplog.messages)


@pytest.mark.parametrize("way", ["plainly", "awaited", "in a transaction"])
def test_the_key_passes_down_a_chain(app, db, way):
    def plainly(fire):
        app.schedule_after("1m", "poll", follows=fire)

    async def awaited(fire):
        await app.aio.schedule_after("1m", "poll", key="k", follows=fire)

    def in_a_transaction(fire):
        with fire.transaction():
            plainly(fire)

    app.use_case(locals()[way.replace(" ", "_")], name="poll")
    with Simulation(app, db=db) as sim:
        app.schedule_after(0, "poll", key="k")
        sim.advance("2m")
        app.schedule_after(0, "poll", key="k")
        assert history(app) == ["completed"] * 3 + ["pending"]


def test_a_retry_does_not_fork_the_chain_though_the_next_has_run(app, db):
    successors = []

    @app.use_case(retry=Retry(max_attempts=2, delay="1h"))
    def poll(fire, is_first: bool = False):
        if is_first:
            successors.append(app.schedule_after("1m", poll, follows=fire))
            assert fire.attempt == 2

    with Simulation(app, db=db) as sim:
        app.schedule_after(0, poll, input={"is_first": True}, key="k")
        sim.advance("2h")
        assert history(app) == ["completed"] * 2
    assert len(successors) == 2 and len(set(successors)) == 1


def test_the_callers_rollback_gives_the_key_back(app, db):
    holders = []

    @app.use_case
    def poll(fire):
        with closing((psycopg.connect if "://" in db else sqlite3.connect)(db)) as connection:
            app.schedule_after("1h", poll, follows=fire, connection=connection)
            connection.rollback()
            holders.append(app.schedule_after("1h", poll, key="k"))
            holders.append(app.schedule_after("1h", poll, follows=fire, connection=connection))
            connection.commit()

    with Simulation(app, db=db) as sim:
        first = app.schedule_after(0, poll, key="k")
        sim.advance(0)
        assert holders == [first, app.schedule_after(0, poll, key="k")]
        assert history(app) == ["completed", "pending"]


def poll_in_a_child(fire, db: str):
    App(db).schedule_after("1h", "poll", follows=fire)


def test_isolated_work_sets_its_next(sqlite_url):
    app = App(sqlite_url)
    app.use_case(poll_in_a_child, name="poll", isolation="process")
    app.schedule_after(0, "poll", input={"db": sqlite_url}, key="k")
    app.run(once=True)
    assert history(app) == ["completed", "pending"]


def test_only_a_fire_can_be_followed():
    app = App()
    app.schedule("every day", name="kick")(lambda fire: app.schedule_after(9, "x", follows=fire))
    with Simulation(app):
        assert app.fire("kick") == {"completed": 1}
        with pytest.raises(UsageError, match="not DurableHandle"):
            app.schedule_after(9, "x", follows=app.schedule_after(9, "x"))
        assert app.pending_count() == 2


@pytest.mark.parametrize("how", ["by its target", "while it runs"])
def test_a_chain_can_be_cancelled(how):
    app = App()

    @app.use_case
    def poll(fire):
        if how == "while it runs":
            app.cancel_firing(fire.id)
        app.schedule_after("1m", poll, follows=fire)

    with Simulation(app) as sim:
        app.schedule_after(0, poll, key="k", target="export:7")
        sim.advance("1m")
        assert app.cancel_target("export:7") == (how == "by its target")
        assert app.pending_count() == 0
