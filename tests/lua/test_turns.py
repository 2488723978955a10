"""Handlers in batches, on a host's thread: slices, overload, and what can befall a claim."""

import asyncio
import queue
import threading
from collections import Counter
from contextvars import ContextVar

import pytest

from duetime import App, Status
from duetime.engine.running.hosted import FEWEST_AHEAD
from duetime.errors import UsageError
from duetime.operations.explain.why import explain
from duetime.operations.readiness.report import assess
from duetime.store import Location, store_at
from duetime.testing import ManualClock, Simulation
from duetime.times import parse_time
from tests.support.fires import eventually
from tests.support.fleet import Fleet
from tests.support.lua import RecordingWorld, hosted, module

CLOCK = {"object_logic/clock.lua": module("mux.record(ctx.object)")}
TICK = "object_logic/clock.lua:tick"
JUST_BEFORE = "2025-12-31T23:59:59Z"
AMPLE = "1h"


def on_a_real_runner(root, db, objects, **options):
    app, clock = App(), ManualClock(JUST_BEFORE)
    app._context.swap_store(store_at(Location(db), clock=clock))
    _, world = hosted(root, CLOCK, app=app, **options)
    app.lua.module("clock.lua")
    app.lua.attach_many(range(objects), "clock.lua")
    return app, world, clock


def statuses(app, minute=0):
    return Counter(firing.status for firing in app.firings() if firing.at.minute == minute)


def waiting(app):
    return sum(len(batch.waiting) for batch in app._context.runner.pool.batches())


def test_pump_runs_what_is_due_and_counts_it(tmp_path, app, db):
    later = 'local s = require("TaskScheduler").new({ AutoStart = true }) s:ScheduleAfter(9, print)'
    files = {**CLOCK, "global_logic/a.lua": f"{later} return {{}}"}
    _, world = hosted(tmp_path, files, app=app, pumped=True)
    with Simulation(app, JUST_BEFORE, db=db) as sim:
        app.lua.attach_many(range(600), "clock.lua")
        sim.advance("1s")
        sim.outage("54s")
        sim.advance("1s")
        assert world.records == []
        assert app.lua.pump(AMPLE) == 601
        assert app.lua.pump(AMPLE) == 0
        assert statuses(app) == {Status.COMPLETED: 600}
    assert sorted(world.records) == list(range(600))


def test_pump_needs_to_be_asked_for(tmp_path):
    app, _ = hosted(tmp_path, CLOCK)
    with pytest.raises(UsageError, match=r"configure\(pumped=True\)"):
        app.lua.pump("5ms")
    with pytest.raises(UsageError, match="either pumped or"):
        app.lua.configure(pumped=True, run_on=print)


def test_pump_stops_at_its_budget_and_never_touches_the_database(tmp_path, sqlite_url, monkeypatch):
    app, world, clock = on_a_real_runner(tmp_path, sqlite_url, 20, pumped=True)
    store, users = app._context.store, set()
    for name in ("_read", "_write"):
        real = getattr(store, name)
        monkeypatch.setattr(
            store, name, lambda *a, real=real: users.add(threading.current_thread()) or real(*a)
        )
    with app.running(lease="10m"):
        clock.advance("56s")
        eventually(lambda: waiting(app) == 20)
        users.clear()
        assert (app.lua.pump(0), app.lua.pump(AMPLE)) == (1, 19)
        eventually(lambda: not app._context.runner.pool.batches())
        assert users and threading.current_thread() not in users
    assert sorted(world.records) == list(range(20))


def test_run_on_gets_one_job_at_a_time_and_each_runs_a_slice(tmp_path, sqlite_url):
    jobs, seen, name = queue.Queue(), [], ContextVar("name")
    world = RecordingWorld(record=lambda _: seen.append((threading.current_thread(), name.get())))
    app, _, clock = on_a_real_runner(
        tmp_path, sqlite_url, 20, world=world, run_on=jobs.put, slice=0
    )
    name.set("the host's")
    with app.running(lease="10m"):
        clock.advance("56s")
        eventually(lambda: waiting(app) == 20)
        job = jobs.get(timeout=30)
        assert jobs.empty()
        job()
        assert len(seen) == 1
        app.lua.configure(slice=AMPLE)
        jobs.get(timeout=30)()
    assert seen == [(threading.current_thread(), "the host's")] * 20
    assert statuses(app) == {Status.COMPLETED: 20}


def test_a_closed_loop_is_logged_once_and_stops_no_runner(tmp_path, sqlite_url, caplog):
    loop = asyncio.new_event_loop()
    loop.close()
    app, _, clock = on_a_real_runner(tmp_path, sqlite_url, 5, run_on=loop.call_soon_threadsafe)
    with app.running(lease="10m"):
        clock.advance("56s")
        eventually(lambda: waiting(app) == 5)
        clock.advance("5s")
        eventually(lambda: statuses(app) == {Status.SKIPPED: 5})
    assert caplog.text.count("Event loop is closed") == 1


@pytest.mark.parametrize("where", ["here", "in another process"])
def test_an_object_that_is_removed_after_the_claim_is_skipped(tmp_path, app, db, where):
    _, world = hosted(tmp_path, CLOCK, app=app, pumped=True)
    with Simulation(app, JUST_BEFORE, db=db) as sim:
        app.lua.attach_many([1, 2, 3], "clock.lua")
        sim.outage("56s")
        sim.advance(0)
        assert waiting(app) == 3
        if where == "here":
            app.lua.destroy(2)
        else:
            other = App()
            other._context.swap_store(app._context.store)
            other.lua.destroy(2)
            sim.advance("2s")
        app.lua.pump(AMPLE)
        [skipped] = app.firings(status="skipped")
    assert (skipped.target, skipped.reason) == ("2", "its object was removed")
    assert sorted(world.records) == [1, 3]


def test_no_handler_starts_once_its_minute_has_ended(tmp_path, sqlite_url):
    world = RecordingWorld(record=lambda _: clock.advance("1s"))
    app, _, clock = on_a_real_runner(tmp_path, sqlite_url, 20, world=world, pumped=True)
    with app.running(lease="10m"):
        clock.advance("60s")
        eventually(lambda: waiting(app) == 20)
        app.lua.pump(AMPLE)
        eventually(lambda: statuses(app) == {Status.COMPLETED: 1, Status.SKIPPED: 19})
    assert all("minute ended" in firing.reason for firing in app.firings(status="skipped"))


def test_an_overloaded_minute_is_skipped_with_one_line_and_the_next_is_whole(
    tmp_path, app, db, caplog
):
    hosted(tmp_path, CLOCK, app=app, pumped=True)
    with Simulation(app, JUST_BEFORE, db=db) as sim:
        app.lua.attach_many(range(7_000), "clock.lua")
        sim.advance("1s")
        first_second = app.lua.pump(AMPLE)
        sim.outage("58s")
        sim.advance("2s")
        assert 0 < first_second < 200
        assert app.lua.pump(AMPLE) == len([f for f in app.firings() if f.due_at == sim.now]) > 0
        assert statuses(app) == {
            Status.COMPLETED: first_second,
            Status.SKIPPED: 7_000 - first_second,
        }
        sim.advance("3s")
        [line] = [message for message in caplog.messages if "skipped" in message]
        [finding] = [each for each in assess(app._context).findings if "skipped" in each.message]
    assert f"skipped {7_000 - first_second:,} firings" in finding.message
    assert line.startswith(f"{TICK}: skipped {7_000 - first_second:,} firings of 2026-01-01")


def test_an_outage_in_mid_minute_drops_exactly_the_objects_that_have_no_firing(tmp_path):
    app, _ = hosted(tmp_path, CLOCK)
    with Simulation(app, JUST_BEFORE) as sim:
        app.lua.attach_many(range(3_000), "clock.lua")
        sim.advance("2s")
        made = {int(firing.target) for firing in app.firings()}
        sim.outage("10m")
        sim.advance(0)
        [entry] = [e for e in app.ledger() if "targets" in e.detail]
        assert entry.detail.startswith(f"missed for {3_000 - len(made):,} targets")
        lost = min({*range(3_000)} - made)
        assert explain(app._context, TICK, parse_time(entry.first), lost).verdict == "dropped"


def test_a_stop_hands_back_what_was_claimed_ahead(tmp_path, db):
    app, world, clock = on_a_real_runner(tmp_path, db, 20, pumped=True)
    with app.running(lease="10m"):
        clock.advance("56s")
        eventually(lambda: waiting(app) == 20)
        app.lua.pump(0)
    assert statuses(app) == {Status.COMPLETED: 1, Status.PENDING: 19}
    app.lua.configure(pumped=False)
    app.run(once=True)
    assert sorted(world.records) == list(range(20))
    app._context.store.close()


def test_what_a_crash_loses_is_bounded_recorded_and_never_run(tmp_path, db):
    fleet = Fleet(db)
    (one, _), (two, world) = (hosted(tmp_path, CLOCK, pumped=each) for each in (True, False))
    doomed = fleet.start(one)
    one.lua.attach_many(range(400), "clock.lua")
    fleet.clock.advance("85s")
    fleet.settle(doomed)
    survivor = fleet.start(two)
    fleet.settle(survivor)
    fleet.advance(40, survivor)
    lost = [firing for firing in two.firings(status="failed") if firing.at.minute == 1]
    assert len(lost) == FEWEST_AHEAD
    assert all("claimed ahead" in firing.reason for firing in lost)
    assert sorted(world.records[:150] + [int(f.target) for f in lost]) == list(range(400))
    fleet.close()


def test_ctrl_c_in_a_handler_reaches_the_host_and_loses_no_firing(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    world = RecordingWorld()
    world.is_live = interrupt
    app, _ = hosted(tmp_path, CLOCK, world=world, pumped=True)
    with Simulation(app, JUST_BEFORE) as sim:
        app.lua.attach_many([1, 2], "clock.lua")
        sim.outage("56s")
        sim.advance(0)
        with pytest.raises(KeyboardInterrupt):
            app.lua.pump(AMPLE)
        del world.is_live
        assert app.lua.pump(AMPLE) == 1
        assert statuses(app) == {Status.FAILED: 1, Status.COMPLETED: 1}


def test_a_loop_that_fires_by_hand_does_not_wait_for_itself(tmp_path):
    threads = set()
    world = RecordingWorld(record=lambda _: threads.add(threading.current_thread()))
    app, _ = hosted(tmp_path, CLOCK, world=world, pumped=True)
    app.lua.attach_many(range(600), "clock.lua")
    assert app.fire(TICK) == {Status.COMPLETED: 600}
    assert threads == {threading.current_thread()}


def test_the_oldest_runs_first_whatever_its_schedule(tmp_path):
    handler = module("mux.record(ctx.object)")
    files = {"object_logic/a.lua": handler, "object_logic/b.lua": handler}
    app, world = hosted(tmp_path, files, pumped=True)
    with Simulation(app, JUST_BEFORE) as sim:
        app.lua.attach_many(range(50), "a.lua")
        app.lua.attach_many(range(50, 100), "b.lua")
        sim.outage("56s")
        sim.advance(0)
        assert app.lua.pump(AMPLE) == 100
        due = {int(firing.target): firing.due_at for firing in app.firings()}
    assert [due[object] for object in world.records] == sorted(due.values())


def test_a_simulation_runs_every_task_that_is_due_however_short_a_slice_is(tmp_path):
    text = "for n = 1, 20 do task.delay(10, mux.record, n) end return {}"
    app, world = hosted(tmp_path, {"global_logic/a.lua": text}, slice=0)
    with Simulation(app) as sim:
        sim.advance("10s")
        assert world.records == list(range(1, 21))


def test_modules_that_are_loaded_after_the_start_get_their_tasks_run(tmp_path, sqlite_url):
    with App(sqlite_url).running() as app:
        text = "task.defer(mux.record, 1) return {}"
        _, world = hosted(tmp_path, {"global_logic/a.lua": text}, app=app)
        eventually(lambda: world.records)


def test_a_host_that_never_pumps_is_told(tmp_path, sqlite_url, caplog, monkeypatch):
    monkeypatch.setattr("duetime.lua.turns._STALLED_AFTER", 0)
    app, _, clock = on_a_real_runner(tmp_path, sqlite_url, 1, pumped=True)
    with app.running(lease="10m"):
        clock.advance("56s")
        eventually(lambda: "app.lua.pump has not been called" in caplog.text)


def test_a_single_run_needs_nobody_to_pump(tmp_path):
    app, world = hosted(tmp_path, CLOCK, pumped=True)
    app.lua.attach(1, "clock.lua")
    app.fire(TICK, detach=True)
    app.run(once=True)
    assert world.records == [1]
