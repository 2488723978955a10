"""Each kind of work, end to end: declared on an App, and run by a real runner."""

import json
import sys
from importlib import import_module

import pytest
from celery import Celery

from duetime import App, Retry
from duetime.model.identity import parse_firing_id
from duetime.operations.actions.firings import cancel
from duetime.testing import Simulation
from tests.support import callers
from tests.support.children import is_running, pid_in
from tests.support.fires import eventually

YEARLY = "every year"
HANG = "sleep 600 & echo waiting; echo $! > pid; wait"

JOBS = """
import ctypes, os, pathlib, resource

def spin(pid_file: str):
    pathlib.Path(pid_file).write_text(str(os.getpid()))
    while True:
        pass

def crash_once(fire):
    with fire.transaction() as db:
        db.execute(f"INSERT INTO attempts VALUES ({fire.attempt})")
        if fire.attempt == 1:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            ctypes.string_at(0)
    os._exit(1)  # Too late to matter: the block has completed the firing.

async def fail_once(fire):
    async with fire.transaction() as db:
        written = db.execute(f"INSERT INTO attempts VALUES ({fire.attempt})")
        if hasattr(written, "__await__"):
            await written
        if fire.attempt == 1:
            raise KeyError("lost")
"""

on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    (tmp_path / "isolated_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    yield import_module("isolated_jobs")
    del sys.modules["isolated_jobs"]


def finished(app):
    def the_firing():
        return next((f for f in app.firings() if f.status not in ("pending", "running")), None)

    return eventually(the_firing, 90)


def output_of(app, firing):
    with app._context.store.read() as tx:
        seq = tx.history.find(parse_firing_id(firing.id)).seq
        return tx.session.value("SELECT output FROM duetime_firings WHERE seq = :seq", seq=seq)


def test_a_commands_output_is_kept(app):
    app.command("Greet", shell='printf "%s for %s\\0" "$DUETIME_INPUT_WORD" "$DUETIME_FIRE_ID"')
    app.schedule(YEARLY, command="Greet", input={"word": "'héllo'"})
    assert app.fire("Greet") == {"completed": 1}
    firing = finished(app)
    assert output_of(app, firing).startswith(f"héllo for {firing.id}")


@on_sqlite
def test_a_timeout_kills_a_command_with_its_children(app, tmp_path):
    app.command("Hang", shell=HANG, cwd=tmp_path, timeout="2s")
    app.schedule(YEARLY, command="Hang")
    assert app.fire("Hang") == {"dead": 1}
    firing = finished(app)
    assert (firing.error, output_of(app, firing).strip()) == ("timed out after 2s", "waiting")
    eventually(lambda: not is_running(pid_in(tmp_path / "pid")))


def test_a_cancel_from_another_process_kills_a_command(app, db, tmp_path):
    app.command("Hang", shell=HANG, cwd=tmp_path, retry=Retry(3, delay=0))
    app.schedule(YEARLY, command="Hang")
    with app.running():
        app.fire("Hang", detach=True)
        pid, [firing] = pid_in(tmp_path / "pid"), app.firings()
        cancel(App(db=db)._context, firing.id, "an operator")
        firing = finished(app)
    assert (firing.status, firing.attempts) == ("cancelled", 1)
    eventually(lambda: not is_running(pid))


@pytest.fixture
def charging(server):
    app = App()
    app.gateway("Charge", post=server.url, retry=Retry(max_attempts=3, delay="1s"))
    app.schedule("every day at 01:00", gateway="Charge", input={"at": "fire.at"})
    return app


def test_an_http_retry_waits_for_retry_after_and_repeats_the_request(charging, server):
    server.status, server.headers = 503, {"Retry-After": "600"}
    with Simulation(charging, "2026-01-01T00:00:00Z") as sim:
        sim.advance("1h9m59s")
        assert server.seen.qsize() == 1
        server.status = 200
        sim.advance("1s")
        [firing] = charging.firings()
    assert (firing.status, firing.attempts) == ("completed", 2)
    for request in server.seen.queue:
        assert request.headers["Idempotency-Key"] == firing.id
        assert json.loads(request.body) == {"at": "2026-01-01T01:00:00Z"}


def test_a_4xx_is_not_retried(charging, server):
    server.status = 422
    with Simulation(charging) as sim:
        sim.advance("12h")
        [firing] = charging.firings()
    assert (firing.status, server.seen.qsize()) == ("dead", 1)
    assert "422" in firing.error


def test_a_celery_gateway_and_a_beat_entry_reach_the_worker(fleet):
    app = App()
    app.gateway("Digest", celery="mail.send_digest", broker=fleet.url, queue="mail")
    app.schedule("every day at 01:00", gateway="Digest", input={"day": "fire.at"})
    with Celery(broker=fleet.url, set_as_current=False) as celery:
        entry = {"task": "mail.send_digest", "schedule": 7200, "args": [1]}
        celery.conf.beat_schedule = {"beat": entry}
        app.load_celery_beat(celery)
        with Simulation(app, "2026-01-01T00:30:00Z") as sim:
            sim.advance("2h")
            digest, beat = app.firings(status="completed")
    assert fleet.received(digest) == [[], {"day": "2026-01-01T01:00:00Z"}, "mail"]
    assert fleet.received(beat) == [[1], {}, "celery"]


@on_sqlite
def test_a_timeout_kills_an_isolated_use_case(app, jobs, tmp_path):
    app.use_case(jobs.spin, isolation="process", timeout="1s")
    app.schedule_after(0, jobs.spin, input={"pid_file": str(tmp_path / "pid")})
    with app.running():
        assert finished(app).error == "timed out after 1s"
        assert not is_running(pid_in(tmp_path / "pid"))


@pytest.mark.parametrize("name", ["crash_once", "fail_once"])
def test_a_childs_failure_costs_one_attempt_and_rolls_its_transaction_back(app, db, jobs, name):
    callers.run(db, "CREATE TABLE attempts (number INTEGER)")
    app.use_case(getattr(jobs, name), isolation="process", retry=Retry(3, delay=0))
    app.schedule_after(0, name)
    with app.running():
        finished(app)
    assert [(f.status, f.attempts) for f in app.firings()] == [("completed", 2)]
    assert callers.run(db, "SELECT number FROM attempts") == [2]


@on_sqlite
@pytest.mark.parametrize("in_a_file", [False, True])
def test_a_conflict_is_retried_through_a_proxy(db, tmp_path, serve, server, in_a_file):
    app, proxy = App(db=db), serve(behind=server)
    if in_a_file:
        (file := tmp_path / "a.sched").write_text(
            f'gateway G {{ post "{server.url}" retry_statuses 409, 423 proxy "{proxy.url}" }}'
        )
        app.load(file)
    else:
        app.gateway("G", post=server.url, retry_statuses=[409, 423], proxy=proxy.url)
    app.schedule("@daily", gateway="G", retry={"max_attempts": 2, "delay": "1m"})
    server.status, server.headers = 409, {"Connection": "close"}
    with Simulation(app) as sim:
        sim.advance("1d")
        server.status = 200
        sim.advance("1h")
        [firing] = app.firings()
    assert (firing.status, firing.attempts, proxy.seen.qsize()) == ("completed", 2, 2)
