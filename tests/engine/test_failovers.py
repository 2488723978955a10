"""A real runner, with a proxy between it and PostgreSQL."""

import threading
from contextlib import closing

import psycopg
import pytest

from duetime import App
from duetime.store.postgres import silence
from tests.support.fires import eventually
from tests.support.proxy import Proxy
from tests.support.servers import Postgres

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(silence, "SHORTEST_WAIT", 0)


@pytest.fixture
def proxy(postgres):
    with closing(Proxy(postgres.port)) as proxy:
        yield proxy


def completes(timer):
    return eventually(lambda: timer.status == "completed")


def test_connections_that_fall_silent_are_given_up(postgres_url, proxy, caplog):
    app, client = App(db=proxy.url(postgres_url)), App(db=postgres_url)
    app.use_case(lambda: None, name="work")
    with app.running(lease="2s"):
        assert completes(client.schedule_after(0, "work"))
        proxy.silence()
        assert completes(client.schedule_after(0, "work"))
    assert "no answer within 1s" in caplog.text


def test_a_record_whose_connection_falls_silent_is_written_by_another(postgres_url, proxy):
    app, announced = App(db=proxy.url(postgres_url)), []
    app.on_dead_letter(announced.append)

    @app.use_case
    def work():
        proxy.silence_at = b"the marker"
        raise ValueError("the marker")

    app.schedule_after(0, work)
    with app.running(lease="2s"):
        assert [firing.attempts for firing in eventually(lambda: announced)] == [1]
    assert proxy.silence_at is None


def test_the_works_statement_may_be_slow_but_not_unanswered(postgres_url, proxy):
    app, attempts = App(db=proxy.url(postgres_url)), []

    def slow_rows():
        with psycopg.connect(postgres_url) as source:
            for _ in range(50):
                yield source.execute("SELECT repeat('x', 10000) FROM pg_sleep(0.05)").fetchone()

    @app.use_case
    def work(fire):
        attempts.append(fire.attempt)
        with fire.transaction() as connection:
            connection.execute("SELECT 'the marker', pg_sleep(2.5)")
            connection.cursor().executemany("SELECT %s", slow_rows())

    proxy.silence_at = b"the marker"
    with app.running(lease="2s"):
        assert completes(App(db=postgres_url).schedule_after(0, "work"))
    assert attempts == [1, 1]


def test_a_spell_on_a_standby_and_then_a_failover_that_loses_a_commit(own_postgres, caplog):
    name, gate, runs = own_postgres.create_database(), threading.Event(), []
    with closing(Proxy(own_postgres.port)) as proxy:
        app, client = App(db=proxy.url(own_postgres.url(name))), App(db=own_postgres.url(name))

        @app.use_case
        def work(fire):
            runs.append(fire.attempt)
            gate.wait(60)
            with fire.transaction() as connection:
                connection.execute("CREATE TABLE effect ()")

        app.use_case(lambda: None, name="quick")
        timer = app.schedule_after(0, work)
        with app.running(lease="3s"):
            eventually(lambda: runs)
            with closing(Postgres(standby_of=own_postgres)) as replica:
                proxy.move_to(replica.port)
                eventually(lambda: app._context.runner.outage.error)
                eventually(lambda: "read-only" in str(app._context.runner.outage.error))
                proxy.to = own_postgres.port
                assert completes(client.schedule_after(0, "quick"))
                replica.promote()
                gate.set()
                assert completes(timer)
                eventually(lambda: not app._context.runner.pool.batches())  # It has its answer.
                proxy.move_to(replica.port)
                with psycopg.connect(replica.url(name), autocommit=True) as connection:
                    query = "SELECT to_regclass('effect')"
                    assert eventually(lambda: connection.execute(query).fetchone()[0])
                app.stop()
    assert runs == [1, 1]
    assert "was stored as running, but was not" in caplog.text
