"""`Fail`, `Skip` and `Snooze`, and what is kept of an attempt, wherever the work runs."""

import asyncio
import logging
import os
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from duetime import App, DefinitionError, Fail, Retry, Skip, Snooze
from duetime.operations.explain.why import explain
from duetime.testing import Simulation, make_fire
from duetime.work.keeping import LONGEST_LOGS
from tests.support.simulating import simulate

log = logging.getLogger("shop")
RESULT = {"total": Decimal("1.10"), "at": datetime(2026, 1, 1, tzinfo=UTC), "to": "Zo\xeb \u4e2d"}


def test_each_verdict_ends_its_firing_and_shows_its_reason(app):
    asked = []

    @app.schedule("every 1h", scope="per_tenant", stagger=0, retry=Retry(5))
    def bill(fire):
        asked.append((fire.target, fire.attempt))
        if fire.target == "busy" and asked.count(("busy", 1)) < 3:
            raise Snooze("10m", "rate limited")
        if fire.target != "busy":
            raise Fail("card declined") if fire.target == "broke" else Skip("already paid")

    def why(target):
        return explain(app._context, "bill", target=target).message

    with simulate(app) as sim:
        app.tenants.add_many(["broke", "busy", "paid"])
        sim.advance("1h")
        assert why("broke") == "It ran, failed and is a dead letter: card declined."
        assert why("paid") == "It started, and was then skipped: already paid."
        assert why("busy").startswith("It was snoozed for 10m: rate limited, and it is waiting")
        sim.advance("20m")
    assert {f.target: (f.status, f.attempts, f.reason) for f in app.firings()} == {
        "broke": ("dead", 1, "card declined"),
        "busy": ("completed", 1, None),
        "paid": ("skipped", 1, "already paid"),
    }
    assert {(e.kind, e.detail, e.count) for e in app.ledger() if e.kind != "revised"} == {
        ("failed", "card declined", 1),
        ("skipped", "already paid", 1),
        ("snoozed", "snoozed for 10m: rate limited", 2),
    }


def test_the_ledger_neither_floods_nor_keeps_verdicts_for_ever():
    app = App(keep_finished="1d")

    @app.use_case
    def job(number: int):
        raise Skip(f"invoice {number} is paid")

    with Simulation(app, concurrency=1) as sim:
        for number in range(200):
            app.schedule_after(0, job, input={"number": number})
        sim.advance(0)
        entries = list(app.ledger())
        assert len(entries) < 100 and sum(entry.count for entry in entries) == 200
        sim.advance("3d")
        assert not list(app.ledger())


def test_fail_obeys_on_failure_even_from_a_task_group():
    app = App()

    @app.schedule("@reboot", retry=Retry(5, on_failure="discard"))
    async def job():
        async with asyncio.TaskGroup():
            raise Fail("no such account") from KeyError(7)

    with Simulation(app) as sim:
        sim.advance("1h")
        [firing] = app.firings()
    assert (firing.status, firing.attempts, firing.reason) == ("failed", 1, "no such account")
    assert "KeyError: 7" in firing.error and "duetime.Fail: no such account" in firing.error


def test_snooze_needs_a_duration():
    with pytest.raises(DefinitionError, match="Snooze:"):
        Snooze("soon")


def test_results_and_logs_are_kept_only_where_asked(app):
    def work(fire, number: int = 0):
        log.warning("attempt %d\0", fire.attempt)
        if fire.attempt == 1 and number:
            raise RuntimeError
        with fire.transaction():
            return RESULT

    app.use_case(work, name="kept", keep_result=True, keep_logs=True, retry=Retry(2))
    app.use_case(lambda fire: work(fire), name="plain")
    app.schedule("@reboot", name="own", use_case="plain", keep_result=True)
    app.schedule("@reboot", name="inherited", use_case="kept", input={"number": "0"})
    with simulate(app) as sim:
        app.schedule_after(0, "kept", input={"number": 1}, key="k")
        app.schedule_after(0, "plain")
        sim.advance("1m")
    firings = {firing.schedule or firing.use_case: firing for firing in app.firings()}
    kept = firings["kept"]
    assert (kept.input, kept.key, kept.result) == ({"number": 1}, "k", RESULT)
    assert kept.logs.endswith("Z WARNING shop: attempt 2\\x00") and "attempt 1" not in kept.logs
    assert (firings["plain"].result, firings["plain"].logs) == (None, None)
    assert (firings["own"].result, firings["own"].logs) == (RESULT, None)
    assert (firings["inherited"].input, firings["inherited"].result) == ({"number": 0}, RESULT)
    assert len(set(firings.values())) == 4


class Treacherous(dict):
    def items(self):
        raise RuntimeError("detached")


@pytest.mark.parametrize(
    ("result", "cause"),
    [(object(), "of type object"), ("x" * 300_000, "256 KiB"), (Treacherous(), "detached")],
    ids=["type", "size", "error"],
)
def test_a_result_that_cannot_be_stored_never_runs_the_work_again(result, cause, caplog):
    app = App()
    app.schedule("@reboot", name="job", keep_result=True, retry=Retry(3))(lambda: result)
    with Simulation(app) as sim:
        sim.advance("1h")
        [firing] = app.firings()
    assert (firing.status, firing.attempts, firing.result) == ("completed", 1, None)
    assert cause in firing.reason and cause in caplog.text


def test_the_newest_logs_that_fit_are_kept_and_attempts_never_mix():
    app = App()

    @app.use_case(keep_logs=True)
    async def chatty(fire):
        for number in range(400):
            log.warning("%s %d %s", fire.target, number, "." * 100)
            await asyncio.sleep(0)

    with Simulation(app) as sim:
        for target in "AB":
            app.schedule_after(0, chatty, target=target)
        sim.advance(0)
        for firing in app.firings():
            note, *lines = firing.logs.splitlines()
            assert note == f"[{400 - len(lines)} earlier left out]"
            assert sum(map(len, lines)) <= LONGEST_LOGS
            assert all(f"shop: {firing.target} " in line for line in lines)


def opens():
    yield {"pid": os.getpid()}


def binds(fire):
    fire.state["hook"] = os.getpid()
    yield


def isolated(fire, how: str):
    log.warning("doing %s", how)
    if how != "return":
        raise {"fail": Fail("no"), "skip": Skip("done"), "snooze": Snooze("1h", "busy")}[how]
    return [os.getpid(), fire.state["pid"], fire.state["hook"]]


async def isolated_coroutine(fire, how: str):
    return isolated(fire, how)


@pytest.mark.parametrize("function", [isolated, isolated_coroutine])
def test_an_isolated_child_has_it_all(function):
    app = App()
    app.lifespan(opens)
    app.around_attempt(binds)
    app.use_case(function, isolation="process", keep_result=True, keep_logs=True, retry=Retry(3))
    with Simulation(app, concurrency=1) as sim:
        for how in ("fail", "skip", "snooze", "return"):
            app.schedule_after(0, function, input={"how": how})
        sim.advance("1m")
        failed, skipped, snoozed, returned = app.firings()
    assert (failed.status, failed.reason) == ("dead", "no") and "in isolated" in failed.error
    assert (skipped.status, skipped.reason) == ("skipped", "done")
    assert (snoozed.status, snoozed.attempts, snoozed.reason) == (
        "pending",
        0,
        "snoozed for 1h: busy",
    )
    assert len(set(returned.result)) == 1 and os.getpid() not in returned.result
    assert failed.logs.endswith("shop: doing fail")


def test_isolated_work_is_refused_if_a_child_cannot_find_a_hook():
    app = App()
    app.use_case(isolated, isolation="process")

    @app.lifespan
    def nested():
        yield

    with pytest.raises(DefinitionError, match="nested must run there too"):
        Simulation(app).__enter__()


def test_make_fire_stands_in_for_a_real_one():
    fire = make_fire(
        "2026-07-01T12:00:00Z", target=7, tz="Asia/Tokyo", state={"a": 1}, connection=1
    )
    assert (fire.id, fire.local.hour, fire.tenant.id) == ("test@20260701T120000Z/7", 21, "7")
    fire.require_tenant(7)
    with pytest.raises(PermissionError):
        fire.require_tenant(8)
    with fire.transaction() as connection:
        assert (connection, fire.state, fire.completed) == (1, {"a": 1}, False)
    asyncio.run(fire.aio.complete(None))
    assert fire.completed
