"""Edits that meet a failover, a wrong clock, or a planner that has not seen the last one."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from duetime import App, Recurrence
from duetime.model.recurrence import VERSIONS_KEPT
from duetime.testing import Simulation
from tests.simulator.database import Database
from tests.support.callers import connect, run


def test_an_edit_keeps_its_time_when_a_failover_loses_its_planning(db, reports):
    with closing(Database(db)) as database, reports.simulate(on_misfire="run_all") as sim:
        reports.put("every 1h", report=1)
        sim.advance("90m")
        reports.put("every 1h", report=2)
        database.take_snapshot()
        sim.advance("2h")
        database.restore_snapshot()
        reports.fires.clear()
        sim.advance("1m")
    assert reports.ran == [("01 02:00", 2), ("01 03:00", 2)]


@pytest.mark.parametrize("between_edits", ["0s", "1s"])
def test_edits_mean_the_same_whether_or_not_a_planner_saw_each(reports, between_edits):
    """The second is a new cadence, so the third is no move, and owes nothing in the old zone."""
    with reports.simulate() as sim:
        for cadence, tz in [("daily at 8", "UTC"), ("daily at 7", "Asia/Tokyo")]:
            reports.put(cadence, tz=tz)
            if between_edits != "0s":
                sim.advance(between_edits)
        reports.put("daily at 8", tz="Asia/Tokyo")
        sim.advance("1d")
    assert reports.times == ["01 23:00"]


def test_many_edits_do_not_make_it_forget_a_move(reports):
    with reports.simulate() as sim:
        reports.put("daily at 8")
        for number in range(VERSIONS_KEPT + 3):
            sim.advance("1s")
            reports.put("daily at 8", report=number, tz="Asia/Tokyo")
        sim.advance("1d")
    assert reports.ran == [("01 08:00", number), ("01 23:00", number)]


def test_after_a_rewind_no_version_runs_without_its_input(app, db, reports):
    with reports.simulate() as sim:
        reports.put("daily at 9", report=1)
        sim.outage("3d")
        for report in (2, 3):
            reports.put("daily at 10", report=report)
            sim.advance("1m")
    reports.fires.clear()
    with Simulation(app, "2026-01-01T00:10:00Z", db=db) as sim:
        assert app.rewind("send")
        sim.outage("10h")
        sim.advance("1m")
    assert reports.ran == [("01 10:00", 3)]


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
@pytest.mark.parametrize("ask", ["fire", "backfill"])
def test_a_request_that_waits_for_an_edit_does_not_hold_up_the_schedule(app, db, reports, ask):
    reports.declare()
    first = reports.put("hourly").next_at - timedelta(hours=2)
    calls = {
        "fire": lambda: app.fire("send", target="r", detach=True),
        "backfill": lambda: app.backfill("send", first, first, target="r"),
    }
    with closing(connect(db)) as own, ThreadPoolExecutor() as pool:
        reports.put("hourly", report=2, connection=own)
        asked = pool.submit(calls[ask])
        while not run(db, "SELECT 1 FROM pg_locks WHERE NOT granted"):
            assert not asked.done()
        with app._context.store.transaction() as tx:
            assert tx.schedules.lock(["send"], skip_locked=True)
        own.commit()
        assert asked.result()
    assert [firing.input for firing in app.firings()] == [{"report": 2}]


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_an_edit_takes_hold_at_its_commit_though_it_holds_up_the_planner(app, db, reports):
    with reports.simulate() as sim, closing(connect(db)) as own:
        reports.put("daily at 09:00:05", report=1)
        sim.advance("9h")
        reports.put("daily at 09:00:07", report=2, connection=own)
        lookout = app._context.runner.recurrence_planner.lookout
        with lookout.standing_in():  # As while the planner waits for the write lock.
            sim.clock.advance("10s")
            lookout.step()
            own.commit()
        sim.advance("1m")
    assert [(fire.at.second, report) for fire, report in reports.fires] == [(5, 1)]


def test_run_once_runs_the_newest_though_a_move_left_it_to_the_old_zone(reports):
    with reports.simulate() as sim:
        reports.put("daily at 11, 13")
        reports.put("daily at 11, 13", tz="Etc/GMT-12")  # It jumps over 11:00, and 13:00 is near.
        sim.outage("12h")
        sim.advance(0)
    assert (reports.times, [first for first, *_ in reports.dropped]) == (["01 11:00"], ["01 01:00"])


def test_a_wider_stagger_makes_no_instant_miss_its_grace(db):
    def version(stagger):
        app, keys = App(db=db), {"scope": "per_recurrence", "on_misfire": "skip"}
        app.schedule(name="report", stagger=stagger, **keys)(lambda: None)
        return app

    with Simulation(app := version("0s"), "2026-01-01T08:00:00Z", db=db) as sim:
        app.recurrences.put("report", "missed", "daily at 08:10")  # So that it is an outage.
        app.recurrences.put_many(
            "report", [Recurrence(str(key), "daily at 09:00") for key in range(9)]
        )
    with Simulation(app := version("30m"), "2026-01-01T09:00:30Z", db=db) as sim:
        sim.advance("1h")
        assert len(list(app.firings(status="completed"))) == 9
