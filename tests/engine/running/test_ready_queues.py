"""Looking for ready firings while sweeps of the index are slow."""

import pytest

from duetime import App
from duetime.store.tables.claims import Claims

pytestmark = pytest.mark.parametrize("db", ["postgres"], indirect=True)


@pytest.fixture
def slow(fleet, monkeypatch):
    """An app and its dispatcher, which has seen that a sweep takes 50 ms too long."""
    app, sweeps, sweep = App(), [], Claims.queue_heads
    app.use_case(lambda: None, name="work")
    runner = app._context.runner = fleet.start(app)
    runner.dispatcher.step()

    def slow_sweep(claims):
        sweeps.append(fleet.clock.advance("50ms"))
        return sweep(claims)

    monkeypatch.setattr(Claims, "queue_heads", slow_sweep)
    for _ in range(2):
        runner.dispatcher.step()
    sweeps.clear()
    return app, runner.dispatcher, sweeps


def test_a_new_timer_is_claimed_without_a_sweep(slow):
    app, dispatcher, sweeps = slow
    timer = app.schedule_after(0, "work")
    dispatcher.step()
    assert (timer.status, sweeps) == ("running", [])


def test_this_processs_timer_from_below_the_floor_is_claimed_at_once(slow):
    app, dispatcher, _ = slow
    timer = app.schedule_at("2020-01-01T00:00:00Z", "work")
    dispatcher.step()
    assert timer.status == "running"


def test_another_processs_waits_for_the_next_sweep(slow, fleet):
    app, dispatcher, _ = slow
    app._context.runner = None
    timer = app.schedule_at("2020-01-01T00:00:00Z", "work")
    dispatcher.step()
    assert timer.status == "pending"
    fleet.clock.advance("5s")
    dispatcher.step()
    assert timer.status == "running"
