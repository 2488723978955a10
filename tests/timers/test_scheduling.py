import math
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from duetime import DuetimeError, Status, Timers
from duetime.errors import UsageError


def nothing():
    pass


def test_unix_timer_runs_once_when_its_time_is_reached(timers, clock):
    calls = []
    timers.schedule_at(1060, lambda: calls.append(clock.time()))
    clock.advance("59.999999s")
    assert timers.step() == 0
    clock.advance("1us")
    assert [timers.step(), timers.step()] == [1, 0]
    assert timers.wait_idle(20)
    assert calls == [1060]


def test_delay_may_be_fractional_or_zero(timers, clock):
    timers.schedule_after(0, nothing)
    timers.schedule_after(0.5, nothing)
    assert timers.step() == 1
    clock.advance(0.499999)
    assert timers.step() == 0
    clock.advance(0.000001)
    assert timers.step() == 1


def test_float_error_never_holds_a_timer_back(timers, clock):
    clock.set("2026-01-01T00:00:00Z")
    for _ in range(200):
        timers.schedule_after(0.2, nothing)
        timers.schedule_at(clock.time() + 0.2, nothing)
        clock.advance(0.199999)
        assert timers.step() == 0
        clock.advance(0.000001)
        assert timers.step() == 2


def test_past_time_runs_at_the_next_step(timers):
    handle = timers.schedule_at(-5, nothing)
    assert handle.is_pending()
    assert timers.step() == 1


@pytest.mark.parametrize("delay", [90, 90.0, "1m30s", timedelta(seconds=90)])
def test_delay_takes_any_duration_form(timers, clock, delay):
    clock.advance(10)
    handle = timers.schedule_after(delay, nothing)
    assert (handle.scheduled_time, handle.clock_kind) == (100, "runtime")


@pytest.mark.parametrize(
    "when", [60.1, "1970-01-01T01:01:00.1+01:00", datetime(1970, 1, 1, 0, 1, 0, 100_000, UTC)]
)
def test_time_takes_any_form(timers, when):
    handle = timers.schedule_at(when, nothing)
    assert (handle.scheduled_time, handle.clock_kind) == (60.1, "unix")
    assert timers.cancel_at(60.1) == 1


def test_only_unix_timers_follow_a_wall_clock_jump(timers, clock):
    unix, runtime = timers.schedule_at(1010, nothing), timers.schedule_after(20, nothing)
    later = timers.schedule_at(1015, nothing)
    clock.set(1010)
    assert (timers.step(), unix.is_pending(), runtime.is_pending()) == (1, False, True)
    clock.set(0)
    clock.advance(20)
    assert (timers.step(), runtime.is_pending(), later.is_pending()) == (1, False, True)


def test_due_timers_start_by_time_then_by_id(make_timers, clock):
    timers, order = make_timers(max_threads=1), []
    for label, when in ("c", 30), ("a1", 10), ("b", 20), ("a2", 10):
        timers.schedule_at(when, partial(order.append, label))
    timers.step()
    assert timers.wait_idle(20)
    assert order == ["a1", "a2", "b", "c"]


def test_between_clocks_the_older_timer_starts_first(make_timers):
    timers, order = make_timers(max_threads=1), []
    timers.schedule_after(0, partial(order.append, 1))
    timers.schedule_at(0, partial(order.append, 2))
    timers.schedule_after(0, partial(order.append, 3))
    timers.step()
    assert timers.wait_idle(20)
    assert order == [1, 2, 3]


def test_handle_reports_what_it_was_given(timers):
    offer, metadata = object(), {"offer": 7}
    bare = timers.schedule_at(1766653200.1234567, nothing)
    full = timers.schedule_at(5, nothing, target=offer, name="Expire", metadata=metadata)
    assert (bare.id, bare.target, bare.name, bare.metadata) == (1, None, None, None)
    assert bare.scheduled_time == 1766653200.1234567
    assert (full.id, full.target, full.name) == (2, offer, "Expire")
    assert full.metadata is metadata
    assert repr(full) == "<Timer 2 'Expire' pending, due at unix 5>"


def test_status_moves_from_pending_through_running_to_completed(timers, gate):
    handle = timers.schedule_after(0, gate.wait)
    assert (handle.status, handle.is_pending()) == (Status.PENDING, True)
    timers.step()
    assert (handle.status, handle.is_pending()) == (Status.RUNNING, False)
    gate.set()
    assert timers.wait_idle(20)
    assert handle.status is Status.COMPLETED


def test_instances_share_nothing(make_timers):
    first, second = make_timers(), make_timers()
    mine, theirs = first.schedule_after(0, nothing), second.schedule_after(0, nothing)
    assert mine.id == theirs.id == 1
    assert not first.cancel(theirs)
    assert first.step() == 1
    assert theirs.is_pending()


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda t: t.schedule_after(-1e-9, nothing), UsageError, "zero or more"),
        (lambda t: t.schedule_after(math.nan, nothing), UsageError, "zero or more"),
        (lambda t: t.schedule_after(math.inf, nothing), UsageError, "not a duration"),
        (lambda t: t.schedule_after(timedelta(-1), nothing), UsageError, "negative"),
        (lambda t: t.schedule_after("soon", nothing), UsageError, "not a duration"),
        (lambda t: t.schedule_after(None, nothing), TypeError, "delay must be"),
        (lambda t: t.schedule_after(True, nothing), TypeError, "delay must be"),
        (lambda t: t.schedule_after(1, None), TypeError, "callable"),
        (lambda t: t.schedule_after(1, nothing, name=3), TypeError, "name must be"),
        (lambda t: t.schedule_at(math.nan, nothing), ValueError, "not a time"),
        (lambda t: t.schedule_at("2026-01-01T00:00", nothing), ValueError, "no time zone"),
        (lambda t: t.schedule_at(None, nothing), TypeError, "when must be"),
        (lambda t: t.cancel("1"), TypeError, "handle or its id"),
        (lambda t: t.cancel_target(None), TypeError, "clear"),
        (lambda _: Timers(poll_interval=0), ValueError, "more than zero"),
        (lambda _: Timers(on_error="log"), TypeError, "on_error must be"),
        (lambda _: Timers(clock=nothing), TypeError, "monotonic"),
        (lambda _: Timers(max_threads=0), ValueError, "at least 1"),
        (lambda _: Timers(max_threads=1.5), TypeError, "whole number"),
        (lambda _: Timers(loop=True), TypeError, "event loop"),
    ],
)
def test_bad_values_are_refused(timers, call, kind, words):
    with pytest.raises(kind, match=words) as refusal:
        call(timers)
    assert isinstance(refusal.value, DuetimeError)
    assert timers.pending_count() == 0
