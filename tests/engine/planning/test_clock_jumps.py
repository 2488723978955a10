import pytest

from duetime import App
from duetime.engine.context import ClockNotBelieved
from duetime.operations.actions import control
from duetime.testing import Simulation
from tests.support.fires import eventually
from tests.support.simulating import completed, dropped, outcomes


@pytest.fixture
def minutely():
    app = App()
    app.schedule("every 1m", name="job", grace="10s")(lambda: None)
    return app


def test_a_clock_set_back_repeats_nothing(fleet, minutely):
    runner = fleet.start(minutely)
    fleet.advance(120, runner)
    fleet.clock.set("2026-01-01T00:00:30Z")
    fleet.advance(180, runner)
    assert outcomes(minutely) == completed("00:01", "00:02", "00:03")


def test_a_machine_that_was_suspended_sees_a_misfire(fleet, minutely):
    runner = fleet.start(minutely)
    fleet.clock.set("2026-01-01T00:11:30Z")
    fleet.settle(runner)
    assert outcomes(minutely) == completed("00:11")
    assert dropped(minutely) == [("00:01", "00:10", 10, "missed (on_misfire run_once)")]


def test_a_clock_set_to_2200_is_not_believed_until_it_is_trusted(fleet, minutely):
    runner = fleet.start(minutely)
    fleet.clock.set("2200-01-01T00:00:30Z")
    for step in (runner.heartbeat.step, runner.planner.step, lambda: fleet.start(minutely)):
        with pytest.raises(ClockNotBelieved, match="trust_clock=True"):
            step()
    assert outcomes(minutely) == dropped(minutely) == []
    fleet.settle(fleet.start(minutely, trust_clock=True))
    assert [firing.at.year for firing in minutely.firings()] == [2200]
    assert len(dropped(minutely)) == 1


def test_a_cursor_left_in_the_future_is_reported_and_can_be_rewound(fleet, minutely, caplog):
    runner = fleet.start(minutely)
    fleet.advance(60, runner)
    fleet.clock.set("2026-01-01T00:06:30Z")
    fleet.settle(runner)
    fleet.clock.set("2026-01-01T00:01:40Z")
    fleet.advance(50, runner)
    assert "app.rewind('job')" in caplog.text
    assert outcomes(minutely) == completed("00:01", "00:06")
    assert control.rewind(minutely._context, "job", "ops")
    assert control.rewind(minutely._context, "job", "ops") is None
    fleet.advance(300, runner)
    assert outcomes(minutely) == completed(*(f"00:0{minute}" for minute in range(1, 8)))
    assert dropped(minutely) == []


def test_a_dead_runner_is_given_up_though_its_last_heartbeat_is_in_the_future(fleet, minutely):
    fleet.start(minutely)
    fleet.clock.set("2025-06-01T00:00:00Z")
    fleet.advance(60, survivor := fleet.start(minutely))
    with fleet.store.read() as tx:
        assert [runner.id for runner in tx.runners.all()] == [survivor.context.id]


def test_a_sleeping_runner_notices_that_the_clock_has_jumped(fleet):
    app = App()
    app.schedule("every day at 09:00", name="job")(lambda: None)
    app._context.swap_store(fleet.store)
    with app.running(lease="1s"):
        eventually(lambda: app._context.runner.planner.stepped_at is not None)
        fleet.clock.set("2026-01-01T09:00:01Z")
        eventually(lambda: outcomes(app) == completed("09:00"))


def test_a_zone_that_is_new_after_the_clock_went_back_into_a_pause_gets_its_record(fleet):
    app = App()
    app.schedule("every 1m", name="job", scope="per_tenant", tz="target")(lambda: None)
    runner = fleet.start(app)
    app.pause("job")
    fleet.advance(40, runner)
    app.resume("job")
    fleet.clock.set("2026-01-01T00:00:50Z")
    app.tenants.add("acme", "Asia/Tokyo")
    fleet.advance(80, runner)
    assert outcomes(app) == completed("00:02")
    assert dropped(app) == [("00:01", "00:01", 1, "paused, before the clock was set back")]


def test_a_pause_is_recorded_for_a_zone_that_opened_before_the_clock_went_back(app, db):
    app.schedule("every 1m", name="bill", scope="per_tenant", tz="target")(lambda: None)
    with Simulation(app, "2026-01-01T00:00:30Z", db=db) as sim:
        app.pause("bill")
        sim.advance("40s")
        app.resume("bill")
        app.tenants.add("first", "Asia/Tokyo")
    with Simulation(app, "2026-01-01T00:00:50Z", db=db) as sim:
        for id in ("second", "third"):
            app.tenants.add(id, "Asia/Tokyo")
        sim.advance("1m")
        assert app.why("bill", at="2026-01-01T00:01:00Z", target="second").verdict == "dropped"
    assert [entry.zone for entry in app.ledger() if entry.kind == "dropped"] == ["Asia/Tokyo"]
