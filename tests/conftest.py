import os
from contextlib import closing

import pytest

from duetime import App
from tests.support.servers import NotInstalled, PgBouncer, Postgres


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


@pytest.fixture
def postgres_url(postgres):
    name = postgres.create_database()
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
    """An empty database of each kind. Parametrize it indirectly to add "pgbouncer"."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def app(db):
    app = App(db=db)
    yield app
    app.stop()
    app._context.store.close()
