import asyncio
import sqlite3
from contextlib import closing, contextmanager
from random import Random

import pytest
from msgspec.structs import replace

from duetime import App, Retry, Target
from duetime.engine.context import RunnerContext
from duetime.engine.heartbeat import Heartbeat
from duetime.engine.settings import Settings
from duetime.engine.threads import Threads
from duetime.operations.actions.control import retire
from duetime.operations.readiness import coverage
from duetime.operations.readiness.database import has_wal_reset_race
from duetime.operations.readiness.report import assess
from duetime.operations.readiness.survey import Survey
from duetime.store import Location, store_at
from duetime.testing import ManualClock, Simulation
from tests.support.servers import free_port


def findings(app):
    found = assess(app._context).findings
    return {(each.code, each.schedule): each for each in found if each.code != "sqlite_wal_reset"}


def errors(app):
    report = assess(app._context)
    found = {(each.code, each.schedule) for each in report.findings if each.severity == "error"}
    assert report.ready == (not found)
    assert all(each.message and each.advice for each in report.findings)
    return found


def declare(app, name, cadence="every 10s", **keys):
    app.schedule(cadence, name=name, **keys)(lambda: None)


@pytest.fixture
def clock(app, db):
    clock = ManualClock("2026-01-01T00:00:01Z")
    app._context.swap_store(store_at(Location(db), clock=clock))
    return clock


@contextmanager
def joined(app, **settings):
    """A runner with the default lease, whose services move only when the test steps them."""
    runner = app._context.new_runner(Settings(drain=0, **settings), Threads())
    runner.heartbeat.step()
    yield runner
    runner.stop()


def pass_time(clock, seconds, *services):
    for _ in range(seconds // 5):
        clock.advance(5)
        for service in services:
            service.step()


def test_an_absent_database_is_not_ready_and_is_not_created(tmp_path):
    assert errors(App(db=tmp_path / "none.db")) == {("no_database", None)}
    assert not list(tmp_path.iterdir())


def test_an_unreachable_database_is_not_ready_and_keeps_its_password():
    app = App(db=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/jobs")
    assert errors(app) == {("database_unreachable", None)}
    assert "hunter2" not in repr(assess(app._context))


def test_a_file_that_is_no_database_is_not_ready(tmp_path):
    (tmp_path / "notes.db").write_text("shopping list\n" * 100)
    assert errors(App(db=tmp_path / "notes.db")) == {("database_unusable", None)}


def test_it_turns_when_a_silent_runners_lease_passes(app, clock):
    declare(app, "nightly", "every day at 03:00")
    with joined(app):
        clock.advance(30)
        assert errors(app) == set()
        clock.advance(1)
        assert errors(app) == {("no_runner", None)}


def test_a_visitor_is_not_a_runner(app, clock):
    store, model = app._context.store, app._context.model
    Heartbeat(RunnerContext(store, model, Settings(), Threads(), Random(1), ad_hoc=True)).step()
    assert errors(app) == {("no_runner", None)}


def test_a_runner_that_beats_but_does_not_plan_is_not_ready(app, clock):
    declare(app, "poll")
    with joined(app) as runner:
        pass_time(clock, 55, runner.heartbeat)
        assert errors(app) == set()
        pass_time(clock, 10, runner.heartbeat)
        assert errors(app) == {("planning_overdue", "poll")}
        app.pause("poll")
        assert errors(app) == set()
        pass_time(clock, 120, runner.heartbeat)
        app.resume("poll")
        assert errors(app) == set()


def test_a_runner_is_not_blamed_for_the_outage_before_it(app, clock):
    declare(app, "poll")
    with joined(app):
        pass
    clock.advance("1d")
    with joined(app):
        assert errors(app) == set()


def test_a_runner_that_plans_but_does_not_claim_is_not_ready(app, clock):
    declare(app, "poll")
    remind = app.use_case(name="remind")(lambda: None)
    app.schedule_after("1s", remind)
    with joined(app) as runner:
        pass_time(clock, 80, runner.heartbeat, runner.planner)
        assert errors(app) == {("firing_overdue", "poll"), ("timer_overdue", None)}


@pytest.mark.parametrize(
    ("keys", "slots"), [({}, 1), ({"max_concurrency": 1}, 16)], ids=["full", "capped"]
)
def test_a_busy_runner_has_a_backlog_but_is_ready(app, clock, keys, slots):
    @app.schedule("every 10s", on_overlap="allow", **keys)
    async def slow():
        await asyncio.Event().wait()

    with joined(app, concurrency=slots) as runner:
        pass_time(clock, 150, runner.heartbeat, runner.planner, runner.dispatcher)
        assert errors(app) == set()
        assert findings(app)["backlog", "slow"].message.startswith("14 firings of slow")
        pass_time(clock, 70, runner.heartbeat, runner.planner)
        assert errors(app) == {("firing_overdue", "slow")}


def test_a_fresh_backfill_is_not_overdue(app, clock):
    declare(app, "nightly", "every day at 03:00")
    with joined(app) as runner:
        pass_time(clock, 120, runner.heartbeat, runner.planner)
        app.backfill("nightly", "2025-12-01T00:00:00Z", "2025-12-05T00:00:00Z")
        assert errors(app) == set()


def test_a_stalled_fan_out_is_not_ready(app, clock):
    declare(app, "bill", "every 1m", scope="per_tenant", stagger="10s")
    app.tenants.add("acme")
    with joined(app) as runner:
        pass_time(clock, 130, runner.heartbeat, runner.planner)
        assert errors(app) == {("fan_out_stalled", "bill")}
        runner.expander.step()
        assert errors(app) == set()


def test_a_cursor_in_the_future_is_not_ready(app, db, clock):
    declare(app, "poll")
    with joined(app) as runner:
        runner.planner.step()
    app._context.swap_store(
        store_at(Location(db), clock=ManualClock("2025-12-31T00:00:00Z"))
    ).close()
    with joined(app):
        assert errors(app) == {("cursor_in_future", "poll")}
        assert "app.rewind('poll')" in findings(app)["cursor_in_future", "poll"].advice


def test_a_schedule_without_a_runner_is_an_orphan_until_retired(app, db):
    old = App()
    declare(old, "gone")
    with Simulation(old, db=db):
        pass
    with Simulation(app, db=db):
        assert errors(app) == {("orphaned", "gone")}
        retire(app._context, "gone", "ops")
        assert findings(app) == {}


def test_a_source_that_is_ahead_of_the_runners_says_so(app, db):
    declare(app, "kept")
    with Simulation(app, db=db):
        ahead = App()
        declare(ahead, "kept", "every 20s")
        declare(ahead, "fresh")
        ahead._context.swap_store(app._context.store)
        assert errors(ahead) == {("not_deployed", "fresh")}
        assert ("source_differs", "kept") in findings(ahead)


def test_timers_that_no_runner_declares_are_an_error_once_due(app, db):
    with Simulation(app, db=db) as sim:
        other = App()
        other._context.swap_store(app._context.store)
        other.schedule_after("1h", other.use_case(name="remind")(lambda: None))
        assert findings(app)["timers_undeclared", None].severity == "warning"
        sim.advance("2h")
        assert errors(app) == {("timers_undeclared", None)}


def test_trouble_is_warned_of_without_a_source_and_fades(app, db):
    def fail():
        raise RuntimeError("no")

    app.schedule("every day at 00:30", name="dies")(fail)
    app.schedule("every day at 00:40", name="discards", retry=Retry(on_failure="discard"))(fail)
    declare(app, "missed", "every day at 05:00", on_misfire="skip")
    declare(app, "held", "every day at 06:00")
    for policy in ("skip", "queue"):
        keys = {"name": policy, "on_overlap": policy}
        app.schedule("10,20 1 1 1 *", **keys)(lambda: sim.sleep("30m"))
    with Simulation(app, db=db) as sim:
        bare = App()
        bare._context.swap_store(app._context.store)
        app.pause("held", reason="audit")
        sim.advance("85m")
        assert "1 firing queued" in findings(bare)["overlap", "queue"].message
        sim.advance("1h")
        sim.outage("4h")
        sim.advance("1m")
        found = findings(bare)
        assert set(found) == {
            *(("dead_letters", "dies"), ("failed", "discards"), ("overlap", "skip")),
            *(("dropped", "missed"), ("paused", "held")),
            *(("failing", "dies"), ("failing", "discards")),
        }
        assert "1 instant, at 2026-01-01T05:00:00Z" in found["dropped", "missed"].message
        app.pause("discards")
        sim.advance("2d")
        assert set(findings(bare)) == {
            *(("dead_letters", "dies"), ("failing", "dies"), ("failing", "discards")),
            *(("long_pause", "held"), ("long_pause", "discards")),
        }
        assert errors(bare) == set()


def test_a_failing_tenant_source_is_warned_of(app, db):
    @app.tenants.source
    def tenants():
        raise ConnectionError("the CRM is away")

    with Simulation(app, db=db) as sim:
        sim.advance("1s")
        assert findings(app)["tenant_source", None].message.endswith("the CRM is away")


def test_runners_with_different_zone_data_are_warned_of(app, clock):
    with joined(app), app._context.store.transaction() as tx:
        (ours,) = tx.runners.all()
        tx.runners.enrol(replace(ours, id=1, name="old:1", zone_data="2019a"), [])
        stale = list(coverage.check(Survey(tx), {}))
    assert [each.code for each in stale] == ["zone_data"]
    assert "2019a on old:1" in stale[0].message


def test_definitions_are_judged_with_the_tenants_zones(app, db):
    declare(app, "bill", "every day at 02:30", scope="per_tenant", tz="target")
    declare(app, "noon", "every day at 12:00", tz="Europe/Berlin")
    declare(app, "hourly", "7 * * * *", tz="Europe/Berlin")
    declare(app, "off", "every day at 02:30", tz="Europe/Berlin", enabled=False)
    with Simulation(app, db=db):
        app.tenants.add_many([Target("a", "Europe/Berlin"), Target("b", "Asia/Tokyo")])
        found = findings(app)
    assert set(found) == {("no_stagger", "bill"), ("clock_change", "bill"), ("disabled", "off")}
    assert "2026-03-29 02:30 in Europe/Berlin does not" in found["clock_change", "bill"].message


@pytest.mark.parametrize(
    ("count", "cadence", "keys", "is_crowded"),
    [
        (10, "0 3 * * *", {}, True),
        (9, "0 3 * * *", {}, False),
        (10, "0 3 * * *", {"stagger": "30m"}, False),
        (10, "* * * * *", {}, False),
    ],
)
def test_a_crowded_minute_is_warned_of(tmp_path, count, cadence, keys, is_crowded):
    app = App(db=tmp_path / "none.db")
    for number in range(count):
        declare(app, f"job{number}", cadence, **keys)
    assert (("crowded_minute", None) in findings(app)) == is_crowded


def test_elevated_schedules_are_listed_from_the_database_alone(app, db):
    declare(app, "sweep", run_as_sudo=True, systems=["sessions"], doc="Across tenants.")
    declare(app, "plain")
    with Simulation(app, db=db):
        bare = App()
        bare._context.swap_store(app._context.store)
        (sweep,) = assess(bare._context).elevated
    assert (sweep.schedule, sweep.systems, sweep.doc) == ("sweep", ("sessions",), "Across tenants.")


def test_the_sqlite_versions_with_the_wal_reset_race():
    assert all(
        map(has_wal_reset_race, [(3, 40, 1), (3, 44, 5), (3, 45, 1), (3, 50, 6), (3, 51, 2)])
    )
    assert not any(map(has_wal_reset_race, [(3, 44, 6), (3, 50, 7), (3, 51, 3), (3, 53, 0)]))


def test_its_effort_does_not_grow_with_history(sqlite_url):
    app = App(db=sqlite_url)
    declare(app, "poll", "every 1h")

    def effort_with(slots):
        with closing(sqlite3.connect(sqlite_url)) as other, other:
            other.executemany(
                """INSERT INTO duetime_firings (lane, slot, target, instant, due_at, ready_at,
                       created_at, origin, state, finished_at, reason)
                   VALUES ('poll', ?, '', 0, 0, 0, 0, 0, ?, 1767225600000000, 'overlap')""",
                [(slot, 4 + slot % 4) for slot in slots],
            )
        steps = []
        with app._context.store.read() as tx:
            tx.session._connection.set_progress_handler(lambda: steps.append(1), 10)
        assess(app._context)
        return len(steps)

    with Simulation(app, db=sqlite_url):
        few = effort_with(range(5_000))
        assert 0 < effort_with(range(5_000, 30_000)) <= few + 10
