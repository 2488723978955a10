import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from tests.support.fires import eventually

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/quickstart"
SPEC = ROOT.parent / "shared/spec/declared-schedules.txt"
AT = datetime.fromisoformat("2026-03-29T03:20:00Z")
FIRE = f"schedules fire SessionSweep --at {AT.isoformat()}"
CUTOFF = (AT - timedelta(hours=720)).timestamp()


@pytest.fixture(autouse=True)
def _source(monkeypatch):
    monkeypatch.setenv("DUETIME_SOURCE", str(EXAMPLE))


def sql(statement):
    with closing(sqlite3.connect("sessions.db")) as db, db:
        return [row[0] for row in db.execute(statement)]


def sessions_around_the_cutoff():
    sql("CREATE TABLE sessions (expires_at REAL)")
    sql(f"INSERT INTO sessions VALUES ({CUTOFF - 1}), ({CUTOFF}), ({CUTOFF + 1})")


def test_the_sweep_deletes_exactly_what_is_over_720_hours_old_and_only_once(duetime):
    sessions_around_the_cutoff()
    duetime(FIRE)
    assert sql("SELECT * FROM sessions") == [CUTOFF, CUTOFF + 1]
    sql("INSERT INTO sessions VALUES (0)")
    duetime(FIRE, status=3)
    assert len(sql("SELECT * FROM sessions")) == 3


def test_a_retry_sweeps_the_same_window(duetime):
    sessions_around_the_cutoff()
    sql("CREATE TRIGGER stuck BEFORE DELETE ON sessions BEGIN SELECT RAISE(ABORT, 'stuck'); END")
    (firing,) = duetime.json(FIRE, status=1)["firings"]
    sql("DROP TRIGGER stuck")
    duetime("firings retry", firing["id"])
    duetime("run --once")
    assert sql("SELECT * FROM sessions") == [CUTOFF, CUTOFF + 1]


def test_the_table_is_seeded_by_the_first_firing_and_not_before(duetime):
    duetime("check")
    assert not list(Path().iterdir())
    assert "deleted 60 sessions" in duetime(FIRE).stderr


@pytest.mark.skipif(not SPEC.exists(), reason="the specification is not beside this checkout")
def test_the_specifications_example_runs_unchanged(duetime):
    block = re.search(r"^schedule SessionSweep \{.*?^\}", SPEC.read_text(), re.M | re.S)
    duetime.write("spec.sched", block[0])
    sessions_around_the_cutoff()
    duetime(f"{FIRE} -s spec.sched -s", str(EXAMPLE / "sessions.py"))
    assert sql("SELECT * FROM sessions") == [CUTOFF, CUTOFF + 1]


@pytest.mark.parametrize("page", ["examples/quickstart/README.md", "docs/quickstart.md"])
def test_the_commands_on_the_page_work_inside_the_folder(duetime, monkeypatch, page):
    monkeypatch.delenv("DUETIME_SOURCE")
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.db*"))
    lines = re.findall(r"^\$ duetime (.*)", (ROOT / page).read_text(), re.M)
    assert len(lines) >= 4
    for line in lines:
        duetime("", *shlex.split(line.replace("--for 5s", "--once")))


@pytest.mark.slow
def test_ten_processes_firing_one_instant_beside_a_runner_run_it_once(duetime, each_db):
    def start(*arguments):
        command = [sys.executable, "-m", "duetime", *arguments]
        process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        log = stack.enter_context(Path("log").open("a"))
        runner = start("run")
        eventually(lambda: "sessions, of which" in Path("log").read_text(), 90)
        by_hand = [start(*FIRE.split()) for _ in range(10)]
        assert sorted(process.wait(150) for process in by_hand) == [0] + [3] * 9
        runner.terminate()
        assert runner.wait(60) == 0
    assert Path("log").read_text().count("SessionSweep@20260329T032000 deleted") == 1
    assert duetime.json("firings show SessionSweep@20260329T032000")["attempts"] == 1
