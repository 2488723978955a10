import asyncio
import gc
import threading
import weakref
from collections import Counter

import pytest

from duetime import App, DefinitionError, Env, Target
from duetime.engine.executor import RunnerFailed
from duetime.errors import UsageError
from tests.support.fires import eventually, eventually_on_the_loop


def our_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("duetime")}


def test_a_runner_inside_a_host_starts_stops_and_leaves_no_threads(app):
    before, ran = our_threads(), threading.Event()
    app.schedule("every 50ms", name="often")(lambda: ran.set())
    for _ in range(2):
        ran.clear()
        with app.running():
            assert ran.wait(30)
            with pytest.raises(UsageError, match="already has a runner"):
                app.start()
    eventually(lambda: our_threads() <= before)


def test_under_an_async_host_coroutines_run_on_its_loop_and_drain_there(app, caplog):
    caplog.set_level("INFO", "duetime")

    async def host():
        began, loops = asyncio.Event(), []

        @app.use_case
        async def work():
            began.set()
            await eventually_on_the_loop(lambda: "stopping: waiting for 1" in caplog.text)
            loops.append(asyncio.get_running_loop())

        async with app.running():
            await app.aio.schedule_after(0, work)
            await began.wait()
        assert loops == [asyncio.get_running_loop()]

    asyncio.run(host())
    assert [firing.status for firing in app.firings()] == ["completed"]


def test_a_runner_refuses_to_start_on_an_invalid_declaration(tmp_path):
    app = App(db=tmp_path / "new.db")
    app.schedule("61 * * * *", name="broken")(lambda: None)
    with pytest.raises(DefinitionError):
        app.start()
    assert list(tmp_path.iterdir()) == []


def test_a_hosted_runner_that_loses_a_service_stops_and_says_so(app):
    app.start()
    app._context.runner.planner.step = lambda: 1 / 0
    eventually(lambda: app._context.runner is None)
    with pytest.raises(RunnerFailed, match="planner died"):
        app.stop()


def test_once_runs_what_is_due_and_returns(app):
    seen = []
    app.use_case(lambda n: seen.append(n), name="work")
    for n in range(100):
        app.schedule_after(0 if n < 90 else "1h", "work", input={"n": n})
    app.run(once=True)
    assert (sorted(seen), app.pending_count()) == (list(range(90)), 10)


@pytest.mark.parametrize("db", ["sqlite", "postgres", "pgbouncer"], indirect=True)
def test_two_replicas_bill_each_tenant_once(app, db):
    billed, replica = [], App(db=db)
    for each in (app, replica):
        each.schedule("every 1s", name="bill", scope="per_tenant", stagger=0, on_misfire="run_all")(
            lambda fire: billed.append((fire.at, fire.target))
        )
    app.tenants.add_many(Target(str(n)) for n in range(200))
    with app.running(), replica.running():
        eventually(lambda: len(billed) >= 400)
    replica._context.store.close()
    assert len(billed) == len(set(billed))
    assert Counter(at for at, _ in billed)[min(billed)[0]] == 200


def test_three_thousand_timers_due_at_once_all_run(app):
    seen = []
    app.use_case(lambda fire: seen.append(fire.id), name="work")
    with app.batch() as batch:
        timers = [batch.schedule_at("2020-01-01T00:00:00Z", "work") for _ in range(3000)]
    with app.running():
        eventually(lambda: len(seen) >= 3000)
    assert sorted(seen) == sorted(timer.id for timer in timers)


def test_failed_work_keeps_none_of_its_memory(app):
    class Big:
        pass

    alive = weakref.WeakSet()

    @app.use_case
    def work():
        alive.add(big := Big())
        raise RuntimeError(big)

    with app.running():
        timers = [app.schedule_after(0, work) for _ in range(20)]
        eventually(lambda: all(timer.status == "dead" for timer in timers))
        gc.collect()
        assert len(alive) == 0


def test_a_thread_that_ignores_its_timeout_is_logged_and_fails_when_the_runner_stops(
    app, caplog, monkeypatch
):
    monkeypatch.setattr("duetime.engine.executor._STOP_TIMEOUT", 0.5)
    gate = threading.Event()
    app.use_case(lambda: gate.wait(60), name="stuck", timeout="10ms")
    timer = app.schedule_after(0, "stuck")
    with app.running(drain=0):
        eventually(lambda: f"{timer.id} has reached its timeout" in caplog.text)
    gate.set()
    assert [(f.status, f.error) for f in app.firings()] == [("dead", "timed out after 10ms")]


def test_a_gateway_that_no_schedule_names_needs_no_secret(app):
    app.gateway("Unused", post=Env("NO_SUCH_VARIABLE"))
    app.run(once=True)
    app.schedule("every 1h", gateway="Unused")
    with pytest.raises(DefinitionError, match="NO_SUCH_VARIABLE"):
        app.start()
