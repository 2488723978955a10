import subprocess
import sys
import textwrap
import threading
import time

import pytest

from duetime import Timers
from duetime.testing.manual_clock import ManualClock


@pytest.fixture
def clock():
    return ManualClock(start=1000)


@pytest.fixture
def make_timers(clock):
    made = []

    def make(**options):
        made.append(Timers(**{"clock": clock, **options}))
        return made[-1]

    yield make
    for timers in made:
        timers.destroy()


@pytest.fixture
def timers(make_timers):
    return make_timers()


@pytest.fixture
def gate():
    """Callbacks block on `gate.wait` until the test sets it, or ends."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.001)

    return wait


@pytest.fixture
def new_threads():
    """Lists the live threads of timers that this test made."""
    before = set(threading.enumerate())
    return lambda role="": [
        thread
        for thread in threading.enumerate()
        if thread not in before and thread.name.startswith(f"duetime-timers-{role}")
    ]


@pytest.fixture
def run_python():
    def run(script):
        command = [sys.executable, "-W", "ignore:This process", "-c", textwrap.dedent(script)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=150)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    return run
