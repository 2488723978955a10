"""From INSTALLED_APPS to a first firing, and what goes wrong on the way."""

import subprocess
import sys
from pathlib import Path

import pytest

from duetime.store.migrations import LATEST
from tests.test_docs import ROOT, blocks

pytestmark = pytest.mark.slow


def test_check_touches_no_database_and_migrate_makes_the_tables(sqlite_project):
    project = sqlite_project
    assert "no issues" in project.manage("check")
    assert not Path(project.database["NAME"]).exists()
    assert "Run: python manage.py migrate" in project.manage("duetime run --once", status=2)
    assert f"step_{LATEST}" in project.manage("migrate duetime --plan")
    assert "Created duetime's tables." in project.manage("migrate --run-syncdb")
    project.manage("makemigrations --check duetime")
    assert "completed" in project.manage("duetime schedules fire count --settings settings")
    assert "duetime.dashboard" not in project.manage("dumpdata --all")


def test_check_names_the_file_and_line_and_the_pause_stays_in_reach(sqlite_project):
    project = sqlite_project
    project.script("app.run(once=True)")
    file = project.folder / "shop/schedules.py"
    lines = file.read_text().count("\n")
    with file.open("a") as schedules:
        schedules.write('app.schedule("every dya", name="a", use_case=count)\n')
        schedules.write('app.schedule("every day at 09:00", name="b", use_case=count)\n')
    project.settings["TIME_ZONE"] = "Asia/Tokyo"
    said = project.manage("check", status=1)
    assert f"shop/schedules.py:{lines + 1}:" in said and "duetime.E002" in said
    assert "b names no zone, so it runs in UTC" in said and said.count("names no zone") == 1
    assert "paused" in project.manage("duetime schedules pause count").lower()


def test_another_engine_is_offered_a_separate_database(sqlite_project):
    project = sqlite_project
    project.settings["DATABASES"] = {
        "default": {"ENGINE": "django.db.backends.dummy"},
        "jobs": project.database,
    }
    assert 'DUETIME = {"DATABASE": "jobs"}' in project.manage("check", status=1)
    project.settings["DUETIME"] = {"DATABASE": "jobs"}
    project.manage("migrate --database jobs")
    assert "count" in project.manage("duetime schedules list")


def test_the_databases_options_reach_our_connections_and_its_password_stays_hidden(
    postgres_project,
):
    postgres_project.database["PASSWORD"] = "p@ss w/rd&"
    postgres_project.database["OPTIONS"] = {"application_name": "the shop", "pool": True}
    said = postgres_project.script("""
with app._context.store.read() as tx:
    print(tx.session.value("SHOW application_name"), app._context.store.location)
""")
    assert (
        said.startswith("the shop postgresql:")
        and "password=***" in said
        and "ss" not in said.split("password")[1]
    )


def test_the_manuals_first_steps_work_in_a_new_project(tmp_path):
    (_, setting), (_, schedules), *_ = blocks(ROOT / "docs/django.md", "py")

    def run(*arguments):
        result = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    run("-m", "django", "startproject", "site_", ".")
    with (tmp_path / "site_/settings.py").open("a") as settings:
        settings.write(f'INSTALLED_APPS += ["shop"]\n{setting}')
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/schedules.py").write_text(schedules)
    run("manage.py", "migrate")
    assert "0 users" in run("manage.py", "duetime", "schedules", "fire", "count_users")
