from datetime import date, timedelta

import pytest

from duetime import App, Retry
from duetime.engine.planning import planner
from duetime.testing import Simulation
from tests.support.simulating import completed, dropped, outcomes, simulate


def test_a_daily_berlin_schedule_fires_once_on_each_day_of_a_year():
    app, seen = App(), []
    app.schedule("every day at 02:30", tz="Europe/Berlin", name="nightly")(
        lambda fire: seen.append(fire.local)
    )
    with Simulation(app, start="2026-01-01T00:00:00Z") as sim:
        sim.advance("365d")
    assert [at.date() for at in seen] == [date(2026, 1, 1) + timedelta(n) for n in range(365)]
    assert [at.isoformat() for at in seen if at.hour != 2] == ["2026-03-29T03:00:00+02:00"]


@pytest.mark.parametrize(
    ("policy", "ran", "ledger"),
    [
        ("skip", ["01:00", "05:00"], [("02:00", "04:00", 3, "missed (on_misfire skip)")]),
        (
            "run_once",
            ["01:00", "04:00", "05:00"],
            [("02:00", "03:00", 2, "missed (on_misfire run_once)")],
        ),
        ("run_all", ["01:00", "02:00", "03:00", "04:00", "05:00"], []),
    ],
)
def test_each_misfire_policy_across_an_outage(app, policy, ran, ledger):
    order = []
    app.schedule("every 1h", name="hourly", on_misfire=policy)(lambda fire: order.append(fire.at))
    with simulate(app) as sim:
        sim.advance("90m")
        sim.outage("3h")
        sim.advance("1h")
        assert outcomes(app) == completed(*ran)
        assert dropped(app) == ledger
    assert order == sorted(order)


@pytest.mark.parametrize(("late", "ran"), [("5m", ["01:00"]), ("5m1s", [])])
def test_an_instant_is_missed_only_when_more_than_grace_late(app, late, ran):
    app.schedule("every 1h", name="hourly", on_misfire="skip", grace="5m")(lambda: None)
    with simulate(app) as sim:
        sim.outage("59m30s")
        sim.outage(late)
        sim.advance("1s")
        assert outcomes(app) == completed(*ran)
        assert len(dropped(app)) == 1 - len(ran)


def test_late_instants_within_grace_all_run_rather_than_overlap(app):
    app.schedule("every 10s", name="often")(lambda: None)
    with simulate(app) as sim:
        sim.outage("45s")
        sim.advance(0)
        assert [firing.status for firing in app.firings()] == ["completed"] * 4


def test_a_long_catch_up_runs_every_instant_in_order_without_piling_up(monkeypatch):
    monkeypatch.setattr(planner, "INSTANTS_AT_ONCE", 40)
    app, seen, backlog = App(), [], []

    @app.schedule("every 1s", on_misfire="run_all")
    def tick(fire):
        seen.append(fire.at)
        if len(seen) % 20 == 1:
            backlog.append(len(list(app.firings(status="pending"))))

    with Simulation(app) as sim:
        sim.outage("240s")
        sim.advance(0)
    assert len(seen) == len(set(seen)) == 240
    assert seen == sorted(seen)
    assert max(backlog) <= 120


def test_a_gap_of_a_year_is_one_ledger_entry(app):
    app.schedule("* * * * * *", name="tick", grace="2s")(lambda: None)
    with simulate(app) as sim:
        sim.outage("365d")
        sim.advance(0)
        assert len(list(app.firings())) == 4
        (entry,) = (entry for entry in app.ledger() if entry.kind == "dropped")
        assert (sim.now - entry.last, entry.count) == (timedelta(seconds=4), None)


def test_start_within_skips_a_firing_that_waited_too_long_for_a_slot(app):
    app.schedule("0 1 * * *", name="hog")(lambda: sim.sleep("20m"))
    app.schedule("5 1 * * *", name="patient")(lambda: None)
    app.schedule("5 1 * * *", name="hurried", start_within="10m")(lambda: None)
    with simulate(app, concurrency=1) as sim:
        sim.advance("2h")
        by_name = {firing.schedule: firing for firing in app.firings()}
    assert by_name["patient"].status == "completed"
    assert by_name["patient"].started_at - by_name["patient"].at == timedelta(minutes=15)
    assert by_name["hurried"].status == "skipped"
    assert "start_within" in by_name["hurried"].reason


def test_one_firing_at_a_date_fires_once(app):
    app.schedule(at="2026-01-02T09:00:00Z", name="launch")(lambda: None)
    with simulate(app) as sim:
        sim.advance("2d")
        sim.outage("1d")
        sim.advance("2d")
        assert outcomes(app) == completed("09:00")


def test_the_very_first_instant_can_fall_in_an_outage(app):
    app.schedule("every day at 02:30", name="new")(lambda: None)
    with simulate(app) as sim:
        sim.outage("20h")
        sim.advance("1s")
        assert outcomes(app) == completed("02:30")


def test_a_runner_eleven_minutes_late_still_fires(app):
    app.schedule("every 1h", name="hourly")(lambda: None)
    with simulate(app) as sim:
        sim.advance("119m")
        sim.outage("11m30s")
        sim.advance(0)
        assert outcomes(app) == completed("01:00", "02:00")


def test_a_catch_up_that_is_stuck_rests_and_holds_up_no_other_schedule():
    app = App()
    retry = Retry(2, "fixed", "1d", "1d")
    app.schedule("every 1m", name="stuck", on_misfire="run_all", retry=retry)(lambda: 1 / 0)
    app.schedule("every 1h", name="other", on_misfire="skip")(lambda: None)
    with Simulation(app) as sim:
        sim.outage("3d")
        sim.advance("10h")
        assert len(list(app.firings("stuck"))) <= 2000
        assert [f.started_at - f.at for f in app.firings("other")] == [timedelta(0)] * 11
