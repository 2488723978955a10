"""`duetime run --reload`, in real processes."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from duetime.cli.reload.stamps import stamp_of
from tests.support.children import is_running
from tests.support.fires import eventually

JOBS = """
import os, time
from pathlib import Path
from duetime import App

app = App()

@app.schedule("@reboot")
def greet():
    from words import WORD

    print(f"began {WORD} {os.getpid()}", flush=True)
    while Path("hold").exists():
        time.sleep(0.01)
    print(f"ended {WORD}", flush=True)
"""


class Reloading:
    def __init__(self):
        with Path("run.log").open("w") as log:
            command = [sys.executable, "-m", "duetime", "run", "--reload", "-s", "jobs.py"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    @property
    def log(self):
        return Path("run.log").read_text()

    def says(self, words, times=1):
        eventually(lambda: self.log.count(words) == times)

    def runner_that_began(self, word):
        self.says(f"began {word} ")
        return int(self.log.partition(f"began {word} ")[2].split()[0])


@pytest.fixture
def start(duetime):
    started = []
    duetime.write("words.py", "WORD = 'one'")
    yield lambda: started.append(Reloading()) or started[-1]
    Path("hold").unlink(missing_ok=True)
    for each in started:
        each.process.kill()
        each.process.wait()


def test_it_outlasts_mistakes_restarts_gracefully_and_passes_a_signal_on(duetime, start):
    duetime.write("jobs.py", "def (")
    run = start()
    run.says("waiting for a change")
    assert "jobs.py:1:5: SyntaxError" in run.log

    Path("hold").touch()
    duetime.write("jobs.py", JOBS)
    first = run.runner_that_began("one")
    for name in ("jobs.py~", ".jobs.py.swp", ".#jobs.py", "unrelated.py"):
        Path(name).touch()
    duetime.write("new.tmp", "WORD = 'two'")
    Path("new.tmp").replace("words.py")
    run.says("waiting for 1 running")
    assert "words.py has changed" in run.log
    Path("hold").unlink()
    second = run.runner_that_began("two")
    assert "ended one" in run.log and not is_running(first)

    run.process.send_signal(signal.SIGINT)
    assert run.process.wait() == 0
    assert (run.log.count("restarting"), run.log.count("stopping; a second")) == (2, 2)
    assert not is_running(second)


def test_the_runner_stops_if_the_watcher_is_killed(duetime, start):
    duetime.write("jobs.py", JOBS)
    run = start()
    runner = run.runner_that_began("one")
    run.process.kill()
    eventually(lambda: not is_running(runner))


def test_sighup_reloads_the_runner_in_place(duetime, start):
    duetime.write("jobs.py", JOBS)
    Path("hold").touch()
    run = start()
    runner = run.runner_that_began("one")
    run.process.send_signal(signal.SIGHUP)
    run.says("Python sources are not reloaded")
    assert is_running(runner) and "restarting" not in run.log and "stopping" not in run.log


def test_a_folder_changes_only_with_its_source_files(tmp_path):
    before = stamp_of(tmp_path)
    for name in ("duetime.db-wal", "run.log", "a.py~", ".#a.py", "#a.py#", "4913"):
        (tmp_path / name).touch()
    assert stamp_of(tmp_path) == before
    (tmp_path / "a.sched").touch()
    assert stamp_of(tmp_path) != before


def test_what_it_cannot_do_is_refused_at_once(duetime, monkeypatch):
    assert "no source" in duetime("run --reload", status=2).stderr
    assert "choose one" in duetime("run --reload --once -s jobs.py", status=2).stderr
    monkeypatch.setitem(sys.modules, "watchfiles", None)
    monkeypatch.delitem(sys.modules, "duetime.cli.reload.supervisor", raising=False)
    assert '".[reload]"' in duetime("run --reload -s jobs.py", status=2).stderr
