import asyncio
import logging
import threading
from contextvars import ContextVar

import pytest

from duetime import App, FiringFilter, Skip
from duetime.testing import Simulation

TENANT = ContextVar("tenant", default=None)


def where():
    try:
        return asyncio.current_task()
    except RuntimeError:
        return threading.current_thread()


def run(app):
    with Simulation(app) as sim:
        app.schedule_after(0, "job", target="acme")
        sim.advance(0)
        return next(app.firings())


@pytest.mark.parametrize("kind", ["plain", "async", "lambda"])
def test_hooks_nest_around_the_work_and_see_its_exception(kind):
    app, events, places = App(), [], []

    @app.around_attempt
    def outer(fire):
        TENANT.set(fire.target)
        fire.state["own"] = 1
        places.append(where())
        try:
            yield
        except KeyError:
            events.append("outer saw it")
            raise

    @app.around_attempt
    async def inner():
        events.append("inner")
        yield

    def plain(fire):
        events.append((TENANT.get(), fire.state))
        places.append(where())
        raise KeyError("boom")

    async def awaited(fire):
        plain(fire)

    work = {"plain": plain, "async": awaited, "lambda": lambda fire: awaited(fire)}[kind]
    app.use_case(work, name="job")
    firing = run(app)
    assert events == [*["inner"] * (kind != "plain"), ("acme", {"own": 1}), "outer saw it"]
    assert (places[0] is places[1]) == (kind != "lambda")
    assert firing.status == "dead" and "KeyError: 'boom'" in firing.error
    assert "contextlib" not in firing.error


def test_a_hook_can_end_the_firing_before_the_work():
    app = App()
    app.use_case(name="job")(lambda: 1 / 0)

    @app.around_attempt
    def suspended(fire):
        raise Skip(f"{fire.target} is suspended")
        yield

    firing = run(app)
    assert (firing.status, firing.reason) == ("skipped", "acme is suspended")


def test_any_record_can_carry_its_firing(caplog):
    app, log = App(), logging.getLogger("shop")
    caplog.handler.addFilter(only_here := FiringFilter())

    @app.use_case
    async def job():
        await asyncio.to_thread(log.warning, "inside")

    firing = run(app)
    log.warning("outside")
    caplog.handler.removeFilter(only_here)
    carried = [(r.firing, r.schedule, r.target) for r in caplog.records if r.name == "shop"]
    assert carried == [(firing.id, None, "acme"), (None, None, None)]
