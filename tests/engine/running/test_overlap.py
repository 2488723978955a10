import pytest

from duetime import Retry
from tests.support.simulating import clock_time, outcomes, simulate


def starts(app):
    return [clock_time(firing.started_at) for firing in app.firings() if firing.started_at]


@pytest.mark.parametrize(
    ("policy", "statuses", "started"),
    [
        ("skip", ["completed", "skipped", "skipped", "completed"], ["01:00", "04:00"]),
        ("queue", ["completed"] * 4, ["01:00", "03:30", "03:30", "04:00"]),
        ("allow", ["completed"] * 4, ["01:00", "02:00", "03:00", "04:00"]),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_each_overlap_policy_behind_a_long_firing(app, policy, statuses, started, is_async):
    def work(fire):
        return sim.sleep("150m" if fire.at.hour == 1 else 0)

    async def async_work(fire):
        await work(fire)

    app.schedule("every 1h", name="hourly", on_overlap=policy)(async_work if is_async else work)
    with simulate(app) as sim:
        sim.advance("4h")
        assert [firing.status for firing in app.firings()] == statuses
        assert starts(app) == started
        assert all("overlap" in firing.reason for firing in app.firings(status="skipped"))


@pytest.mark.parametrize(
    ("policy", "order"),
    [("skip", [1, 1, 3]), ("queue", [1, 1, 2, 3]), ("allow", [1, 2, 1, 3])],
)
def test_an_earlier_firing_that_awaits_a_retry_is_in_the_way(app, policy, order):
    seen = []

    @app.schedule("every 1h", on_overlap=policy, retry=Retry(2, delay="90m", max_delay="2h"))
    def hourly(fire):
        seen.append(fire.at.hour)
        assert len(seen) > 1

    with simulate(app) as sim:
        sim.advance("3h")
    assert seen == order


def test_queued_firings_survive_an_outage_and_run_oldest_first(app):
    seen = []

    @app.schedule("every 1h", on_misfire="run_all")
    def hourly(fire):
        seen.append((fire.at.hour, fire.attempt))
        if len(seen) == 1:
            sim.sleep("1d")

    with simulate(app) as sim:
        sim.advance("3h")
        sim.outage("2h")
        sim.advance("1m")
        assert [status for _, status in outcomes(app)] == ["completed"] * 5
    assert seen == [(1, 1), (1, 1), (2, 1), (3, 1), (4, 1), (5, 1)]


def test_max_concurrency_bounds_what_runs_at_once(app):
    app.schedule("every 1m", name="slow", on_overlap="allow", max_concurrency=2)(
        lambda: sim.sleep("10m")
    )
    with simulate(app) as sim:
        sim.advance("12m")
        assert starts(app) == ["00:01", "00:02", "00:11", "00:12"]


def test_a_backlog_does_not_starve_another_schedule(app):
    app.schedule("every 1m", name="busy", on_overlap="allow")(lambda: sim.sleep("10m"))
    app.schedule("45 0 * * *", name="other")(lambda: None)
    with simulate(app, concurrency=1) as sim:
        sim.advance("62m")
        assert outcomes(app, schedule="other") == [("00:45", "completed")]
        assert len(list(app.firings("busy", status="pending"))) > 50
