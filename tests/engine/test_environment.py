"""One loop, and the lifespans, wherever work runs."""

import asyncio
import logging
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing

import pytest

from duetime import App, DefinitionError, DuetimeError, Retry, Target
from duetime.errors import UsageError
from duetime.testing import Simulation
from tests.support.fires import eventually, eventually_on_the_loop


@pytest.fixture
def app(sqlite_url):
    app = App(sqlite_url)
    yield app
    app._context.store.close()


@pytest.fixture
def events(app):
    """Of an app with a plain lifespan, an async one, and work that needs both."""
    events = []

    @app.lifespan
    def database():
        with closing(sqlite3.connect(":memory:")):  # Only its own thread may close it.
            events.append("open")
            yield {"a": 1, "b": 1}
        events.append("close")

    @app.lifespan
    @asynccontextmanager
    async def client():
        task = asyncio.current_task()
        events.append("connect")
        yield {"b": 2, "loop": asyncio.get_running_loop()}
        events.append("disconnect" if asyncio.current_task() is task else "in another task")

    @app.schedule("@reboot")
    async def job(fire):
        assert fire.state.pop("loop") is asyncio.get_running_loop()
        events.append(fire.state)

    return events


def in_a_runner(app, events):
    with app.running():
        eventually(lambda: len(events) == 3)


def in_a_simulation(app, events):
    with Simulation(app) as sim:
        sim.advance("1s")


@pytest.mark.parametrize(
    "run",
    [
        in_a_runner,
        in_a_simulation,
        lambda app, _: app.run(once=True),
        lambda app, _: app.fire("job", extra=True),
        lambda app, _: asyncio.run(app.aio.fire("job", extra=True)),
    ],
)
def test_lifespans_nest_around_the_work_wherever_it_runs(app, events, run):
    run(app, events)
    assert events == ["open", "connect", {"a": 1, "b": 2}, "disconnect", "close"]


def test_a_fire_by_hand_shares_the_runners_lifespans(app, events):
    with app.running():
        eventually(lambda: len(events) == 3)
        assert app.fire("job", extra=True) == {"completed": 1}
    assert events == ["open", "connect", *[{"a": 1, "b": 2}] * 2, "disconnect", "close"]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_lifespan_that_fails_stops_the_start_and_leaves_those_before_it(app, events, is_async):
    def plain():
        raise ConnectionError("no pool")
        yield

    async def awaited():
        raise ConnectionError("no pool")
        yield

    app.lifespan(awaited if is_async else plain)
    for start in (app.start, Simulation(app).__enter__, lambda: app.fire("job", extra=True)):
        with pytest.raises(ConnectionError, match="no pool"):
            start()
        assert events == ["open", "connect", "disconnect", "close"]
        events.clear()
    assert not list(app.firings())


def test_a_lifespan_that_fails_as_it_is_left_is_logged_and_the_rest_are_left(app, events, caplog):
    @app.lifespan
    async def clumsy():
        yield
        raise OSError("cannot close")

    app.run(once=True)
    assert events[-2:] == ["disconnect", "close"]
    assert "the lifespan clumsy failed as it was left" in caplog.text


def test_a_lifespan_may_fire_by_hand(app):
    ran = []
    app.schedule("@yearly", name="warm")(lambda: ran.append(1))

    @app.lifespan
    async def warm_up():
        await app.aio.fire("warm", extra=True)
        yield

    app.run(once=True)
    assert ran == [1]


def test_what_cannot_be_a_hook_is_refused_with_its_line(app):
    app.lifespan(lambda: None)

    @app.around_attempt
    def greedy(fire, more):
        yield

    with pytest.raises(DefinitionError, match=r"(?s)test_environment.py:.*no yield.*of greedy"):
        app.start()


def test_a_lifespan_yields_a_dict_or_nothing(app):
    @app.lifespan
    def pool():
        yield [1]

    with pytest.raises(UsageError, match="pool yielded a list"):
        app.start()


@pytest.mark.parametrize("how", ["running", "start", "simulation", "fire"])
def test_every_coroutine_runs_on_the_hosts_loop(app, how):
    loops = {}

    async def note(what):
        loops[what] = asyncio.get_running_loop()

    @app.lifespan
    async def resources():
        yield await note("lifespan")

    @app.tenants.source
    async def tenants():
        await note("source")
        return [Target("acme", since=0)]

    @app.around_attempt
    async def hook():
        yield await note("hook")

    async def fail():
        await note("lambda")
        raise RuntimeError

    app.on_dead_letter(lambda _: note("dead letter"))
    app.schedule("@reboot", name="job", scope="per_tenant", stagger=0)(lambda: fail())

    async def main():
        if how == "running":
            async with app.running():
                await eventually_on_the_loop(lambda: len(loops) == 5)
        elif how == "start":
            await app.aio.start()
            await eventually_on_the_loop(lambda: len(loops) == 5)
            with pytest.raises(UsageError, match=r"await app\.aio\.stop"):
                app.stop()
            await app.aio.stop()
        elif how == "simulation":
            async with Simulation(app) as sim:
                await sim.aio.advance("1s")
                with pytest.raises(UsageError, match=r"await sim\.aio\.advance"):
                    sim.advance("1s")
        else:
            await app.aio.fire("job", extra=True)
        assert list(loops.values()) == [asyncio.get_running_loop()] * 5

    asyncio.run(main())


def test_a_simulation_keeps_its_loop_through_an_outage(app):
    loops = set()

    @app.schedule("every 1m")
    async def job():
        loops.add(asyncio.get_running_loop())

    with Simulation(app) as sim:
        sim.advance("1m")
        sim.outage("1s")
        sim.advance("1m")
        assert len(list(app.firings(status="completed"))) == 2
    assert len(loops) == 1


def test_a_coroutine_from_a_lambda_is_cancelled_at_its_timeout(app):
    unwound = []

    async def slow():
        try:
            await sim.sleep("1h")
        finally:
            unwound.append(sim.now.minute)

    app.schedule("@reboot", name="job", timeout="2m", retry=Retry(1))(lambda: slow())
    with Simulation(app) as sim:
        sim.advance("5m")
        assert [firing.error for firing in app.firings()] == ["timed out after 2m"]
    assert unwound == [2]


def test_a_plain_fire_on_the_runners_own_loop_does_not_wait_for_itself(app):
    @app.schedule("@yearly")
    async def job(): ...

    async def main():
        async with app.running():
            assert app.fire("job") == {"completed": 1}

    asyncio.run(main())


def test_a_runner_outlives_the_loop_that_started_it(app):
    ran = threading.Event()

    @app.use_case
    async def job():
        ran.set()

    asyncio.run(app.aio.start())
    app.schedule_after(0, job)
    assert ran.wait(30)
    app.stop()


def test_a_running_app_takes_up_new_declarations_and_logs_bad_ones(app, caplog):
    with app.running():
        app.schedule("every 50ms", name="late")(lambda: None)
        eventually(lambda: list(app.firings("late", status="completed")))
        app.schedule("every blue moon", name="bad")(lambda: None)
        eventually(lambda: "new declarations are not taken up" in caplog.text)
        app.schedule_after("1h", "late")
    assert [r.levelno for r in caplog.records if "blue" in r.getMessage()] == [logging.ERROR]


def test_a_lifespan_that_dies_stops_its_runner(app):
    async def crash():
        raise OSError("the feed has closed")

    @app.lifespan
    async def feed():
        async with asyncio.TaskGroup() as group:
            yield {"crash": lambda: group.create_task(crash())}

    @app.schedule("@reboot")
    async def job(fire):
        fire.state["crash"]()

    with pytest.raises(DuetimeError, match="a lifespan died"):
        app.run(duration="1m")


def test_fires_by_hand_leave_the_loops_pool_to_their_work(app):
    @app.schedule("@yearly", on_overlap="allow")
    async def job():
        await app.aio.pending_count()

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        return await asyncio.wait_for(app.aio.fire("job"), 30)

    assert asyncio.run(main()) == {"completed": 1}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_work_that_a_closed_loop_strands_runs_again(app):
    began, loop = [], asyncio.new_event_loop()

    @app.use_case
    async def job():
        began.append(1)
        await asyncio.sleep(3600 if len(began) == 1 else 0)

    async def main():
        await app.aio.start(lease="1s")
        timer = await app.aio.schedule_after(0, job)
        await eventually_on_the_loop(lambda: began)
        return timer

    timer = loop.run_until_complete(main())
    loop.close()
    eventually(lambda: timer.status == "completed")
    app.stop()


def test_a_fire_by_hand_finds_a_tenant_that_the_source_has_just_gained(app):
    tenants = ["a"]
    app.tenants.source(lambda: tenants)
    app.schedule("@yearly", name="job", scope="per_tenant", stagger=0)(lambda: None)
    for tenant, asked in (("b", None), ("c", None), ("d", "d")):
        tenants.append(tenant)
        app.fire("job", target=asked)
    assert sorted(firing.target for firing in app.firings()) == tenants
