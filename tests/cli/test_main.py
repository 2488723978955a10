import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import click
import pytest

from duetime.cli import main

COMMAND = [sys.executable, "-m", "duetime"]
NAMES_ITS_DATABASE = """
    from duetime import App
    app = App(db="own.db")
    app.schedule("every 1h", name="tick")(lambda: None)
"""


def commands(group=main, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name))


def test_every_command_has_help_and_is_in_the_manual(duetime):
    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text()
    assert "schedules" in duetime("--help").stdout
    for name in commands():
        assert f"Usage: duetime {name}" in duetime(f"{name} --help").stdout
        assert f"`{'lua' if name.startswith('lua ') else name}" in manual


def test_version(duetime):
    assert duetime("--version").stdout == f"duetime {version('duetime')}\n"


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("shedules list", "Did you mean schedules?"),
        ("-s jobs.py schedules list", "goes after the command's name"),
        ("schedules fire tydy", "Did you mean tidy?"),
        ("schedules pause tydy", "Did you mean tidy?"),
        ("firings retry --schedule tydy", "Did you mean tidy?"),
        ("firings list --status ded", "Did you mean dead?"),
        ("firings show nonsense", "there is no firing"),
        ("firings retry", "--schedule NAME"),
        ("schedules next --after 2026-01-01T00:00", "has no time zone"),
        ("schedules next tidy --target acme", "is global"),
        ("schedules resume tidy --catch-up --drop-missed", "choose one"),
        ("run --for soon", "is not a duration"),
        ("run --once --for 1s", "choose one"),
        ("run --concurrency 0", "from 1 to"),
        ("check --system", "--crontab FILE"),
        ("check -s job.py", "Did you mean jobs.py?"),
        ("tenants add acme --tz Europe/Berlim", "Europe/Berlin"),
        ("tenants add acme --data {", "must be JSON"),
        ("tenants remove acme", "there is no tenant"),
        ("tenants list --db mysql://db/app", "postgresql://"),
    ],
)
def test_wrong_usage_is_explained_and_creates_nothing(duetime, jobs, line, advice):
    assert advice in duetime(line, status=2).stderr
    assert not Path("duetime.db").exists()


@pytest.mark.parametrize("command", ["firings list", "ledger"])
def test_an_empty_list_points_at_its_likely_cause(duetime, jobs, command):
    notes = duetime(f"{command} --schedule tydy").stderr
    assert "no duetime database" in notes
    assert "Did you mean tidy?" in notes


def test_says_how_to_give_a_source(duetime):
    assert "DUETIME_SOURCE" in duetime("schedules list", status=2).stderr


def test_the_database_alone_is_enough_for_operators(duetime, jobs, monkeypatch):
    duetime("run --once")
    monkeypatch.delenv("DUETIME_SOURCE")
    duetime("schedules pause tidy")
    assert duetime.json("schedules show tidy")["paused"] is True
    assert duetime.json("firings list") == duetime.json("tenants list") == []


def test_db_option_beats_the_app_which_beats_the_environment(duetime, monkeypatch):
    duetime.write("own.py", NAMES_ITS_DATABASE)
    monkeypatch.setenv("DUETIME_DB", "environment.db")
    assert "own.db" in duetime("db migrate -s own.py").stdout
    assert "given.db" in duetime("db migrate -s own.py --db given.db").stdout
    assert "environment.db" in duetime("db migrate").stdout
    assert "up to date" in duetime("db migrate").stdout


def test_a_broken_schedule_file_leaves_the_kill_switch_in_reach(duetime, jobs):
    duetime("run --once")
    duetime.write("new.sched", "schedule Oops { evry day }")
    assert "has problems" in duetime("schedules pause tidy -s .").stderr
    assert duetime.json("schedules show tidy")["paused"] is True


def test_python_that_does_not_load_never_leads_to_another_database(duetime):
    duetime.write("own.py", NAMES_ITS_DATABASE + "    1 / 0")
    assert "ZeroDivisionError" in duetime("tenants add acme -s own.py", status=2).stderr
    assert not list(Path().glob("*.db"))


def test_no_migrate_leaves_the_tables_to_db_migrate(duetime, each_db):
    assert "duetime db migrate" in duetime("tenants add a --no-migrate", status=2).stderr
    duetime("db migrate")
    duetime("tenants add a --no-migrate")


@pytest.mark.parametrize("line", ["run --once", "schedules list", "schedules fire tidy"])
def test_a_file_that_is_not_ours_is_refused_untouched(duetime, jobs, line):
    Path("duetime.db").write_text("a shopping list\n" * 100)
    assert "not a duetime database" in duetime(line, status=2).stderr
    assert Path("duetime.db").read_text() == "a shopping list\n" * 100


def test_a_newer_format_is_refused(duetime):
    duetime("db migrate")
    with closing(sqlite3.connect("duetime.db")) as db, db:
        db.execute("UPDATE duetime_format SET version = 999")
    assert "Upgrade duetime" in duetime("firings list", status=2).stderr


def test_what_a_source_prints_stays_out_of_json(duetime):
    duetime.write("own.py", NAMES_ITS_DATABASE + "    print('hello')")
    assert list(duetime.json("schedules next -s own.py")) == ["tick"]


def test_a_closed_pipe_is_quiet(duetime, jobs):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [*COMMAND, "schedules", "next", "tidy"], stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_next_in_a_pipe_imports_neither_rich_nor_a_store(duetime, jobs):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "schedules", "next"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "duetime.cadence" in imported
    assert " rich" not in imported
    assert "duetime.store.store" not in imported
