import pytest

from duetime import App
from duetime.errors import DuetimeError, UsageError
from duetime.store import Location
from tests.support.servers import free_port


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://app:hunter2@127.0.0.1:{port}/app",
        "postgres://app:hunter2@127.0.0.1:{port}/app?sslmode=nonsense",
        "postgresql+psycopg://app@127.0.0.1:{port}/app?password=hunter2",
        "postgresql://app:hunter2%zz@127.0.0.1:{port}/app",
        "postgresql://app:hunter2@[::1/app",
        "mysql://app:hunter2@127.0.0.1:{port}/app",
        "host=127.0.0.1 password=hunter2",
        "postgresql:/app:hunter2@127.0.0.1:{port}/app",
    ],
)
def test_a_password_is_in_no_error(url):
    with pytest.raises(DuetimeError) as raised:
        App(db=url.format(port=free_port())).tenants.add("acme")
    assert "hunter2" not in str(raised.value)
    assert raised.value.__cause__ is None


def test_a_password_with_unescaped_delimiters_is_hidden_whole():
    location = Location("postgresql://app:red@green/blue@127.0.0.1/app")
    assert str(location) == "postgresql://app:***@127.0.0.1/app"
    assert location.scrub('no host "green", port "blue"') == 'no host "***", port "***"'


def test_a_database_in_memory_is_refused():
    with pytest.raises(UsageError, match="Simulation"):
        App(db=":memory:")


@pytest.mark.parametrize(
    "url", ["sqlite:///q.db?timeout=30", "sqlite+aiosqlite:///q.db?key=hunter2"]
)
def test_a_query_in_a_sqlite_url_is_refused(tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=r"Remove the query, as in sqlite:///q\.db\. ") as raised:
        App(db=url)
    assert "hunter2" not in str(raised.value)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("others", "new_name"), [([], "q.db"), (["q.db"], "q-duetime.db")])
def test_a_file_with_a_query_in_its_name_stays_in_use(tmp_path, caplog, others, new_name):
    file = tmp_path / "q.db?timeout=30"
    App(db=file).tenants.add("acme")
    assert not caplog.text
    for name in others:
        (tmp_path / name).touch()
    assert [tenant.id for tenant in App(db=f"sqlite:///{file}").tenants.list()] == ["acme"]
    assert f"move it to {tmp_path / new_name} " in caplog.text


def test_the_database_is_found_in_the_documented_order(tmp_path, monkeypatch):
    (inner := tmp_path / "inner").mkdir()
    monkeypatch.chdir(inner)

    def found(**options):
        return App(**options)._context.store.location.address

    assert found() == str(inner / "duetime.db")
    (tmp_path / "pyproject.toml").write_text('\ufeff[tool.duetime]\r\ndb = "var/project.db"\r\n')
    assert found() == str(tmp_path / "var/project.db")
    monkeypatch.setenv("DUETIME_DB", "environment.db")
    assert found() == str(inner / "environment.db")
    assert found(db="sqlite:///given.db") == str(inner / "given.db")
    assert list(inner.iterdir()) == []
