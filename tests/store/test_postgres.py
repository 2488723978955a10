"""Agreeing with PostgreSQL: its encodings, isolation levels, pipelines and refusals."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from duetime import App, Target
from duetime.durations import SECOND
from duetime.errors import StoreError, StoreUnavailable
from duetime.operations.actions import timers
from duetime.operations.readiness.report import assess
from tests.support.fires import eventually
from tests.support.simulating import simulate


def database_in(postgres, encoding):
    options = f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"
    return postgres.url(postgres.create_database(options))


@pytest.mark.parametrize(
    ("encoding", "query", "stored"),
    [
        ("SQL_ASCII", "", "é 5€"),
        ("SQL_ASCII", "?client_encoding=utf8", "é 5€"),
        ("LATIN1", "", "é 5\\u20ac"),
        ("LATIN1", "?client_encoding=utf8", "\\xe9 5\\u20ac"),
        ("UTF8", "?client_encoding=latin1", "é 5\\u20ac"),
    ],
)
def test_an_error_is_kept_as_well_as_the_encoding_allows(postgres, encoding, query, stored):
    app = App(db=database_in(postgres, encoding) + query)

    @app.schedule("0 1 * * *", scope="per_tenant", stagger=0)
    def job(fire):
        with fire.transaction():
            app.schedule_after("1d", "later", name=fire.target)
            raise ValueError(f"{fire.target} 5\N{EURO SIGN}")

    with simulate(app) as sim:
        app.tenants.add("é")
        sim.advance("2h")
        (firing,) = app.firings()
        assert (firing.target, firing.error.splitlines()[-1]) == ("é", f"ValueError: {stored}")
        assert "dead_letters" in {finding.code for finding in assess(app._context).findings}


def test_a_callers_connection_to_a_sql_ascii_database_can_be_used(postgres):
    app = App(db=(url := database_in(postgres, "SQL_ASCII")))
    with psycopg.connect(url) as connection:
        for _ in range(2):
            timer = app.schedule_after("1h", "work", key="é", name="€", connection=connection)
    assert (timer.name, app.pending_count()) == ("€", 1)


def test_data_that_the_encoding_cannot_hold_is_refused_and_stops_no_runner(postgres, caplog):
    app = App(db=database_in(postgres, "LATIN1"))
    with pytest.raises(StoreError, match="encoding, LATIN1, cannot hold '€'"):
        app.schedule_after(0, "work", input={"price": "5€"})
    app.tenants.source(lambda: [Target("€")])
    app.schedule("0 1 * * *", name="job", scope="per_tenant")(lambda: None)
    with simulate(app) as sim:
        sim.advance("2h")
    assert "cannot hold '€'" in caplog.text


def test_a_cancel_in_pipeline_mode_is_counted(postgres_url):
    app = App(db=postgres_url)
    timer, *_ = (app.schedule_after("1h", "work", target="t") for _ in range(3))
    with psycopg.connect(postgres_url) as connection, connection.pipeline():
        assert app.cancel(timer, connection=connection) is True
        assert app.cancel(timer, connection=connection) is False
        assert app.cancel_target("t", connection=connection) == 2


def lock_waiters(url):
    with psycopg.connect(url) as connection:
        query = """SELECT count(*) FROM pg_stat_activity
                   WHERE wait_event_type = 'Lock' AND datname = current_database()"""
        return connection.execute(query).fetchone()[0]


@pytest.mark.parametrize("at_once", [1, 100])
def test_batches_with_the_same_keys_in_opposite_orders(postgres_url, monkeypatch, at_once):
    monkeypatch.setattr(timers, "_AT_ONCE", at_once)
    app = App(db=postgres_url)

    def schedule(keys):
        with app.batch() as batch:
            handles = {key: batch.schedule_after("1h", "work", key=key) for key in keys}
        return {key: handle.id for key, handle in handles.items()}

    with ThreadPoolExecutor() as pool, psycopg.connect(postgres_url) as connection:
        app.schedule_after("1h", "work", key="b", connection=connection)
        both = [pool.submit(schedule, keys) for keys in ("abc", "cba")]
        eventually(lambda: lock_waiters(postgres_url) == 2)
        connection.commit()
        assert both[0].result() == both[1].result()
    assert app.pending_count() == 3


@pytest.mark.parametrize("db", ["postgres", "pgbouncer"], indirect=True)
def test_a_lone_statement_ignores_the_default_isolation_level(app, postgres, postgres_url):
    name = postgres_url.rpartition("/")[2]
    postgres.execute(f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    with ThreadPoolExecutor() as pool, psycopg.connect(postgres_url) as connection:
        first = app.schedule_after("1h", "work", key="k", connection=connection)
        second = pool.submit(app.schedule_after, "1h", "work", key="k")
        eventually(lambda: lock_waiters(postgres_url))
        connection.commit()
        assert second.result().id == first.id


@pytest.mark.parametrize(
    "query", ["sslmode=require", "options=-c%20no_such=1", "channel_binding=require", "user=nobody"]
)
def test_a_lasting_refusal_is_no_outage(postgres_url, query):
    with pytest.raises(StoreError) as refusal:
        App(db=f"{postgres_url}?{query}").schedule_after(0, "work")
    assert not isinstance(refusal.value, StoreUnavailable)


def test_a_wait_for_a_lock_ends_on_the_server_too(postgres_url):
    store = App(db=postgres_url)._context.store
    with store.transaction() as holder:
        holder.schedules.lock_revisions()
        with pytest.raises(StoreUnavailable, match="lock timeout"), store.transaction(SECOND) as tx:
            tx.schedules.lock_revisions()
        assert lock_waiters(postgres_url) == 0
