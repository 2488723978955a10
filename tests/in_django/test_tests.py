"""The project's own tests, in project/shop/tests.py."""

from pathlib import Path

import psycopg
import pytest

pytestmark = pytest.mark.slow


def test_under_djangos_runner_in_memory(sqlite_project):
    assert "OK" in sqlite_project.manage("test")
    assert not Path(sqlite_project.database["NAME"]).exists()


def test_under_pytest_on_postgresql(postgres_project, postgres_url):
    (postgres_project.folder / "test_unmarked.py").write_text("""
import pytest
from duetime.django import app

def test_it_has_no_database():
    with pytest.raises(Exception, match="django_db"):
        app.pending_count()
""")
    said = postgres_project.python("-m", "pytest", "-q", "shop/tests.py", "test_unmarked.py")
    assert "16 passed" in said and "Error" not in said
    with psycopg.connect(postgres_url) as real:
        assert not real.execute("SELECT to_regclass('duetime_firings')").fetchone()[0]
        left = "SELECT 1 FROM pg_database WHERE datname = 'test_' || current_database()"
        assert not real.execute(left).fetchall()


def test_under_djangos_runner_on_psycopg2(postgres_project):
    assert "OK" in postgres_project.manage("test", PSYCOPG2="1")
