import gc
import os
import signal
from contextlib import closing

import pytest

from duetime import App
from tests.support.servers import NotInstalled, PgBouncer, Postgres

# A shell starts a background job with Ctrl-C ignored, which the tests' processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk through every test and library.


def _started(server, *arguments):
    try:
        return closing(server(*arguments))
    except NotInstalled as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in ("DUETIME_DB", "DUETIME_SOURCE", "DUETIME_MIGRATE", "DUETIME_NOTIFY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def postgres():
    with _started(Postgres) as server:
        yield server


@pytest.fixture
def own_postgres():
    """A server that the test may stop."""
    with _started(Postgres) as server:
        yield server


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    with _started(PgBouncer, postgres) as server:
        yield server


@pytest.fixture(scope="session")
def migrated(postgres):
    """A template with duetime's tables, which are quicker to copy than to make."""
    name = postgres.create_database()
    app = App(db=postgres.url(name))
    with closing(app._context.store):
        app.migrate()
    return name


@pytest.fixture
def template(request):
    """What a new PostgreSQL database is a copy of. It is empty, unless the test takes `app`."""
    return request.getfixturevalue("migrated") if "app" in request.fixturenames else "template1"


@pytest.fixture
def postgres_url(postgres, template):
    name = postgres.create_database(f"TEMPLATE {template}")
    yield postgres.url(name)
    postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def pgbouncer_url(pgbouncer, postgres_url):
    return pgbouncer.url(postgres_url.rpartition("/")[2])


@pytest.fixture
def sqlite_url(tmp_path):
    return str(tmp_path / "duetime.db")


@pytest.fixture(params=["sqlite", "postgres"])
def db(request):
    """A new database of each kind. Parametrize it indirectly to add "pgbouncer"."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def app(db):
    app = App(db=db)
    yield app
    app.stop()
    app._context.store.close()
