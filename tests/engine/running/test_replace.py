"""on_overlap replace."""

import asyncio
import threading
import time
from pathlib import Path

import pytest

from duetime import App, Retry
from tests.support.fires import eventually
from tests.support.simulating import clock_time, completed, outcomes, simulate


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_coroutine_is_cancelled_even_with_no_worker_to_spare(app, concurrency, caplog):
    events = []

    @app.schedule("every 1h", on_overlap="replace")
    async def refresh(fire):
        events.append(("began", clock_time(sim.now)))
        try:
            await sim.sleep("90m" if fire.at.hour == 1 else "1m")
        except asyncio.CancelledError:
            events.append(("stopped", clock_time(sim.now)))
            raise

    with simulate(app, concurrency=concurrency) as sim:
        sim.advance("150m")
        assert events == [("began", "01:00"), ("stopped", "02:00"), ("began", "02:00")]
        assert outcomes(app) == [("01:00", "cancelled"), ("02:00", "completed")]
        why = app.why("refresh", at="2026-01-01T01:00:00Z").message
        assert why == "It was cancelled by its replacement, refresh@20260101T020000Z."
        assert "was cancelled by its replacement, refresh@20260101T020000Z" in caplog.text


def test_a_thread_that_will_not_stop_is_named_and_only_the_newest_waits(app):
    began = []

    @app.schedule("every 1h", on_overlap="replace")
    def refresh(fire):
        began.append(clock_time(sim.now))
        sim.sleep("150m" if fire.at.hour == 1 else "1m")

    with simulate(app) as sim:
        sim.advance("190m")
        assert outcomes(app) == [("01:00", "running"), ("02:00", "cancelled"), ("03:00", "pending")]
        [hung] = [each for each in app.report().findings if each.code == "hung_work"]
        assert "refresh@20260101T010000Z" in hung.message
        sim.advance("30m")
    assert began == ["01:00", "03:30"]


def test_it_replaces_a_retry_of_its_own_target_only(app):
    @app.schedule(
        "every 1h", scope="per_tenant", stagger=0, on_overlap="replace",
        retry=Retry(2, "fixed", "90m", "90m"),
    )  # fmt: skip
    def refresh(fire):
        assert fire.at.hour > 1

    with simulate(app) as sim:
        app.tenants.add_many(list("ab"))
        sim.advance("1h")
        app.fire("refresh", at="2026-01-01T02:00:00Z", target="a", detach=True)
        sim.advance("1m")
        assert outcomes(app, target="a") == [("01:00", "cancelled"), ("02:00", "completed")]
        assert outcomes(app, target="b") == [("01:00", "pending")]


def test_running_work_is_spared_while_a_rate_would_hold_its_replacement(app):
    app.limit("slow", rate="1/h")

    @app.schedule("every 10m", on_overlap="replace", limit="slow")
    async def refresh():
        await sim.sleep("15m")

    with simulate(app) as sim:
        sim.advance("30m")
        assert outcomes(app)[0] == ("00:10", "completed")


def test_only_the_newest_of_those_that_waited_for_a_limit_runs(app):
    app.limit("slow", rate="1/h")
    app.schedule("every 1m", name="refresh", on_overlap="replace", limit="slow")(lambda: None)
    with simulate(app, concurrency=1) as sim:
        sim.advance("62m")
        assert outcomes(app, status="completed") == completed("00:01", "01:01")


def test_a_backfill_replaces_nothing(app):
    app.schedule("every 1h", name="refresh", on_overlap="replace")(lambda: sim.sleep("1m"))
    with simulate(app) as sim:
        app.backfill("refresh", "2025-12-31T20:00:00Z", "2025-12-31T22:00:00Z")
        sim.advance("10m")
        assert [status for _, status in outcomes(app)] == ["completed"] * 3


def test_one_runner_replaces_anothers_work(db):
    began, apps = [], [App(db=db), App(db=db)]
    is_running = threading.Lock()

    def refresh(fire):
        assert is_running.acquire(blocking=False)
        began.append(fire.id)
        eventually(lambda: fire.cancelled or len(began) > 1)
        is_running.release()

    for app in apps:
        app.schedule("0 0 1 1 *", on_overlap="replace")(refresh)
    with apps[0].running(concurrency=1):
        apps[0].fire("refresh", extra=True, detach=True)
        eventually(lambda: began)
        with apps[1].running():
            apps[1].fire("refresh", extra=True, detach=True)
            eventually(lambda: statuses(apps[1]) == ["cancelled", "completed"])


def statuses(app):
    return [firing.status for firing in app.firings()]


def stay_the_first_time(marker: str):
    is_first = not Path(marker).exists()
    Path(marker).touch()
    time.sleep(600 * is_first)


@pytest.mark.parametrize("kind", ["command", "use_case"])
def test_a_child_process_is_killed(sqlite_url, tmp_path, kind):
    app, marker = App(db=sqlite_url), tmp_path / "marker"
    script = 'test -e "$0" || { touch "$0"; sleep 600; }'
    app.command("work", ["sh", "-c", script, marker])
    app.use_case(stay_the_first_time, name="work", isolation="process")
    keys = {kind: "work", "input": {"marker": repr(str(marker))}}
    app.schedule("0 0 1 1 *", name="refresh", on_overlap="replace", **keys)
    with app.running():
        app.fire("refresh", extra=True, detach=True)
        eventually(marker.exists)
        app.fire("refresh", extra=True, detach=True)
        eventually(lambda: statuses(app) == ["cancelled", "completed"])
