"""What only a fresh interpreter can show."""

import os

import pytest


def test_import_loads_only_timers_and_the_standard_library(run_python):
    loaded = run_python("""
        import sys
        before = set(sys.modules)
        from duetime import Timers
        timers = Timers(auto_start=True)
        timers.schedule_after("0s", int)
        timers.wait_idle()
        for name in set(sys.modules) - before:
            package = name.partition(".")[0]
            if package not in sys.stdlib_module_names or package in {"sqlite3", "asyncio"}:
                print(".".join(name.split(".")[:2]).removeprefix("duetime."))
    """)
    assert set(loaded) - {"clock"} == {
        "duetime",
        "durations",
        "errors",
        "forks",
        "status",
        "timers",
        "times",
    }


@pytest.mark.slow
def test_a_million_cancelled_timers_leave_memory_flat(run_python):
    growth, pending = run_python("""
        import sys
        from duetime import Timers
        timers = Timers()
        timers.schedule_after(1, int)  # Stays first, so what is behind it is never popped.
        before = sys.getallocatedblocks()
        for number in range(1_000_000):
            timers.schedule_after(60 + number, int, target=number).cancel()
        print(sys.getallocatedblocks() - before, timers.pending_count())
    """)
    assert int(growth) < 1000
    assert pending == "1"


def test_timers_never_keep_the_interpreter_alive(run_python):
    assert run_python("""
        import asyncio, threading
        from duetime import Timers
        started = threading.Barrier(3)
        async def forever():
            started.wait()
            await asyncio.sleep(3600)
        timers = Timers(auto_start=True)
        timers.schedule_after(0, forever)
        timers.schedule_after(0, lambda: (started.wait(), threading.Event().wait()))
        timers.schedule_after("1h", lambda: print("fired"))
        started.wait()
        print("leaving")
    """) == ["leaving"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_child_is_stopped_and_can_start_again(run_python):
    assert run_python("""
        import asyncio, os
        from duetime import Timers
        from duetime.testing.manual_clock import ManualClock
        clock = ManualClock()
        timers = Timers(auto_start=True, clock=clock)
        timers.schedule_after(0, lambda: asyncio.sleep(0))
        handle = timers.schedule_after(5, lambda: asyncio.sleep(0))
        timers.wait_idle()
        if os.fork():
            os.wait()
        print(timers.start())
        clock.advance(5)
        timers.wait_idle(20)
        print(handle.status, flush=True)
    """) == ["True", "completed", "False", "completed"]
