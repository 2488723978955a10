import os

import pytest

from duetime import App, Retry, Target
from duetime.testing import Simulation
from tests.support.chromium import chromium
from tests.support.servers import NotInstalled


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps an event loop running in this thread."""
    try:
        with chromium() as browser:
            yield browser
    except NotInstalled as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture
def shop():
    """An app with a schedule that works, one that fails, a fan-out, and a use case for timers."""
    app = App()

    @app.schedule("every hour", doc="Polls the <em>orders</em>.")
    def poll():
        pass

    @app.schedule(
        "every day at 01:00", retry=Retry(max_attempts=2), input={"since": "fire.previous_at"}
    )
    def export(since):
        raise OSError("the disk is <b>full</b>")

    @app.schedule("every day at 02:00", scope="per_tenant", stagger="1h")
    def bill(fire):
        if fire.target == "t3":
            raise ValueError("no card on file")

    @app.use_case
    def remind(about=None):
        pass

    return app


@pytest.fixture
def sim(shop, request):
    """Three and a half hours into its first day. On both databases, if the test takes `db`."""
    db = request.getfixturevalue("db") if "db" in request.fixturenames else None
    with Simulation(shop, db=db) as sim:
        shop.tenants.add_many(Target(f"t{n}") for n in range(8))
        sim.advance("3h30m")
        yield sim
