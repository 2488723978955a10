"""What the report, `why` and the recent outcomes say of history that is large, or is gone."""

import shutil

import pytest

from duetime import App, Retry, Target
from duetime.model.lateness import MINUTE_ENDED
from duetime.operations.explain.why import explain
from duetime.operations.queries.recent import recent_outcomes
from duetime.operations.queries.timings import recent_timings
from duetime.operations.readiness.report import assess
from duetime.store.reports.health import HealthQueries
from duetime.store.states import State
from duetime.store.tables import tallies
from duetime.testing import Simulation
from duetime.times import parse_time
from tests.support.simulating import simulate


def findings(app):
    return {(each.code, each.schedule): each for each in assess(app._context).findings}


def why(app, name, minute, target=None):
    return explain(app._context, name, parse_time(f"2026-01-01T00:{minute:02}:00Z"), target)


def fan_out(app, name="bill", work=lambda: None, **keys):
    app.schedule("every 1m", name=name, scope="per_tenant", stagger="1s", **keys)(work)


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_fan_out_keeps_its_counts_when_only_its_failures_are_left(app, monkeypatch):
    monkeypatch.setattr(tallies, "OCCURRENCES_TALLIED", 3)

    def bill(fire):
        assert fire.target != "t0" or fire.at.minute == 3

    fan_out(app, work=bill, keep_completed="2m", retry=Retry(on_failure="discard"))
    with simulate(app) as sim:
        app.tenants.add_many(Target(f"t{n}") for n in range(3))
        sim.advance("7m")
        partly, wholly, forgotten = why(app, "bill", 2), why(app, "bill", 3), why(app, "bill", 1)
        assert (partly.verdict, partly.counts) == ("incomplete", {"completed": 2, "failed": 1})
        assert "2 completed were pruned, under keep_completed 2m." in partly.message
        assert (wholly.verdict, wholly.counts) == ("pruned", {"completed": 3})
        assert forgotten.message.endswith("2 completed, 1 failed. Some of the records were pruned.")
        assert "pruned, under keep_completed 2m." in why(app, "bill", 2, "t1").message
        with app._context.store.peek() as tx:
            recent = recent_outcomes(tx, "bill", 6, counted=True)
            assert [each.counts["completed"] for each in recent] == [2, 3, 2, 2, 2, 2]
            assert [each.status for each in recent[:3]] == ["failed", "completed", "failed"]
            assert {each.at.minute for each in recent_timings(tx, "bill")} == {5, 6, 7}


def test_failures_are_reported_for_a_day_though_their_rows_are_gone(app):
    @app.schedule("every 1m", keep_finished="1m", retry=Retry(on_failure="discard"))
    def poll(fire):
        assert fire.at.minute > 4

    with simulate(app) as sim:
        sim.advance("4m")
        for _ in range(2):
            assert (
                "has 4 failed firings from the last day" in findings(app)["failed", "poll"].message
            )
            sim.advance("4m")
        assert why(app, "poll", 1).message == (
            "Its record was pruned, under keep_finished 1m. It ended as failed."
        )
        with app._context.store.peek() as tx:
            assert [each.status for each in recent_outcomes(tx, "poll", 20)].count("failed") == 4
        sim.outage("26h")
        assert ("failed", "poll") not in findings(app)


def test_overload_is_reported_in_full(app):
    app.schedule("every 1h", name="tick")(lambda: None)
    with simulate(app) as sim:
        for skipped in (300_000, 12_345):
            sim.advance("1h")
            with app._context.store.transaction() as tx:
                skip = f"UPDATE duetime_firings SET state = {State.SKIPPED}, reason = :reason"
                tx.session.run(skip, reason=MINUTE_ENDED)
                tx.setbacks.add_overload("tick", skipped - 1)
                tx.setbacks.add_overload("tick", 1)
        found = findings(app)
        assert found["overload", "tick"].message.startswith(
            "tick skipped 312,345 firings in the last day, 12,345 of them in the hour from"
            " 2026-01-01T02:00:00Z"
        )
        assert ("skipped", "tick") not in found
        with app._context.store.transaction() as tx:
            tx.setbacks.add_overload("tick", 400_000_000)
        assert "keep_finished=" in findings(app)["history_too_large", "tick"].advice


@pytest.fixture
def many_targets(monkeypatch):
    monkeypatch.setattr(HealthQueries, "targets_by_zone", lambda *_: {"UTC": 100_000})


def too_large(app):
    return {
        name: each for (code, name), each in findings(app).items() if code == "history_too_large"
    }


@pytest.mark.parametrize(
    ("db", "free"), [("sqlite", 10**6), ("sqlite", 10**13), ("postgres", 0)], indirect=["db"]
)
def test_only_history_that_will_fill_a_disk_is_warned_of(app, many_targets, monkeypatch, free):
    usage = shutil.disk_usage(".")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    fan_out(app, "week")
    fan_out(app, "brief", keep_completed="10m")
    app.schedule("0,1 3 * * *", name="twice a day", scope="per_tenant", stagger="1s")(lambda: None)
    app.schedule("every 1s", name="small")(lambda: None)
    with simulate(app):
        [(name, finding)] = too_large(app).items()
    assert name == "week"
    assert "keeps them for 7d: 1,008,000,000 rows" in finding.message
    assert 'keep_completed="' in finding.advice


def test_the_runners_retention_counts_and_not_the_reporters(many_targets):
    app = App(keep_completed="10m")
    fan_out(app)
    with Simulation(app) as sim:
        reporter = App(db=sim.db)
        assert too_large(reporter) == {}
