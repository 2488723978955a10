import asyncio
import time
from datetime import UTC, datetime

import pytest

from duetime import App, Target
from duetime.errors import UsageError
from duetime.testing import Simulation


def test_it_leaves_the_real_database_alone_and_gives_it_back(tmp_path):
    app = App(db=tmp_path / "real.db")
    with Simulation(app):
        app.tenants.add("pretend")
    assert list(tmp_path.iterdir()) == []
    app.tenants.add("real")
    assert [tenant.id for tenant in app.tenants.list()] == ["real"]


def test_so_does_an_app_that_another_has_loaded(tmp_path):
    outer, inner = App(db=tmp_path / "real.db"), App()
    outer._absorb(inner)
    with Simulation(inner):
        inner.tenants.add("pretend")
    assert list(tmp_path.iterdir()) == []


def test_work_that_takes_real_time_takes_no_simulated_time():
    app = App()
    app.schedule("every 1h", name="job", scope="per_tenant", stagger=0)(lambda: time.sleep(0.01))
    with Simulation(app) as sim:
        app.tenants.add_many(Target(str(n)) for n in range(40))
        sim.advance("1h")
        assert sim.now == datetime(2026, 1, 1, 1, tzinfo=UTC)
        assert len(list(app.firings(status="completed"))) == 40


def test_work_that_hangs_still_meets_its_timeout():
    app = App()

    @app.schedule("every 1h", timeout="50ms")
    async def hangs():
        await asyncio.Event().wait()

    with Simulation(app) as sim:
        sim.advance("90m")
        assert [firing.error for firing in app.firings()] == ["timed out after 50ms"]


def test_a_schedule_declared_inside_the_block_is_deployed():
    with Simulation(app := App()) as sim:
        sim.advance("90m")
        app.schedule("every 1h", name="late")(lambda: None)
        sim.advance("1h")
        assert [firing.at.hour for firing in app.firings()] == [2]


def test_extra_firings_at_one_simulated_moment_are_each_made():
    app = App()
    app.schedule("every 1h", name="job")(lambda: None)
    with Simulation(app):
        assert [app.fire("job", extra=True) for _ in range(2)] == [{"completed": 1}] * 2


def test_sleeping_with_the_write_lock_is_refused():
    app = App()

    @app.schedule("every 1h")
    def job(fire):
        with fire.transaction():
            sim.sleep("1m")

    with Simulation(app) as sim:
        sim.advance("1h")
        assert "sleep before the block" in next(app.firings()).error


def test_time_passes_only_inside_the_block():
    with pytest.raises(UsageError, match="inside its block"):
        Simulation(App()).advance("1h")
