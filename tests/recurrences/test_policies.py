"""What a schedule has applies to each of its recurrences."""

import pytest

from duetime import App, Recurrence, Retry
from duetime.engine.planning import recurrence_planner
from duetime.testing import Simulation
from tests.support.simulating import simulate


def codes(app):
    return {finding.code: finding.message for finding in app.report().findings}


@pytest.mark.parametrize(
    ("policy", "ran", "lost"),
    [("run_once", ["03"], 2), ("skip", [], 3), ("run_all", ["01", "02", "03"], 0)],
)
def test_an_outage_is_a_misfire(reports, policy, ran, lost):
    with reports.simulate(on_misfire=policy) as sim:
        reports.put("hourly")
        sim.outage("210m")
        assert ("will drop it" in reports.why("01 01:00").message) == bool(lost)
        sim.advance("1h")
        assert (
            reports.dropped == [("01 01:00", lost, f"missed (on_misfire {policy}), for r")][:lost]
        )
        assert reports.why("01 01:00").verdict == ("dropped" if lost else "completed")
    assert reports.times == [f"01 {hour}:00" for hour in (*ran, "04")]


def test_waiting_for_a_busy_runner_is_no_misfire(app, monkeypatch):
    monkeypatch.setattr(recurrence_planner, "RECURRENCES_AT_ONCE", 2)
    monkeypatch.setattr(recurrence_planner, "_ENOUGH_WAITING", 2)
    app.schedule(name="send", scope="per_recurrence", on_misfire="skip", max_concurrency=1)(
        lambda: sim.sleep("5m")
    )
    with simulate(app) as sim:
        app.recurrences.put_many("send", (Recurrence(str(n), "daily at 1") for n in range(12)))
        sim.advance("70m")
        assert len(list(app.firings())) < 8
        assert "recurrences_overdue" not in codes(app)
        sim.advance("1h")
        assert [firing.status for firing in app.firings()] == ["completed"] * 12


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_long_catch_up_runs_in_order(reports):
    with reports.simulate(on_misfire="run_all") as sim:
        reports.put("every 1m")
        sim.outage("250m")
        sim.advance(0)
    assert reports.times == [f"01 {n // 60:02}:{n % 60:02}" for n in range(1, 251)]


def test_it_is_owed_its_instants_before_any_runner_has_seen_the_schedule(app, db, reports):
    reports.declare()
    first = reports.put("daily at 9").next_at
    with Simulation(app, first.replace(hour=10), db=db) as sim:
        sim.advance(0)
    assert [fire.at for fire, _ in reports.fires] == [first]


def test_overlap_and_retries_are_for_each_key(app):
    @app.schedule(scope="per_recurrence", retry=Retry(2, "fixed", "1m"))
    def send(fire, takes: str):
        if fire.attempt == 1 and fire.target == "flaky":
            raise RuntimeError
        sim.sleep(takes)

    with simulate(app) as sim:
        app.recurrences.put(send, "slow", "hourly", input={"takes": "90m"})
        app.recurrences.put(send, "flaky", "hourly", input={"takes": "1s"})
        sim.advance("1h")
        app.recurrences.put(send, "flaky", "hourly", input={"takes": "2s"})
        sim.advance("100m")
        assert [firing.status for firing in app.firings(target="slow")] == ["completed", "skipped"]
        flaky = [(firing.attempts, firing.input["takes"]) for firing in app.firings(target="flaky")]
    assert flaky == [(2, "1s"), (2, "2s")]


def test_stagger_spreads_them_by_key_and_an_outage_drops_only_those_that_it_covered(app, reports):
    with reports.simulate(stagger="1h", on_misfire="skip") as sim:
        app.recurrences.put_many("send", (Recurrence(str(n), "daily at 9") for n in range(40)))
        sim.advance("1d")
        offsets = {firing.target: firing.due_at.minute for firing in app.firings()}
        assert all(firing.started_at == firing.due_at for firing in app.firings())
        sim.advance("9h20m")
        sim.outage("21m")
        sim.advance("1h")
    assert len(set(offsets.values())) > 20
    ran = {fire.target for fire, _ in reports.fires if fire.at.day == 2}
    assert ran == {key for key, minute in offsets.items() if not 20 <= minute < 40}


def test_a_shorter_stagger_applies_to_the_very_next_instant(app, db, reports):
    with reports.simulate(stagger="6h"):
        app.recurrences.put_many("send", (Recurrence(str(n), "daily at 9") for n in range(10)))
    deployed = App(db)
    deployed.schedule(name="send", scope="per_recurrence")(lambda: None)
    with Simulation(deployed, "2026-01-01T05:00:00Z", db=db) as sim:
        sim.advance("4h")
        assert [firing.status for firing in deployed.firings()] == ["completed"] * 10


@pytest.mark.parametrize("catch_up", [False, True])
def test_pausing_the_schedule_holds_them_all(app, reports, catch_up):
    with reports.simulate() as sim:
        reports.put("hourly")
        app.pause("send")
        sim.advance("150m")
        assert (reports.times, reports.why("01 01:00").waiting_for) == ([], "pause")
        assert "recurrences_overdue" not in codes(app)
        app.resume("send", catch_up=catch_up)
        sim.advance("30m")
        assert reports.dropped == [("01 01:00", 2, "the schedule was paused, for r")][catch_up:]
    assert reports.times == ["01 01:00", "01 02:00"] * catch_up + ["01 03:00"]


def test_a_rename_takes_the_recurrences_along(app, db, reports):
    with reports.simulate() as sim:
        reports.put("hourly")
        sim.advance("1h")
    deployed = App(db)
    deployed.schedule(name="mail", formerly="send", scope="per_recurrence")(lambda: None)
    with Simulation(deployed, "2026-01-01T01:00:00Z", db=db) as sim:
        assert deployed.recurrences.get("mail", "r").last.id == "send@20260101T010000Z/r"
        sim.advance("1h")
        assert [each.last.id for each in deployed.recurrences.list()] == ["mail@20260101T020000Z/r"]


def test_a_catch_up_is_whole_though_other_history_has_been_pruned(app, reports):
    with reports.simulate(keep_completed="1h") as sim:
        reports.put("every 6h", "busy")
        reports.put("every 24h")
        app.recurrences.pause("send", "r")
        sim.advance("4d")
        app.recurrences.resume("send", "r", catch_up=True)
        sim.advance(0)
    assert [fire.at.day for fire, _ in reports.fires if fire.target == "r"] == [2, 3, 4, 5]


def test_one_that_cannot_be_read_stops_no_other(app, reports, caplog):
    with reports.simulate() as sim:
        for key in ("r", "sound"):
            reports.put("hourly", key)
        with app._context.store.transaction() as tx:
            tx.session.run("UPDATE duetime_recurrences SET cadence = 'at dusk' WHERE key = 'r'")
        sim.advance("1h")
        assert [each.next_at is None for each in app.recurrences.list()] == [True, False]
        assert "cannot read the cadence of r," in codes(app)["recurrences_unreadable"]
        assert "cannot be read" in reports.why("01 01:00").message
        reports.put("hourly")
        sim.advance("1h")
        assert app.report().ready
    assert sorted(fire.target for fire, _ in reports.fires) == ["r", "sound", "sound"]
    assert "send: cannot read the cadence of r" in caplog.text


def test_the_report_notices_overdue_recurrences(app, reports):
    with reports.simulate() as sim:
        app.recurrences.put_many("send", (Recurrence(str(n), "hourly") for n in range(1_200)))
        assert app.report().ready
        sim.outage("2h")
        assert codes(app)["recurrences_overdue"].startswith("1,000 or more recurrences")


def test_why_goes_by_the_version_that_governed_the_time(app, reports):
    with reports.simulate("2026-01-02T00:00:00Z") as sim:
        reports.put("daily at 9")
        sim.advance("1d")
        reports.put("daily at 10")
        sim.advance("1d")
        assert app.why("send", target="r").firing.id == "send@20260103T100000/r"
        assert app.why("send", at="2026-01-02T09:00:00Z").counts == {"completed": 1}
        assert reports.why("02 09:00").verdict == "completed"
        assert reports.why("04 10:00").waiting_for == "future"
        assert "put later, at 2026-01-02T00:00:00Z" in reports.why("01 09:00").message
        for at in ("03 09:00", "02 10:00"):
            answer = reports.why(at)
            assert answer.verdict == "not_an_instant"
            assert "was edited at 2026-01-03T00:00:00Z" in answer.message
