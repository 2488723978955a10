from datetime import UTC, datetime, timedelta

import pytest

from duetime.testing.manual_clock import ManualClock


def test_default_start_is_fixed():
    assert repr(ManualClock()) == "<ManualClock at 2026-01-01T00:00:00Z>"


@pytest.mark.parametrize("start", [86400, "1970-01-02T00:00Z", datetime(1970, 1, 2, tzinfo=UTC)])
def test_start_takes_any_time_form(start):
    clock = ManualClock(start=start)
    assert (clock.time(), clock.monotonic()) == (86400, 0)


def test_advances_add_up_exactly_on_both_clocks(clock):
    for duration in [0.1] * 10 + ["1m", timedelta(seconds=2)]:
        clock.advance(duration)
    assert (clock.time(), clock.monotonic()) == (1063, 63)


@pytest.mark.parametrize("time", [5, 5000])
def test_set_moves_only_the_wall_clock(clock, time):
    clock.set(time)
    assert (clock.time(), clock.monotonic()) == (time, 0)


def test_time_cannot_be_advanced_backwards(clock):
    with pytest.raises(ValueError, match="negative"):
        clock.advance(-1)
