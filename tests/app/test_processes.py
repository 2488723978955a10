"""Real runner processes, real signals and real time."""

import os
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from duetime import App
from tests.support.fires import eventually

pytestmark = pytest.mark.slow

PROGRAM = """
import os, sys, time
from pathlib import Path
from duetime import App

app = App(db=sys.argv[1])

def note(fire, what):
    with open("notes", "a") as notes:
        print(what, os.getpid(), fire.id, time.time(), file=notes)

@app.use_case
def held(fire):
    note(fire, "began")
    while not Path("release").exists() and not fire.cancelled:
        time.sleep(0.01)

@app.use_case
def crash_the_dispatcher():
    app._context.runner.dispatcher.step = lambda: 1 / 0

if "ticking" in sys.argv:
    app.schedule("every 200ms", name="tick", on_misfire="run_all")(lambda: None)
app.run(lease=sys.argv[2], drain=sys.argv[3])
"""


class Runners:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        (folder / "program.py").write_text(PROGRAM)

    def start(self, db, *flags, lease="3s", drain="60s", wait=True):
        with (self.folder / "log").open("a") as log:
            argv = [sys.executable, "program.py", db, lease, drain, *flags]
            process = subprocess.Popen(argv, cwd=self.folder, stderr=log)
        self.processes.append(process)
        if wait:
            eventually(lambda: f":{process.pid} started" in self.log)
        return process

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def notes(self):
        file = self.folder / "notes"
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    def release(self):
        (self.folder / "release").touch()

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture
def runners(tmp_path):
    with closing(Runners(tmp_path)) as runners:
        yield runners


def ticks(app):
    return len(list(app.firings("tick", status="completed")))


def keeps_ticking(app):
    before = ticks(app)
    return eventually(lambda: ticks(app) >= before + 3)


@pytest.mark.parametrize("db", ["sqlite", "postgres", "pgbouncer"], indirect=True)
def test_a_killed_runners_firing_starts_elsewhere_within_two_leases(app, db, runners):
    pair = {process.pid: process for process in (runners.start(db), runners.start(db))}
    timer = app.schedule_after(0, "held")
    (_, pid, first_id, _), *_ = eventually(runners.notes)
    pair[int(pid)].kill()
    killed_at = time.time()
    _, other, second_id, began_at = eventually(lambda: runners.notes()[1:])[0]
    assert (first_id, second_id) == (timer.id, timer.id)
    assert other != pid
    assert float(began_at) - killed_at < 6


def test_a_healthy_job_that_takes_ten_leases_runs_once(app, db, runners):
    for _ in range(2):
        runners.start(db, lease="1s")
    timer = app.schedule_after(0, "held")
    began_at = float(eventually(runners.notes)[0][3])

    def every_heartbeat_is_ten_leases_later():
        with app._context.store.read() as tx:
            return min(each.heartbeat_at for each in tx.runners.all()) / 1e6 > began_at + 10

    eventually(every_heartbeat_is_ten_leases_later)
    runners.release()
    eventually(lambda: timer.status == "completed")
    assert len(runners.notes()) == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains_running_work_and_claims_no_more(sqlite_url, runners, number):
    app, process = App(db=sqlite_url), runners.start(sqlite_url)
    running = app.schedule_after(0, "held")
    eventually(runners.notes)
    process.send_signal(number)
    eventually(lambda: "waiting for 1 running" in runners.log)
    later = app.schedule_after(0, "held")
    runners.release()
    assert process.wait(30) == 0
    assert (running.status, later.status) == ("completed", "pending")


def test_work_that_outlasts_the_drain_is_interrupted_at_no_cost(sqlite_url, runners):
    app, process = App(db=sqlite_url), runners.start(sqlite_url, drain="100ms")
    app.schedule_after(0, "held")
    eventually(runners.notes)
    process.terminate()
    assert process.wait(30) == 0
    assert [(firing.status, firing.attempts) for firing in app.firings()] == [("pending", 0)]


def test_a_second_signal_exits_at_once(sqlite_url, runners):
    process = runners.start(sqlite_url)
    App(db=sqlite_url).schedule_after(0, "held")
    eventually(runners.notes)
    process.terminate()
    eventually(lambda: "a second signal" in runners.log)
    process.terminate()
    assert process.wait(30) == 128 + signal.SIGTERM


def test_a_runner_whose_service_dies_exits_non_zero(sqlite_url, runners):
    app, process = App(db=sqlite_url), runners.start(sqlite_url)
    app.schedule_after(0, "crash_the_dispatcher")
    assert process.wait(30) == 1
    assert "duetime-dispatcher died" in runners.log
    with app._context.store.read() as tx:
        assert tx.runners.all() == []


def test_a_restart_of_postgres_is_logged_once_and_loses_no_completion(own_postgres, runners):
    db = own_postgres.url(own_postgres.create_database())
    app, _ = App(db=db), runners.start(db, "ticking")
    timer = app.schedule_after(0, "held")
    eventually(runners.notes)
    own_postgres.stop("immediate")
    runners.release()
    eventually(lambda: "keeps trying" in runners.log)
    own_postgres.start()
    eventually(lambda: "recovered" in runners.log and timer.status == "completed")
    assert keeps_ticking(app)
    assert (runners.log.count("keeps trying"), len(runners.notes())) == (1, 1)


def test_a_runner_waits_for_a_database_that_is_not_up_yet(own_postgres, runners):
    db = own_postgres.url(own_postgres.create_database())
    own_postgres.stop()
    runners.start(db.replace("duetime@", "duetime:hunter2@"), "ticking", wait=False)
    eventually(lambda: "keeps trying" in runners.log)
    own_postgres.start()
    assert keeps_ticking(App(db=db))
    assert "duetime:***@" in runners.log and "hunter2" not in runners.log


def test_dropped_connections_are_not_reused(postgres, postgres_url, runners):
    app, _ = App(db=postgres_url), runners.start(postgres_url, "ticking")
    name = postgres_url.rpartition("/")[2]
    assert keeps_ticking(app)
    postgres.execute(
        f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
    )
    assert keeps_ticking(app)


def test_a_locked_file_is_waited_out(sqlite_url, monkeypatch, caplog):
    monkeypatch.setattr("duetime.store.sqlite.writer.LOCK_TIMEOUT", 0.05)
    app = App(db=sqlite_url)
    app.schedule("every 200ms", name="tick", on_misfire="run_all")(lambda: None)
    with app.running(lease="1s"), closing(sqlite3.connect(sqlite_url, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        eventually(lambda: "database is locked" in caplog.text)
        other.rollback()
        eventually(lambda: "recovered" in caplog.text)
        assert keeps_ticking(app)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_is_recovered_from(sqlite_url, runners):
    app, process = App(db=sqlite_url), runners.start(sqlite_url, "ticking")
    unlimited = resource.RLIM_INFINITY
    # Python ignores SIGXFSZ, so a write past this size fails as it would on a full disk.
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (50_000, unlimited))
    eventually(lambda: "keeps trying" in runners.log)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    eventually(lambda: "recovered" in runners.log)
    assert keeps_ticking(app)
    assert runners.log.count("keeps trying") == 1


FORKING = """
import os, sys, time
from duetime import App

app = App(db=sys.argv[1])
app.use_case(lambda: None, name="work")
app.schedule_after(0, "work")
children = []
for _ in range(3):
    if not (pid := os.fork()):
        with app.running():
            timers = [app.schedule_after(0, "work") for _ in range(20)]
            while any(timer.status != "completed" for timer in timers):
                time.sleep(0.01)
        sys.exit(0)
    children.append(pid)
    app.schedule_after(0, "work")
assert [os.waitpid(pid, 0)[1] for pid in children] == [0, 0, 0]
app.run(once=True)
"""


def test_an_app_used_before_a_fork_works_in_the_parent_and_each_child(app, db):
    subprocess.run([sys.executable, "-c", FORKING, db], check=True, env=os.environ, timeout=120)
    assert [(f.status, f.attempts) for f in app.firings()] == [("completed", 1)] * 64


FORKING_WORK = """
import multiprocessing, os, sys, threading, time
from duetime import App

app = App(db=sys.argv[1])
forking = multiprocessing.get_context("fork")

@app.use_case
def work():
    def write_for_a_while():
        with app._context.store.transaction():
            writing.set()
            fork_began.wait()

    def child():
        app.tenants.add("from-the-child")
        written.set()
        time.sleep(100)

    writing, fork_began, written = threading.Event(), threading.Event(), forking.Event()
    os.register_at_fork(before=fork_began.set)  # The last to be registered is the first to run.
    threading.Thread(target=write_for_a_while).start()
    writing.wait()
    (process := forking.Process(target=child)).start()
    assert written.wait(30)
    process.terminate()
    process.join(30)
    assert process.exitcode == -15

app.schedule_after(0, work)
app.run(once=True)
"""


def test_a_child_forked_in_mid_write_can_write_and_dies_of_sigterm(sqlite_url):
    subprocess.run([sys.executable, "-c", FORKING_WORK, sqlite_url], check=True, timeout=120)
    assert [(f.status, f.error) for f in App(db=sqlite_url).firings()] == [("completed", None)]


@pytest.mark.skipif(sys.platform != "linux", reason="names a thread by its Linux id")
def test_a_signal_that_lands_on_another_thread_still_stops_it(sqlite_url, runners):
    process = runners.start(sqlite_url)
    threads = Path(f"/proc/{process.pid}/task")
    eventually(lambda: len(list(threads.iterdir())) > 12)
    os.kill(max(int(thread.name) for thread in threads.iterdir()), signal.SIGTERM)
    assert process.wait(10) == 0
