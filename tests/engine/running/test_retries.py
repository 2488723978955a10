import asyncio
import contextvars
import sys
from datetime import datetime, timedelta

import pytest

from duetime import Retry
from duetime.errors import UsageError
from duetime.operations.actions import firings
from tests.support.simulating import simulate

ONCE = "0 1 * * *"


def fail():
    raise RuntimeError("the card was declined")


@pytest.mark.parametrize(
    ("backoff", "seconds"),
    [("exponential", [10, 20, 35]), ("linear", [10, 20, 30]), ("fixed", [10, 10, 10])],
)
def test_a_retry_sees_the_same_firing_after_its_backoff(app, backoff, seconds):
    seen, times = set(), []
    retry = Retry(4, backoff, max_delay="35s")

    @app.schedule(ONCE, retry=retry, input={"since": "fire.at - duration('24h')"})
    def sweep(fire, since: datetime):
        seen.add((fire.id, fire.at, since))
        times.append(sim.now)
        fail()

    with simulate(app) as sim:
        sim.advance("2h")
        (firing,) = app.firings()
    assert [(b - a).seconds for a, b in zip(times, times[1:], strict=False)] == seconds  # noqa: RUF007
    assert seen == {(firing.id, firing.at, firing.at - timedelta(days=1))}
    assert (firing.status, firing.attempts) == ("dead", 4)
    assert firing.error.endswith("RuntimeError: the card was declined")
    assert "duetime/engine" not in firing.error


def test_discard_ends_as_failed(app):
    app.schedule(ONCE, retry=Retry(on_failure="discard"))(fail)
    with simulate(app) as sim:
        sim.advance("2h")
        assert [firing.status for firing in app.firings()] == ["failed"]


def test_a_retried_dead_letter_gets_a_fresh_set_of_attempts(app):
    attempts = []

    @app.schedule(ONCE, retry=Retry(2))
    def charge(fire):
        attempts.append(fire.attempt)
        assert fire.attempt == 4

    with simulate(app) as sim:
        sim.advance("2h")
        (dead,) = app.firings(status="dead")
        assert app.retry(dead.id).status == "pending"
        sim.advance("1h")
        (firing,) = app.firings()
        assert (firing.status, firing.error, attempts) == ("completed", None, [1, 2, 3, 4])
        assert [entry.kind for entry in app.ledger()] == ["revised", "retried"]
        with pytest.raises(UsageError, match="is completed"):
            app.retry(dead.id)


@pytest.mark.parametrize("error", [SystemExit(3), KeyboardInterrupt(), asyncio.CancelledError()])
def test_no_exception_stops_the_runner_or_another_schedule(app, error):
    def raises():
        raise error

    async def raises_later():
        await asyncio.sleep(0)
        raise error

    app.schedule("every 1h")(raises)
    app.schedule("every 1h")(raises_later)
    app.schedule("every 1h", name="fine")(lambda: None)
    with simulate(app) as sim:
        sim.advance("2h")
        assert len(list(app.firings(status="dead"))) == 4
        assert len(list(app.firings(status="completed"))) == 2


def test_an_error_that_no_database_could_store_is_still_recorded(app):
    app.schedule(ONCE, name="odd")(lambda: sys.exit("\0\ud800" + "x" * 100_000))
    with simulate(app) as sim:
        sim.advance("2h")
        (firing,) = app.firings(status="dead")
    assert r"\x00\ud800" in firing.error
    assert len(firing.error) < 17_000


def test_a_timeout_cancels_a_coroutine(app):
    ended = []

    @app.schedule(ONCE, timeout="5m")
    async def stuck():
        try:
            await sim.sleep("1d")
        finally:
            ended.append(sim.now.minute)

    with simulate(app) as sim:
        sim.advance("2h")
        (firing,) = app.firings()
    assert (ended, firing.status, firing.error) == ([5], "dead", "timed out after 5m")


def test_a_timed_out_thread_is_only_asked_and_keeps_its_overlap(app):
    asked = []

    @app.schedule("every 1h", timeout="5m")
    def stubborn(fire):
        sim.sleep("70m")
        asked.append(fire.cancelled)

    with simulate(app) as sim:
        sim.advance("150m")
        assert [firing.status for firing in app.firings()] == ["dead", "skipped"]
        assert asked == [True]


def test_cancelling_stops_a_running_firing_and_frees_the_one_behind_it(app):
    @app.schedule("every 1h", on_overlap="queue", retry=Retry(3))
    async def work(fire):
        await sim.sleep("1d" if fire.at.hour == 1 else 0)

    with simulate(app) as sim:
        sim.advance("2h")
        running, _ = app.firings()
        firings.cancel(app._context, running.id, "ops")
        sim.advance("1s")
        first, second = app.firings()
    assert (first.status, first.reason) == ("cancelled", "cancelled by ops")
    assert second.status == "completed"


def test_cancelling_a_firing_that_awaits_a_retry_frees_the_one_behind_it(app):
    app.schedule("every 1h", name="h", on_overlap="queue", retry=Retry(2, "fixed", "1d", "1d"))(
        lambda fire: fire.at.hour == 1 and fail()
    )
    with simulate(app) as sim:
        sim.advance("2h")
        firings.cancel(app._context, next(app.firings()).id, "ops")
        sim.advance(0)
        assert [firing.status for firing in app.firings()] == ["cancelled", "completed"]


@pytest.mark.parametrize(
    ("on_crash", "status", "attempts"),
    [("rerun", "completed", [1, 1]), ("dead_letter", "dead", [1]), ("discard", "failed", [1])],
)
def test_interrupted_work_follows_on_crash_and_costs_no_attempt(app, on_crash, status, attempts):
    seen = []

    @app.schedule(ONCE, on_crash=on_crash)
    def slow(fire):
        seen.append(fire.attempt)
        sim.sleep("10m")

    with simulate(app) as sim:
        sim.advance("65m")
        sim.outage("1m")
        sim.advance("1h")
        assert ([firing.status for firing in app.firings()], seen) == ([status], attempts)


@pytest.mark.parametrize("is_async", [False, True])
def test_context_variables_do_not_leak_between_firings(app, is_async):
    tenant, seen = contextvars.ContextVar("tenant", default=None), []

    def work():
        seen.append(tenant.get())
        tenant.set("acme")

    async def async_work():
        work()

    app.use_case(async_work if is_async else work, name="work")
    with simulate(app, concurrency=1) as sim:
        for _ in range(5):
            app.schedule_after(0, "work")
        sim.advance(0)
    assert seen == [None] * 5
