import threading
import time
from types import SimpleNamespace

import pytest

from duetime import DuetimeError, Status


def nothing():
    pass


def test_start_and_stop_say_whether_they_changed_anything(timers):
    assert not timers.is_running()
    assert [timers.start(), timers.start(), timers.is_running()] == [True, False, True]
    assert [timers.stop(), timers.stop(), timers.is_running()] == [True, False, False]


def test_auto_start_dispatches_on_the_system_clock_without_polling(make_timers):
    timers = make_timers(clock=None, auto_start=True, poll_interval="1h")
    timers.schedule_after("1d", nothing)
    after, at, due = threading.Event(), threading.Event(), time.time() + 0.02
    timers.schedule_after(0.01, after.set)
    timers.schedule_at(due, at.set)
    assert after.wait(20)
    assert at.wait(20)
    assert time.time() >= due


def test_manual_clock_wakes_the_loop(make_timers, clock):
    timers, fired = make_timers(auto_start=True, poll_interval="1h"), threading.Semaphore(0)
    for _ in range(20):
        timers.schedule_after("1h", fired.release)
        clock.advance("1h")
        assert fired.acquire(timeout=20)
        timers.schedule_at(clock.time() + 3600, fired.release)
        clock.set(clock.time() + 3600)
        assert fired.acquire(timeout=20)


def test_polling_notices_a_silent_jump_and_outlives_a_failing_clock(make_timers, caplog, gate):
    readings = iter([0, 0, 0, 0, None, 0, 0])
    clock = SimpleNamespace(time=lambda: next(readings, 86400) + 0, monotonic=lambda: 0)
    timers = make_timers(clock=clock, poll_interval="1ms")
    timers.schedule_at(86400, gate.set)
    timers.start()
    assert gate.wait(20)
    assert "will try again" in caplog.text


def test_stop_keeps_timers_and_restart_runs_the_overdue(timers, clock, gate):
    timers.start()
    handle = timers.schedule_after(5, gate.set)
    timers.stop()
    clock.advance(60)
    assert timers.wait_idle(20)
    assert handle.is_pending()
    timers.start()
    assert gate.wait(20)


@pytest.mark.parametrize("verb", ["stop", "clear", "destroy"])
def test_running_callback_is_never_interrupted(timers, gate, verb):
    timers.start()
    handle = timers.schedule_after(0, gate.wait)
    timers.step()
    getattr(timers, verb)()
    assert not timers.wait_idle(0)
    gate.set()
    assert timers.wait_idle(20)
    assert handle.status is Status.COMPLETED


def test_racing_starts_and_stops_leave_one_loop(timers, new_threads, eventually, gate):
    def toggle():
        for _ in range(300):
            timers.stop()
            timers.start()

    racers = [threading.Thread(target=toggle) for _ in range(4)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    eventually(lambda: len(new_threads("loop")) == 1)
    timers.schedule_after(0, gate.set)
    assert gate.wait(20)


def test_destroy_stops_cancels_and_refuses_further_work(timers):
    timers.start()
    handle = timers.schedule_after(5, nothing)
    timers.destroy()
    timers.destroy()
    assert (timers.is_running(), handle.status) == (False, Status.CANCELLED)
    assert (timers.pending_count(), handle.cancel(), timers.cancel_target("a")) == (0, False, 0)
    for use in (
        timers.start,
        timers.step,
        lambda: timers.schedule_at(1, nothing),
        lambda: timers.schedule_after(1, nothing),
    ):
        with pytest.raises(RuntimeError, match="destroyed") as refusal:
            use()
        assert isinstance(refusal.value, DuetimeError)


def test_destroy_ends_every_thread(new_threads, timers, eventually):
    async def coroutine():
        pass

    timers.start()
    timers.schedule_after(0, coroutine)
    assert timers.wait_idle(20)
    assert len(new_threads()) == 3
    timers.destroy()
    eventually(lambda: not new_threads())


@pytest.mark.parametrize("verb", ["stop", "clear", "destroy", "step"])
def test_callback_may_control_its_own_timers(timers, verb):
    timers.start()
    handle = timers.schedule_after(0, getattr(timers, verb))
    assert timers.wait_idle(20)
    assert handle.status is Status.COMPLETED


def test_wait_idle_covers_timers_that_callbacks_schedule(timers):
    counted = []

    def count():
        counted.append(1)
        if len(counted) < 50:
            timers.schedule_after(0, count)

    timers.start()
    timers.schedule_after(0, count)
    assert timers.wait_idle(20)
    assert len(counted) == 50
