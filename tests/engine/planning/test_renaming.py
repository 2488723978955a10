"""`formerly` on a schedule. tests/store/test_first_release.py has it beside the first release."""

import threading
from collections import Counter

import pytest

from duetime import App, Retry
from duetime.engine.upkeep import history_mover
from duetime.errors import AlreadyClaimed, DefinitionError, UsageError
from duetime.operations.actions import backfill, control
from duetime.operations.explain.why import explain
from duetime.operations.queries.directory import directory
from duetime.operations.queries.schedules import list_schedules
from duetime.operations.readiness.report import assess
from duetime.times import parse_time
from tests.support.simulating import START

on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)
TENANTS = [f"t{n}" for n in range(20)]
PER_TENANT = {"cadence": "every 2m", "scope": "per_tenant", "stagger": "100s"}


@pytest.fixture
def ran():
    return []


@pytest.fixture
def source(fleet, ran):
    def source(name, formerly=None, *, cadence="every 1m", work=None, **options):
        app = App()
        app._context.swap_store(fleet.store)
        work = work or (lambda fire: ran.append(fire.id))
        app.schedule(cadence, name=name, formerly=formerly, **options)(work)
        return app

    return source


def id(name, minute):
    return f"{name}@20260101T00{minute:02}00Z"


def at(minute):
    return parse_time(f"2026-01-01T00:{minute:02}:00Z")


def stored(fleet):
    with fleet.store.read() as tx:
        return [row.name for row in tx.schedules.all()]


def listed(app):
    [view] = list_schedules(app._context).schedules
    return view


def move_history(runner):
    while runner.history_mover.step():
        pass


def test_a_rolling_deploy_and_its_rollback_fire_each_instant_once(fleet, source, ran, caplog):
    old = fleet.start(source("a"))
    fleet.advance(60, old)
    new = fleet.start(source("b", "a"))
    old.history_mover.step()
    assert "a: renamed to b" in caplog.text
    fleet.advance(60, old, new)
    old.stop()
    old = fleet.start(app := source("a", doc="a fix to the old release"))
    fleet.advance(60, old, new)
    assert stored(fleet) == ["b"]
    new.stop()
    fleet.advance(60, old)
    move_history(old)
    assert ran == [id("a", 1), id("b", 2), id("b", 3), id("a", 4)]
    assert [(f.id, f.schedule) for f in app.firings("a")] == [(each, "a") for each in ran]
    renames = [entry.detail for entry in app.ledger("a") if entry.kind == "renamed"]
    assert renames == ["formerly a", "formerly b"]


@on_sqlite
def test_a_rollback_takes_hold_when_the_new_runner_is_given_up(fleet, source, ran):
    old, _ = fleet.start(source("a")), fleet.start(source("b", "a"))
    fleet.advance(100, old)
    assert ran == [id("a", 1), id("a", 2)]


@on_sqlite
def test_running_and_waiting_firings_keep_their_ids_and_their_order(fleet, source, ran):
    def work(fire):
        fleet.hold()
        ran.append((fire.id, fire.attempt))
        assert fire.attempt > 1 or fire.id != id("a", 1)

    options = {"work": work, "on_overlap": "queue", "retry": Retry(2, "fixed", "5s")}
    old = fleet.start(source("a", **options))
    fleet.advance(100, old)
    new = fleet.start(source("b", "a", **options))
    fleet.gate.set()
    fleet.advance(30, old, new)
    assert ran == [(id("a", 1), 1), (id("a", 1), 2), (id("a", 2), 1)]


def test_a_fan_out_under_way_reaches_each_tenant_once(fleet, source, ran):
    (app := source("a", **PER_TENANT)).tenants.add_many(TENANTS)
    fleet.advance(140, old := fleet.start(app))
    assert 0 < len(ran) < len(TENANTS)
    app.tenants.add("late", since=START)  # Leaves a catch-up under the old name.
    fleet.advance(60, fleet.start(source("b", "a", **PER_TENANT)), old)
    assert Counter(each.partition("/")[2] for each in ran) == Counter([*TENANTS, "late"])


@on_sqlite
def test_the_pause_and_an_outage_carry_over(fleet, source, ran):
    fleet.start(app := source("a", on_misfire="run_all")).stop()
    fleet.clock.advance(120)
    app.pause("a", reason="an incident")
    fleet.advance(60, new := fleet.start(app := source("b", "a", on_misfire="run_all")))
    assert (ran, listed(app).pause_reason) == ([], "an incident")
    app.resume("b", catch_up=False)
    fleet.advance(10, new)
    assert ran == [id("b", 1), id("b", 2)]


@pytest.mark.parametrize(
    ("db", "options"), [("sqlite", {}), ("postgres", PER_TENANT)], indirect=["db"]
)
def test_history_that_has_yet_to_move_is_found_and_not_repeated(
    fleet, source, ran, options, monkeypatch
):
    (app := source("a", **options)).tenants.add_many(TENANTS[:2])
    fleet.advance(200, old := fleet.start(app))
    old.stop()
    new, before = fleet.start(app := source("b", "a", **options)), sorted(ran)
    monkeypatch.setattr(history_mover, "FIRINGS_AT_ONCE", 1)
    while new.history_mover.step():
        backfill.backfill(app._context, "b", at(1), at(3), "ops")
        with pytest.raises(AlreadyClaimed):
            app.fire("b")
        fleet.settle(new)
        assert sorted(ran) == sorted(firing.id for firing in app.firings("b")) == before
        assert explain(app._context, "b", at(2)).verdict == "completed"
        for each in (ran[0], ran[0].replace("a@", "b@")):
            with pytest.raises(UsageError, match="is completed"):
                app.retry(each)
    assert {firing.schedule for firing in app.firings()} == {"b"}


@on_sqlite
def test_history_is_pruned_only_under_its_new_name(fleet, source):
    fleet.advance(300, old := fleet.start(source("a")))
    old.stop()
    new = fleet.start(app := source("b", "a", keep_completed="1s"))
    for service, left in ((new.pruner, 5), (new.history_mover, 5), (new.pruner, 3)):
        while service.step():
            pass
        assert len(list(app.firings("b"))) == left
    fleet.start(source("c", "b"))
    with fleet.store.read() as tx:
        assert tx.tallies.get("c").totals == {"completed": 2}
        assert tx.schedules.get("c").pruned_through == at(2)


@on_sqlite
def test_commands_reach_the_schedule_from_a_source_that_is_ahead_or_behind(fleet, source, ran):
    fleet.advance(60, old := fleet.start(behind := source("a")))
    ahead = source("b", "a")
    with pytest.raises(AlreadyClaimed):
        ahead.fire("b")
    ahead.fire("b", at="2026-01-01T00:02:00Z")
    ahead.pause("b")
    assert stored(fleet) == ["a"]
    fleet.start(ahead)
    behind.resume("a")
    behind.fire("a", at="2026-01-01T00:03:00Z")
    fleet.advance(120, old, fleet.start(ahead))
    assert (ran, stored(fleet)) == ([id("a", 1), id("a", 2), id("b", 3)], ["b"])
    with pytest.raises(UsageError, match="no orphan is left"):
        control.retire(behind._context, "a", "ops")


@on_sqlite
@pytest.mark.parametrize("is_deployed", [False, True])
def test_reports_and_listings_show_one_schedule(fleet, source, is_deployed):
    fleet.advance(60, old := fleet.start(source("a")))
    context = (app := source("b", "a"))._context
    if is_deployed:
        move_history(fleet.start(app))
        old.stop()
    assert assess(context).ready
    assert (listed(app).name, listed(app).deployed) == ("b", is_deployed)
    assert list_schedules(context).named("a") == listed(app)
    with fleet.store.read() as tx:
        [item] = directory(context.model, tx, tx.now).items
    assert (item.schedule.name, len(item.recent)) == ("b", 1)
    assert explain(context, "b").verdict == explain(context, "a").verdict == "completed"


@on_sqlite
def test_a_chain_of_names_outlives_formerly(fleet, source, ran):
    runners = []
    for names in (["a"], ["b", "a"], ["c", "b"], ["b", "a"], ["c", ["a", "b"]], ["c"]):
        runners.append(fleet.start(app := source(*names)))
        fleet.advance(60, *runners)
    assert ran == [id(name, minute) for minute, name in enumerate("abcccc", 1)]
    kinds = [entry.kind for entry in app.ledger("c")]
    assert kinds == ["revised", "renamed", "revised", "renamed", "revised"]


@on_sqlite
def test_a_former_name_can_be_given_to_a_new_schedule(fleet, source, ran):
    fleet.advance(60, old := fleet.start(source("a")))
    old.stop()
    fleet.start(source("b", "a")).stop()
    (app := source("b")).schedule("every 1m", name="a")(lambda: None)
    fleet.advance(60, fleet.start(app))
    assert [firing.id for firing in app.firings("b")] == [id("a", 1), id("b", 2)]
    assert [firing.id for firing in app.firings("a")] == [id("a", 2)]


@on_sqlite
def test_two_schedules_with_records_are_not_merged(fleet, source):
    fleet.start(source("a"))
    fleet.start(source("b"))
    with pytest.raises(DefinitionError, match="a and b each have records of their own"):
        fleet.start(source("b", "a"))
    assert stored(fleet) == ["a", "b"]


@on_sqlite
def test_a_name_that_has_an_heir_is_refused_to_another(fleet, source):
    fleet.start(source("b", "a"))
    (app := source("b")).schedule("every 1m", name="c", formerly="a")(lambda: None)
    with pytest.raises(DefinitionError, match="has become b, which is still declared"):
        fleet.start(app)


@on_sqlite
def test_a_firing_from_before_keeps_its_inputs_though_its_function_is_renamed(fleet, source, ran):
    def a(plan):
        raise RuntimeError

    def b(plan):
        ran.append(plan)

    retry = Retry(2, "fixed", "20s")
    fleet.advance(40, old := fleet.start(source("a", work=a, retry=retry, input={"plan": 1})))
    old.stop()
    fleet.advance(50, fleet.start(source("b", "a", work=b, retry=retry, input={"plan": 2})))
    assert ran == [1, 2]


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_a_rename_waits_for_a_command_that_is_under_way(fleet, source):
    fleet.start(app := source("a"))
    renaming = threading.Thread(target=fleet.start, args=[source("b", "a")])
    with fleet.store.transaction() as tx:
        name = control.hold_name(app._context, tx, "a")
        renaming.start()
        while not tx.session.value("SELECT 1 FROM pg_locks WHERE NOT granted"):
            assert renaming.is_alive()
        tx.schedules.pause(name, "ops", None)
    renaming.join()
    assert (stored(fleet), listed(app).paused) == (["b"], True)
