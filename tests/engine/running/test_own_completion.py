"""`fire.complete`: the work's writes happen once, through each driver, however an attempt ends."""

import signal
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import product
from multiprocessing import get_context

# Imported here once, and not by each forked runner.
import aiosqlite  # noqa: F401
import asyncpg
import psycopg
import psycopg2
import pytest
import sqlalchemy.dialects.postgresql
import sqlalchemy.dialects.sqlite
import sqlalchemy.ext.asyncio  # noqa: F401

from duetime import App, Retry
from duetime.engine import spare_threads
from duetime.errors import UsageError
from tests.support import callers, completing
from tests.support.callers import execute, is_postgres, on_their_databases, run
from tests.support.completing import effects, in_a_coroutine, in_a_thread
from tests.support.simulating import simulate

ANYWHERE = {
    callers.driver_with_factories: in_a_thread,
    callers.alchemy_session: in_a_thread,
    callers.async_driver: in_a_coroutine,
    callers.async_alchemy_session: in_a_coroutine,
}
ON_POSTGRES = {
    callers.psycopg2_pool: in_a_thread,
    callers.alchemy_psycopg2: in_a_thread,
    callers.asyncpg_pool: in_a_coroutine,
    callers.alchemy_asyncpg: in_a_coroutine,
}
WORK = ANYWHERE | ON_POSTGRES | {callers.django_atomic: in_a_thread}

on_postgres = pytest.mark.parametrize("db", ["postgres"], indirect=True)


@pytest.fixture(autouse=True)
def _effects(db):
    run(db, completing.TABLE)


def set_timer(app, db, caller, plan, use_case, target=None):
    input = {"db": db, "caller": caller.__name__, "plan": plan}
    app.schedule_after(0, use_case, input=input, target=target or plan)


def attempt(app, work):
    """Runs it once, and returns its firing."""
    app.use_case(work)
    app.schedule_after(0, work)
    app.run(once=True)
    return list(app.firings())[-1]


@on_their_databases(ANYWHERE, [*ON_POSTGRES, callers.django_atomic])
def test_the_firing_completes_with_the_writes_or_not_at_all(app, db, caller):
    attempts = {
        "commit": 1,
        "roll back": 2,
        "undo the first savepoint": 2,
        "undo a later savepoint": 2,
        "undo a savepoint and write again": 1,
        "lose the claim": 2,
    }
    app.use_case(WORK[caller], name="work", retry=Retry(2, delay="1s"))
    with simulate(app) as sim:
        for plan in attempts:
            set_timer(app, db, caller, plan, "work")
            sim.advance("6s")
        firings = {firing.target: (firing.status, firing.attempts) for firing in app.firings()}
    assert firings == {plan: ("completed", count) for plan, count in attempts.items()}
    assert effects(db) == sorted(f"{plan} in {count}" for plan, count in attempts.items())
    errors = run(db, "SELECT error FROM duetime_attempts")
    assert ["was never committed" in error for error in errors] == [True] * 3


@pytest.mark.slow
def test_a_runner_is_killed_on_either_side_of_the_commit(app, db):
    cases = {
        f"{caller.__name__} {side}": (caller, f"die {side} the commit")
        for caller in ANYWHERE | (ON_POSTGRES if is_postgres(db) else {})
        for side in ("before", "after")
    }

    def run_until_killed(name, caller):
        doomed = App(db=db)
        doomed.use_case(WORK[caller], name=name)
        doomed.run(once=True)

    for target, (caller, plan) in cases.items():
        set_timer(app, db, caller, plan, name := target.replace(" ", "_"), target)
        app.use_case(WORK[caller], name=name)
        runner = get_context("fork").Process(target=run_until_killed, args=(name, caller))
        runner.start()
        runner.join()
        assert runner.exitcode == -signal.SIGKILL
    assert effects(db) == sorted(f"{target} in 1" for target in cases if target.endswith("after"))
    with simulate(app, datetime.now(UTC) + timedelta(hours=1)) as sim:
        sim.advance("2m")  # The dead runners are given up.
        sim.advance("10s")
        assert {firing.status for firing in app.firings()} == {"completed"}
    assert effects(db) == sorted(f"{target} in 1" for target in cases)


@pytest.mark.parametrize(
    ("db", "caller"),
    [("sqlite", callers.driver_with_factories), ("postgres", callers.asyncpg_pool)],
    indirect=["db"],
)
@pytest.mark.slow
def test_in_an_isolated_child(app, db, caller):
    attempts = {"die before the commit": 2, "roll back": 2, "die after the commit": 1}
    app.use_case(WORK[caller], name="work", isolation="process", retry=Retry(2, delay="1s"))
    with simulate(app) as sim:
        for plan in attempts:
            set_timer(app, db, caller, plan, "work")
            sim.advance("2s")
        assert {firing.status for firing in app.firings()} == {"completed"}
    assert effects(db) == sorted(f"{plan} in {count}" for plan, count in attempts.items())


def test_a_connection_that_would_not_share_the_commit_is_refused(app, db, postgres, tmp_path):
    autocommit = {"isolation_level": "AUTOCOMMIT"}
    plain = [callers.alchemy_session(db, **autocommit)]
    awaited = [
        callers.async_driver(db, autocommit=True),
        callers.async_alchemy_session(db, **autocommit),
    ]
    if is_postgres(db):
        plain.append(callers.alchemy_psycopg2(db, **autocommit))
        awaited.append(callers.asyncpg_connection(db, autocommit=True))
        awaited.append(callers.alchemy_asyncpg(db, **autocommit))

    async def work(fire):
        for caller in plain:
            with caller as connection, pytest.raises(UsageError, match="in autocommit"):
                fire.complete(connection)
        for caller in awaited:
            async with caller as connection:
                with pytest.raises(UsageError, match="in autocommit"):
                    await fire.aio.complete(connection)
        for other in (str(tmp_path / "other.db"), postgres.url("postgres")):
            async with callers.async_alchemy_session(other) as session:
                with pytest.raises(UsageError, match="Only one database"):
                    await fire.aio.complete(session)
        with closing(callers.connect(db, autocommit=True)) as connection:
            with pytest.raises(UsageError, match="in autocommit"):
                fire.complete(connection)
            connection.execute("BEGIN")
            fire.complete(connection)
            connection.commit()

    firing = attempt(app, work)
    assert (firing.status, firing.error) == ("completed", None)


@on_postgres
def test_a_conflict_is_the_drivers_own_error_and_the_work_may_try_again(app, db):
    errors = []

    async def work(fire):
        for caller, isolation in [
            (callers.driver, "REPEATABLE READ"),
            (callers.psycopg2_pool, "SERIALIZABLE"),
            (callers.alchemy_asyncpg, "REPEATABLE READ"),
            (callers.alchemy_asyncpg, "SERIALIZABLE"),
        ]:
            try:
                async with completing.entered(caller(db)) as connection:
                    await execute(connection, f"SET TRANSACTION ISOLATION LEVEL {isolation}")
                    await execute(connection, "INSERT INTO effects VALUES ('work', 1)")
                    if len(errors) < 3:
                        run(db, "UPDATE duetime_firings SET name = 'changed meanwhile'")
                    await fire.aio.complete(connection)
            except Exception as error:
                errors.append(type(error))

    assert (attempt(app, work).status, effects(db)) == ("completed", ["work in 1"])
    assert errors == [
        psycopg.errors.SerializationFailure,
        psycopg2.errors.SerializationFailure,
        asyncpg.SerializationError,
    ]


@on_postgres
def test_a_search_path_or_a_role_that_cannot_reach_our_tables_is_named(app, db):
    run(db, f"CREATE ROLE {(role := f'role_{uuid.uuid4().hex}')}")
    advice = {"search_path = nowhere": "on its search_path", f"ROLE {role}": "has a role that"}

    async def work(fire):
        for caller in (callers.driver, callers.psycopg2_pool, callers.asyncpg_connection):
            for (setting, words), is_known in product(advice.items(), [False, True]):
                with pytest.raises(UsageError, match=words):
                    async with completing.entered(caller(db)) as connection:
                        if is_known:
                            await app.aio.cancel_target("nobody", connection=connection)
                        await execute(connection, f"SET LOCAL {setting}")
                        await fire.aio.complete(connection)

    assert attempt(app, work).error is None


@on_postgres
def test_a_pipeline_does_not_hide_that_the_claim_is_gone(app, db):
    def work(fire):
        with callers.driver(db) as connection, connection.pipeline():
            fire.complete(connection)
            fire.complete(connection)

    assert "is completed already" in attempt(app, work).error


@on_their_databases([callers.async_alchemy_session], [callers.alchemy_asyncpg])
def test_an_async_session_needs_no_thread(app, db, caller, monkeypatch):
    async def work(fire):
        async with caller(db) as session:
            await app.aio.cancel_target("nobody", connection=session)
        async with caller(db) as session:
            with monkeypatch.context() as patch:
                patch.delattr(spare_threads, "on_spare_thread")
                await fire.aio.complete(session)

    firing = attempt(app, work)
    assert (firing.status, firing.error) == ("completed", None)
