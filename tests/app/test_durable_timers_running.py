"""What a runner does with a timer."""

import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest

from duetime import App, Retry
from duetime.testing import Simulation
from tests.support import callers
from tests.support.fires import eventually

INPUT = {
    "when": datetime(2026, 7, 1, 2, 30, 0, 7, tzinfo=ZoneInfo("Europe/Berlin")),
    "day": date(2026, 2, 28),
    "wait": timedelta(days=3, microseconds=1),
    "id": UUID(int=7),
    "price": Decimal("1.10"),
    "nested": [{"$decimal": "text", "big": 2**70, "at": [datetime(2026, 1, 1, tzinfo=UTC)]}],
    "text": "'); DROP TABLE duetime_firings; -- :now_ %s \0 \\u0000 é 🕰",
}


def test_input_makes_the_round_trip_alone_and_in_a_batch(app, db):
    seen, target = [], 'it\'s 100% "é" \\'
    app.use_case(lambda fire, **input: seen.append((fire.target, input)), name="look")
    with Simulation(app, db=db) as sim:
        app.schedule_after("1s", "look", input=INPUT, target=target)
        with app.batch() as batch:
            batch.schedule_after("1s", "look", input=INPUT, target=target)
        sim.advance("1s")
    assert seen == [(target, INPUT)] * 2
    assert str(seen[1][1]["price"]) == "1.10"


def test_input_is_converted_by_the_annotations(app, db):
    seen = []

    @app.use_case
    def look(wait: timedelta, id: UUID, price: Decimal):
        seen.extend([wait, id, price])

    with Simulation(app, db=db) as sim:
        app.schedule_after(0, look, input={"wait": "2h", "id": str(UUID(int=7)), "price": "1.10"})
        sim.advance(0)
    assert seen == [timedelta(hours=2), UUID(int=7), Decimal("1.10")]


def test_a_timer_is_retried_then_dead_then_retried_by_hand(app, db):
    attempts, letters = [], []
    app.on_dead_letter(letters.append)

    @app.use_case(retry=Retry(max_attempts=3, backoff="fixed", delay="1m"))
    def flaky(fire):
        attempts.append((fire.id, fire.at, fire.schedule, sim.now.minute))
        if len(attempts) <= 3:
            raise ConnectionError("the bank is down")

    with Simulation(app, db=db) as sim:
        start, timer = sim.now, app.schedule_after(0, flaky, name="charge")
        sim.advance("60d")
        assert attempts == [(timer.id, start, None, minute) for minute in range(3)]
        [dead] = app.firings(status="dead")
        assert (dead.id, dead.use_case, dead.name, dead.attempts) == (
            timer.id,
            "flaky",
            "charge",
            3,
        )
        assert "the bank is down" in dead.error
        assert letters == [dead]
        app.retry(timer.id)
        sim.advance("1s")
        assert timer.status == "completed"


def test_a_timer_has_its_use_cases_timeout(app, db):
    @app.use_case(timeout="1m", retry=Retry(on_failure="discard"))
    async def slow():
        await sim.sleep("1h")

    with Simulation(app, db=db) as sim:
        app.schedule_after(0, slow)
        sim.advance("2m")
        assert [(f.status, f.error) for f in app.firings()] == [("failed", "timed out after 1m")]


def test_an_overdue_timer_runs_and_its_history_is_pruned_in_time(app, db):
    app.use_case(lambda: None, name="ring")
    with Simulation(app, db=db) as sim:
        app.schedule_after("1h", "ring")
        sim.outage("90d")
        sim.advance("6d")
        assert [firing.status for firing in app.firings()] == ["completed"]
        sim.advance("2d")
        assert list(app.firings()) == []


def test_a_timer_acts_for_its_own_tenant_unless_elevated(app, db):
    def touch(fire):
        fire.require_tenant("acme")

    app.use_case(touch)
    app.use_case(lambda fire: touch(fire), name="touch_any", run_as_sudo=True)
    with Simulation(app, db=db) as sim:
        own = app.schedule_after(0, touch, target="tenant:acme")
        other = app.schedule_after(0, touch, target="tenant:zenith")
        elevated = app.schedule_after(0, "touch_any", run_as_sudo=True)
        sim.advance(0)
        assert [own.status, other.status, elevated.status] == ["completed", "dead", "completed"]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [({}, "run_as_sudo"), ({"run_as_sudo": True, "input": {"colour": 1}}, "colour")],
)
def test_the_runner_checks_what_a_caller_by_name_could_not(app, db, keys, complaint):
    ran = []
    app.use_case(lambda: ran.append(1), name="purge", run_as_sudo=True, retry=Retry(5))
    App(db=db).schedule_at(0, "purge", **keys)
    with Simulation(app, db=db) as sim:
        sim.advance("1h")
        [firing] = app.firings()
    assert (firing.status, firing.attempts, ran) == ("dead", 1, [])
    assert complaint in firing.error


def test_a_timer_waits_for_a_runner_that_declares_its_use_case(app, db):
    with Simulation(app, db=db) as sim:
        timer = app.schedule_after(0, "ring")
        sim.advance("1d")
        assert timer.is_pending()
        app.use_case(lambda: None, name="ring")
        sim.advance("1s")
        assert timer.status == "completed"


def test_removing_a_tenant_cancels_its_timers(app):
    app.tenants.add_many(["acme", "zenith"])
    targets = ("tenant:acme", "tenant:zenith", "acme")
    timers = [app.schedule_after("1h", "ring", target=target) for target in targets]
    app.tenants.remove("acme")
    assert [timer.status for timer in timers] == ["cancelled", "pending", "pending"]


def test_a_runner_notices_the_timer_of_a_process_that_only_schedules(app, db):
    seen = []
    app.use_case(lambda n: seen.append(n), name="note")
    program = (
        "import sys, threading, duetime\n"
        "duetime.App(db=sys.argv[1]).schedule_after(0, 'note', input={'n': 7})\n"
        "assert not any(t.name.startswith('duetime-') for t in threading.enumerate())"
    )
    with app.running():
        subprocess.run([sys.executable, "-c", program, db], check=True)
        assert eventually(lambda: seen) == [7]


def test_a_timer_runs_only_once_its_transaction_commits(app, db):
    seen = []
    app.use_case(lambda: seen.append(callers.run(db, "SELECT id FROM offers")), name="look")
    callers.run(db, "CREATE TABLE offers (id INTEGER)")
    with app.running():
        with callers.driver(db) as connection:
            app.schedule_after(0, "look", connection=connection)
            connection.execute("INSERT INTO offers VALUES (7)")
        assert eventually(lambda: seen) == [[7]]


def test_when_cancels_race_claims_each_has_exactly_one_winner(app):
    ran, cancelled, timers = [], set(), []

    @app.use_case
    def ring(fire):
        ran.append(fire.id)

    with app.running(concurrency=2):
        # Until each side has won often.
        while min(len(ran), len(cancelled)) < 50:
            with app.batch() as batch:
                wave = [batch.schedule_after(0, ring) for _ in range(30)]
            timers += wave
            cancelled |= {timer.id for timer in reversed(wave) if timer.cancel()}
        eventually(lambda: len(ran) + len(cancelled) >= len(timers))
    assert sorted([*ran, *cancelled]) == sorted(timer.id for timer in timers)
    assert {firing.id for firing in app.firings(status="cancelled")} == cancelled


def test_a_running_timer_can_be_neither_cancelled_nor_moved(app, db):
    app.use_case(lambda: sim.sleep("1h"), name="slow")
    with Simulation(app, db=db) as sim:
        timer = app.schedule_after(0, "slow", target="t")
        sim.advance("1m")
        assert timer.status == "running"
        assert not (timer.cancel() or app.cancel_target("t") or timer.reschedule(timedelta(1)))
        sim.advance("1h")
        assert timer.status == "completed"
