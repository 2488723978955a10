"""Nothing between a claim and its record may raise past the worker."""

import logging
import subprocess
import sys

import pytest

from duetime import App
from duetime.errors import StoreUnavailable
from tests.support.simulating import simulate


class Lookup(Exception):
    def __getattr__(self, name):
        return {}[name]


class Unprintable(Exception):
    def __str__(self):
        raise SystemExit

    def __getattribute__(self, name):
        raise RuntimeError(name)


def run_twice(app, work):
    app.use_case(work, name="work")
    with simulate(app, concurrency=1) as sim:
        for _ in range(2):
            app.schedule_after(0, "work")
            sim.advance("1s")
        return list(app.firings())


@pytest.mark.parametrize("kind", [Lookup, Unprintable])
def test_an_exception_that_cannot_be_formatted_is_a_failure_like_any_other(sqlite_url, kind):
    def work():
        raise kind("the cause")

    firings = run_twice(App(db=sqlite_url), work)
    assert [firing.status for firing in firings] == ["dead", "dead"]
    assert kind is Unprintable or "Lookup: the cause" in firings[0].error


def test_a_log_handler_that_raises_costs_no_record(sqlite_url, monkeypatch):
    class Broken(logging.Handler):
        def emit(self, record):
            raise OSError("the log server is away")

    monkeypatch.setattr(logging.getLogger("duetime"), "handlers", [Broken()])
    app, announced = App(db=sqlite_url), []
    app.on_dead_letter(announced.append)
    assert [firing.status for firing in run_twice(app, lambda: 1 / 0)] == ["dead", "dead"]
    assert len(announced) == 2


def test_a_call_on_the_app_that_finds_the_database_away_costs_no_attempt(app):
    attempts = []

    @app.use_case
    def work(fire):
        attempts.append(fire.attempt)
        if len(attempts) == 1:
            raise StoreUnavailable("no answer")

    with simulate(app) as sim:
        timer = app.schedule_after(0, work)
        sim.advance("4s")
        assert (attempts, timer.status) == ([1], "pending")
        sim.advance("1s")
        assert (attempts, timer.status) == ([1, 1], "completed")


FORKING = """
import os, sys, duetime
app = duetime.App(db=sys.argv[1])

@app.use_case
def work(fire, ending):
    with fire.transaction() as connection:
        connection.execute("UPDATE duetime_format SET version = version")
        if not (child := os.fork()):
            return eval(ending)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)

for ending in ("sys.exit(3)", "None", "1 / 0", "sys.exit()"):
    app.schedule_after(0, work, input={"ending": ending})
app.run(once=True, concurrency=1)
print(*(firing.status for firing in app.firings()))
"""


def test_a_child_that_work_forked_exits_and_leaves_its_parents_transaction_alone(db):
    done = subprocess.run(
        [sys.executable, "-c", FORKING, db], capture_output=True, text=True, timeout=60
    )
    assert done.stdout.split() == ["3", "0", "1", "0", *["completed"] * 4], done.stderr
    assert "ZeroDivisionError" in done.stderr
