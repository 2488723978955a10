import asyncio
import sys
import threading
import types
from functools import partial

import pytest

from duetime import Status
from duetime.timers import pool


def nothing():
    pass


def explode(error=ValueError):
    raise error("no luck")


async def explode_later(error=ValueError):
    await asyncio.sleep(0)
    explode(error)


def run(timers, *callbacks):
    handles = [timers.schedule_after(0, callback) for callback in callbacks]
    timers.step()
    assert timers.wait_idle(20)
    return [handle.status for handle in handles]


@pytest.mark.parametrize("fail", [explode, explode_later])
@pytest.mark.parametrize(
    "error", [ValueError, SystemExit, KeyboardInterrupt, BaseException, asyncio.CancelledError]
)
def test_failure_reaches_on_error_and_harms_no_other_timer(make_timers, caplog, fail, error):
    reports = []
    timers = make_timers(on_error=lambda timer, text: reports.append((timer.status, text)))
    callbacks = partial(fail, error), nothing, partial(asyncio.sleep, 0)
    assert run(timers, *callbacks) == [Status.FAILED, Status.COMPLETED, Status.COMPLETED]
    [(status, text)] = reports
    assert status is Status.FAILED
    assert text.startswith("Traceback")
    assert "in explode" in text
    assert f"{error.__name__}: no luck" in text
    assert not caplog.records


def test_failure_is_logged_without_on_error(timers, caplog):
    assert run(timers, explode) == [Status.FAILED]
    [record] = caplog.records
    assert (record.name, record.levelname) == ("duetime.timers", "WARNING")
    assert "Timer 1" in record.message
    assert "in explode" in record.message


@pytest.mark.parametrize("fail", [explode, explode_later])
def test_failing_on_error_is_logged(make_timers, caplog, fail):
    timers = make_timers(on_error=lambda *_: fail(SystemExit), max_threads=1)
    assert run(timers, explode, nothing) == [Status.FAILED, Status.COMPLETED]
    assert "SystemExit: no luck" in caplog.text
    assert "ValueError: no luck" in caplog.text


def test_blocking_callbacks_delay_no_other_in_a_big_batch(timers, gate, eventually):
    quick = []
    for number in range(5000):
        timers.schedule_after(0, partial(quick.append, number) if number % 100 else gate.wait)
    assert timers.step() == 5000
    eventually(lambda: len(quick) == 4950)


def test_callbacks_of_one_step_run_side_by_side(timers):
    barrier = threading.Barrier(40, timeout=20)
    for _ in range(5):
        assert run(timers, *[barrier.wait] * 40) == [Status.COMPLETED] * 40


def test_threads_grow_only_to_the_limit(make_timers, new_threads, gate, eventually):
    timers, started = make_timers(max_threads=3), []
    for _ in range(10):
        timers.schedule_after(0, lambda: (started.append(1), gate.wait()))
    timers.step()
    eventually(lambda: len(started) == 3)
    assert len(new_threads()) == 3
    gate.set()
    assert timers.wait_idle(20)
    assert (len(started), len(new_threads())) == (10, 3)


def test_threads_are_reused(timers):
    threads = set()
    for _ in range(20):
        run(timers, lambda: threads.add(threading.current_thread()))
    assert len(threads) == 1
    assert threading.current_thread() not in threads


def test_idle_threads_retire_and_return(timers, monkeypatch, new_threads, eventually):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.001)
    for _ in range(20):
        assert run(timers, nothing, nothing) == [Status.COMPLETED] * 2
        eventually(lambda: not new_threads())


def test_callback_waits_when_the_system_has_no_thread_to_give(timers, monkeypatch, caplog):
    handle = timers.schedule_after(0, nothing)
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", lambda _: explode(RuntimeError))
        assert [timers.step(), timers.step()] == [1, 0]
    assert len(caplog.records) == 1
    timers.step()
    assert timers.wait_idle(20)
    assert handle.status is Status.COMPLETED


def test_any_awaitable_result_is_awaited(timers):
    awaited = []

    @types.coroutine
    def generator():
        yield
        awaited.append("generator")

    class Custom:
        def __await__(self):
            yield
            awaited.append("custom")

    assert run(timers, generator, Custom, lambda: "a plain value") == [Status.COMPLETED] * 3
    assert sorted(awaited) == ["custom", "generator"]


def test_waiting_coroutines_hold_no_thread(make_timers):
    barrier = asyncio.Barrier(500)
    assert set(run(make_timers(max_threads=1), *[barrier.wait] * 500)) == {Status.COMPLETED}


def test_blocking_coroutine_delays_no_thread_callback(make_timers, gate):
    timers, blocking = make_timers(max_threads=1), threading.Event()

    async def block():
        blocking.set()
        gate.wait()

    timers.schedule_after(0, block)
    timers.step()
    assert blocking.wait(20)
    assert run(timers, gate.set) == [Status.COMPLETED]


def test_private_loop_outlives_a_stray_exit(timers):
    async def sabotage():
        asyncio.get_running_loop().call_soon(sys.exit)

    for _ in range(2):
        assert run(timers, sabotage) == [Status.COMPLETED]


def test_coroutines_run_on_a_given_loop_and_fail_once_it_closes(make_timers, caplog):
    async def main():
        loop = asyncio.get_running_loop()
        timers, seen = make_timers(loop=loop, auto_start=True), loop.create_future()
        with pytest.raises(RuntimeError, match="another thread"):
            timers.wait_idle()

        async def report():
            seen.set_result(asyncio.get_running_loop())

        timers.schedule_after(0, report)
        assert await seen is loop
        return timers

    assert run(asyncio.run(main()), explode_later) == [Status.FAILED]
    assert "loop is closed" in caplog.text


def test_callback_cannot_wait_for_itself(timers, caplog):
    async def wait():
        timers.wait_idle()

    assert run(timers, timers.wait_idle, wait) == [Status.FAILED] * 2
    assert all("Call it from another thread" in record.message for record in caplog.records)
