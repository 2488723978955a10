"""The first release itself, in a process of its own, on one database with this one."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from duetime import App
from duetime.errors import UsageError
from tests.support.fleet import Fleet
from tests.support.simulating import START

COMMIT = "9b891e8"

# Each line that it reads is an expression, and it answers with the value or the error.
PROGRAM = f"""
import sys
from duetime import App
from duetime.testing import Simulation

app, ran = App(), []
app.schedule("every 1m", name="poll")(lambda fire: ran.append(fire.id))
app.use_case(name="remind")(lambda n: ran.append(n))
sim = Simulation(app, "{START}", db=sys.argv[1])
for line in sys.stdin:
    try:
        print(eval(line), flush=True)
    except Exception as error:
        print(repr(error), flush=True)
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder, root = tmp_path_factory.mktemp("released"), Path(__file__).parents[2]
    archive = subprocess.run(["git", "archive", COMMIT, "src"], cwd=root, capture_output=True)
    if archive.returncode:
        pytest.skip(f"commit {COMMIT} is not in this checkout")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder / "src"


@pytest.fixture
def old(released, db):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": str(released)}
    with subprocess.Popen([sys.executable, "-c", PROGRAM, db], env=environment, **pipes) as process:

        def evaluate(expression):
            print(expression, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        assert str(released) in evaluate("sys.modules['duetime']")
        yield evaluate
        process.kill()


@pytest.fixture
def fleet(db):
    with closing(Fleet(db)) as fleet:
        yield fleet


def test_side_by_side_then_rolled_back_then_renamed(old, fleet):
    def new(name, formerly=None):
        app = App()
        app.schedule("every 1m", name=name, formerly=formerly)(lambda fire: ran.append(fire.id))
        app.use_case(name="nudge", formerly="remind")(lambda n: ran.append(n))
        return app

    ran = []
    old("sim.__enter__(), sim.advance(60)")
    old("[app.schedule_after(n, 'remind', input={'n': n}) for n in (10, 70, 130)]")
    fleet.clock.advance(60)
    runner = fleet.start(new("poll"))
    fleet.advance(60, runner)
    old("sim.advance(120)")
    fleet.advance(60, runner)
    with pytest.raises(UsageError, match="needs the database in format 2"):
        fleet.start(new("sweep", "poll"))

    runner.stop()
    old("sim.outage(0), sim.advance(60), sim.outage(0)")
    polls = [f"poll@20260101T000{minute}00Z" for minute in range(5)]
    assert old("ran") == str([polls[1], 70, polls[3], 130, polls[4]])
    assert ran == [10, polls[2]]

    fleet.clock.advance(60)
    fleet.advance(60, fleet.start(new("sweep", "poll")))
    assert ran[2:] == ["sweep@20260101T000500Z"]
    assert "Upgrade duetime" in old("App(db=sys.argv[1]).start()")
