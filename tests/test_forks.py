import gc
import os
import subprocess
import sys
import threading
import weakref
from contextlib import contextmanager

import pytest

from duetime import forks

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


class Owner:
    def __init__(self, name, events, *, last=False):
        self.name, self.events = name, events
        forks.hold_still(self.hold, last=last)
        forks.reset_in_child(self.reset)

    @contextmanager
    def hold(self):
        self.events.append(f"hold {self.name}")
        yield
        self.events.append(f"release {self.name}")

    def reset(self):
        self.events.append(f"reset {self.name}")


def holds_in_a_child(condition):
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    try:
        os._exit(0 if condition() else 1)
    finally:
        os._exit(2)


def test_the_parent_is_released_and_the_child_is_reset():
    events = []
    owner = Owner("a", events)
    assert holds_in_a_child(lambda: events == ["hold a", "reset a"])
    assert owner.events == ["hold a", "release a"]


def test_a_last_hold_is_taken_after_the_others_whichever_is_older():
    events = []
    _owners = Owner("timers", events, last=True), Owner("store", events)
    assert holds_in_a_child(lambda: True)
    assert events == ["hold store", "hold timers", "release timers", "release store"]


def test_a_thread_that_the_fork_waits_for_can_register():
    events, made = [], []

    @contextmanager
    def wait_for_a_thread():
        thread = threading.Thread(target=lambda: made.append(Owner("new", events, last=True)))
        thread.start()
        thread.join(30)
        yield

    forks.hold_still(wait_for_a_thread)
    assert holds_in_a_child(lambda: events == ["hold new", "reset new"])


def test_an_owner_is_not_kept_alive():
    events = []
    owner = weakref.ref(Owner("a", events))
    gc.collect()
    assert owner() is None
    assert holds_in_a_child(lambda: not events)


def test_duetime_loads_where_there_is_no_fork():
    code = (
        "import os; del os.fork, os.register_at_fork\n"
        "import duetime.work.process_groups; from duetime import App, Timers; App(); Timers()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
