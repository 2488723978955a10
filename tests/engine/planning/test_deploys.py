import functools
import threading

import pytest

from duetime import App, Retry, Target
from duetime.errors import UsageError
from duetime.operations.actions import control
from duetime.store.tables.cursors import Cursors
from tests.support.fires import eventually
from tests.support.simulating import completed, dropped, outcomes


def version(cadence, work=lambda: None, **options):
    app = App()
    app.schedule(cadence, name="job", **options)(work)
    return app


def in_force(fleet):
    with fleet.store.read() as tx:
        return tx.schedules.get("job").in_force.rule.text


def test_the_newest_revision_rules_until_its_last_runner_leaves(fleet):
    old = fleet.start(version("every 1m"))
    new = fleet.start(version("every 2m"))
    assert in_force(fleet) == "every 2m"
    old.stop()
    fleet.start(version("every 1m"))
    assert in_force(fleet) == "every 2m"
    new.stop()
    assert in_force(fleet) == "every 1m"


def test_a_rollback_takes_hold_when_the_new_runner_is_given_up(fleet):
    old, _ = fleet.start(version("every 1m")), fleet.start(version("every 2m"))
    fleet.advance(40, old)
    assert in_force(fleet) == "every 1m"


def test_a_deploy_after_an_outage_loses_nothing(fleet):
    fleet.start(version("10 * * * *", on_misfire="run_all")).stop()
    fleet.clock.advance("2h")
    runner = fleet.start(app := version("1 * * * *", on_misfire="run_all"))
    fleet.advance(60, runner)
    assert outcomes(app) == completed("00:10", "01:10", "02:01")


def test_a_restart_does_not_shift_a_weekly_interval(fleet):
    for _ in range(5):
        runner = fleet.start(app := version("every 168h"))
        fleet.settle(runner)
        runner.stop()
        fleet.clock.advance("4d")
    assert [firing.at.day for firing in app.firings()] == [8, 15]


def test_a_deploy_does_not_resume_a_paused_schedule(fleet):
    fleet.start(app := version("every 1m")).stop()
    app.pause("job")
    fleet.advance(120, fleet.start(app := version("every 10s")))
    assert outcomes(app) == []


def test_the_instants_of_a_disabled_revision_are_dropped_into_the_ledger(fleet):
    runner = fleet.start(version("every 1m", enabled=False, on_misfire="run_all"))
    fleet.advance(180, runner)
    runner.stop()
    fleet.advance(60, fleet.start(app := version("every 1m", on_misfire="run_all")))
    assert outcomes(app) == completed("00:04")
    assert dropped(app) == [("00:01", "00:03", 3, "enabled false")]


@pytest.mark.parametrize(
    ("fixed", "inputs", "expected"),
    [(lambda days: days, {"days": 2}, 1), (lambda hours: hours, {"hours": 48}, 48)],
)
def test_a_retry_keeps_its_inputs_while_the_new_code_takes_them(fleet, fixed, inputs, expected):
    retry, seen = Retry(2, delay="1m"), []
    old = fleet.start(version("1 0 * * *", lambda days: 1 / 0, retry=retry, input={"days": 1}))
    fleet.advance(30, old)
    old.stop()

    def work(**given):
        seen.append(fixed(**given))

    functools.update_wrapper(work, fixed)
    fleet.advance(60, fleet.start(version("1 0 * * *", work, retry=retry, input=inputs)))
    assert seen == [expected]


def test_a_schedule_can_change_scope_and_zone(fleet):
    runner = fleet.start(app := version("every 1m"))
    app.tenants.add_many([Target("a", "Asia/Tokyo"), Target("b")])
    fleet.advance(60, runner)
    runner.stop()
    fleet.advance(60, fleet.start(version("every 1m", scope="per_tenant", tz="target", stagger=0)))
    assert sorted((f.at.minute, f.target or "") for f in app.firings()) == [
        (1, ""),
        (2, "a"),
        (2, "b"),
    ]


def test_a_runner_plans_and_claims_only_what_it_declares(fleet):
    fleet.start(app := version("every 1m")).stop()
    app.fire("job", detach=True)
    fleet.advance(120, fleet.start(App()))
    assert outcomes(app) == [("00:00", "pending")]


def test_only_retire_ends_an_orphan(fleet):
    runner = fleet.start(app := version("every 1m"))
    app.fire("job", detach=True)
    with pytest.raises(UsageError, match="still declared"):
        control.retire(app._context, "job", "ops")
    runner.stop()
    fleet.clock.advance("2m")
    assert control.retire(app._context, "job", "ops") == 1
    fleet.clock.advance("10m")
    fleet.advance(60, fleet.start(app))
    assert outcomes(app) == [("00:00", "cancelled"), ("00:13", "completed")]
    assert dropped(app) == [("00:01", "00:02", 2, "retired by ops")]


@pytest.mark.slow
def test_ten_thousand_schedules_due_at_once_all_run(fleet):
    app, seen = App(), []
    app.use_case(lambda fire: seen.append(fire.schedule), name="work")
    for n in range(10_000):
        app.schedule("1 0 * * *", name=f"job{n}", use_case="work")
    runner = fleet.start(app, concurrency=256)
    fleet.gate.set()
    fleet.advance(30, runner)
    assert len(seen) == len(set(seen)) == 10_000


def test_an_old_runner_that_starts_just_after_a_database_outage_undoes_nothing(fleet):
    fleet.start(version("every 1h")).stop()
    new = fleet.start(version("every 1m"))
    fleet.clock.advance("5m")
    fleet.start(version("every 1h"))
    fleet.settle(new)
    assert in_force(fleet) == "every 1m"


def test_a_pause_while_disabled_hides_no_instant_and_doubles_none(fleet):
    runner = fleet.start(app := version("every 1m", enabled=False))
    for act in (app.pause, app.resume):
        fleet.advance(60, runner)
        act("job")
    fleet.start(version("every 1m"))
    assert dropped(app) == [("00:01", "00:02", 2, "enabled false")]


def test_retiring_also_ends_what_a_dead_runner_held(fleet):
    fleet.advance(30, fleet.start(app := version("every 1m", fleet.hold)))
    fleet.clock.advance("1m")
    control.retire(app._context, "job", "ops")
    fleet.advance(60, fleet.start(App()))
    assert outcomes(app) == [("00:01", "cancelled")]
    with fleet.store.read() as tx:
        assert tx.schedules.get("job").revision is None


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_a_resume_is_not_lost_to_a_planner_that_saw_the_pause(fleet, monkeypatch):
    runner = fleet.start(app := version("every 1m"))
    app.pause("job")
    resuming, move = threading.Thread(target=app.resume, args=["job"]), Cursors.move

    def is_blocked():
        with fleet.store.read() as tx:
            return tx.session.rows("SELECT 1 FROM pg_locks WHERE NOT granted")

    def resume_in_between(self, cursors):
        monkeypatch.undo()
        resuming.start()
        eventually(lambda: is_blocked() or not resuming.is_alive())
        move(self, cursors)

    monkeypatch.setattr(Cursors, "move", resume_in_between)
    runner.planner.step()
    resuming.join()
    fleet.advance(30, runner)
    assert outcomes(app) == completed("00:01")
