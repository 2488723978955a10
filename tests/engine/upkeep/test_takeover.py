from contextlib import contextmanager

import psycopg
import pytest

from duetime import App, Target
from duetime.engine.planning import expander
from duetime.errors import StoreUnavailable
from duetime.store.states import State
from duetime.store.store import Store
from tests.support.simulating import outcomes

ONCE = "1 0 * * *"


def app_with(work, cadence=ONCE, **options):
    app = App()
    app.schedule(cadence, name="job", **options)(work)
    return app


def attempts_of(fleet):
    with fleet.store.read() as tx:
        return [a.outcome for seq in tx.history.matching() for a in tx.history.attempts(seq)]


@pytest.mark.parametrize(
    ("on_crash", "status", "reruns"),
    [("rerun", "completed", 1), ("dead_letter", "dead", 0), ("discard", "failed", 0)],
)
def test_a_silent_runners_firing_follows_on_crash(fleet, on_crash, status, reruns):
    seen = []
    silent = fleet.start(app_with(fleet.hold, on_crash=on_crash))
    app = app_with(lambda fire: seen.append((fire.id, fire.attempt)), on_crash=on_crash)
    other = fleet.start(app)
    fleet.advance(30, silent, other)
    fleet.advance(30, other)
    assert outcomes(app) == [("00:01", "running")]
    fleet.advance(10, other)
    (firing,) = app.firings()
    assert (firing.status, seen) == (status, [(firing.id, 1)] * reruns)
    assert attempts_of(fleet) == ["crashed"]


def test_work_runs_again_if_a_failover_loses_its_transaction(fleet):
    tokens = []

    def work(fire):
        with fleet.store.read() as tx:
            tokens.append(tx.session.value("SELECT token FROM duetime_firings"))
        with fire.transaction() as connection:
            connection.execute("INSERT INTO effects VALUES (1)")
        if len(tokens) == 1:
            with fleet.store.transaction() as tx:
                tx.session.run("DELETE FROM effects")
                undo = f"UPDATE duetime_firings SET state = {State.RUNNING}, token = :token"
                tx.session.run(undo, token=tokens[0])

    with fleet.store.transaction() as tx:
        tx.session.run("CREATE TABLE effects (n INTEGER)")
    app = app_with(work)
    fleet.advance(60, fleet.start(app))
    assert outcomes(app) == [("00:01", "completed")]
    with fleet.store.read() as tx:
        assert tx.session.value("SELECT count(*) FROM effects") == 1


def test_a_runner_that_wakes_from_a_freeze_changes_nothing(fleet, caplog):
    def work(fire):
        fleet.hold()
        with fire.transaction() as connection:
            connection.execute("INSERT INTO effects VALUES (1)")

    with fleet.store.transaction() as tx:
        tx.session.run("CREATE TABLE effects (n INTEGER)")
    frozen, other = fleet.start(app_with(work)), fleet.start(app := app_with(lambda: 1 / 0))
    fleet.advance(30, frozen)
    fleet.advance(60, other)
    fleet.gate.set()
    fleet.advance(10, frozen)
    assert outcomes(app) == [("00:01", "dead")]
    assert attempts_of(fleet) == ["crashed", "failed"]
    assert "taken over by another runner" in caplog.text
    with fleet.store.read() as tx:
        assert tx.session.rows("SELECT * FROM effects") == []
        assert len(tx.runners.all()) == 2


def test_after_an_outage_that_silenced_everyone_takeover_waits_one_lease(fleet):
    busy, other = fleet.start(app_with(fleet.hold)), fleet.start(app := app_with(lambda: None))
    fleet.advance(30, busy, other)
    fleet.clock.advance("10m")
    fleet.advance(40, other)
    assert outcomes(app) == [("00:01", "running")]
    fleet.advance(10, other)
    assert outcomes(app) == [("00:01", "completed")]


def test_five_crashes_make_a_dead_letter_and_take_no_other_firing_along(fleet):
    def crashing_app():
        app = App()
        app.use_case(fleet.hold, name="work")
        return app

    fleet.start(app := crashing_app()).stop()
    onlooker = fleet.start(App())
    for name in ("poison", "bystander"):
        app.schedule_after(0, "work", name=name)
    started = []
    for _ in range(5):
        doomed = fleet.start(crashing_app())
        fleet.settle(doomed)
        fleet.advance(40, onlooker)
        started.append(sorted(attempt.claim.seq for attempt in doomed.pool.attempts()))
    assert started == [[1, 2], [1, 2], [1], [1], [1]]
    healthy = App()
    healthy.use_case(lambda: None, name="work")
    fleet.advance(40, fleet.start(healthy))
    assert {f.name: f.status for f in app.firings()} == {"poison": "dead", "bystander": "completed"}


def test_max_concurrency_and_overlap_hold_across_runners(fleet):
    def declare():
        app = app_with(fleet.hold, "every 10s", on_overlap="allow", max_concurrency=3)
        app.schedule("every 10s", name="alone", on_overlap="queue")(fleet.hold)
        return app

    runners = [fleet.start(app := declare(), concurrency=2) for _ in range(3)]
    fleet.advance(80, *runners)
    assert sorted(f.schedule for f in app.firings(status="running")) == ["alone"] + ["job"] * 3


def test_any_runner_carries_on_an_expansion(fleet, monkeypatch):
    monkeypatch.setattr(expander, "TARGETS_AT_ONCE", 7)
    seen = []
    app = app_with(lambda fire: seen.append(fire.target), scope="per_tenant", stagger=0)
    crashing, other = fleet.start(app), fleet.start(app)
    app.tenants.add_many(Target(str(n)) for n in range(50))
    fleet.clock.advance(30)
    crashing.planner.step()
    crashing.expander.step()
    assert len(list(app.firings())) == 7
    fleet.advance(10, other)
    assert sorted(map(int, seen)) == list(range(50))


@contextmanager
def losing_answers(fleet, monkeypatch):
    @contextmanager
    def commits_but_loses_the_answer(*_):
        with Store.transaction(fleet.store) as tx:
            yield tx
        raise StoreUnavailable("the connection dropped")

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(fleet.store, "transaction", commits_but_loses_the_answer)
        yield


def test_a_claim_whose_commit_was_never_answered_is_handed_back(fleet, monkeypatch):
    runner = fleet.start(app := app_with(lambda: None))
    fleet.clock.advance(30)
    runner.heartbeat.step()
    runner.planner.step()
    with losing_answers(fleet, monkeypatch):
        runner.dispatcher.step()
    assert outcomes(app) == [("00:01", "running")]
    fleet.settle(runner)
    assert [(f.status, f.attempts) for f in app.firings()] == [("completed", 1)]


def test_what_was_claimed_ahead_and_not_started_is_handed_back(fleet):
    app = App()
    app.use_case(lambda slow=False: slow and fleet.hold(), name="work")
    runner = fleet.start(app, concurrency=1)
    app.schedule_after(0, "work")
    fleet.settle(runner)
    for slow in (True, False, False):
        app.schedule_after(0, "work", input={"slow": slow})
    fleet.settle(runner)
    assert len(list(app.firings(status="running"))) == 3
    fleet.clock.advance("100ms")
    runner.watchdog.step()
    fleet.settle(runner)
    assert [(f.status, f.attempts) for f in app.firings()][1:] == [
        ("running", 1),
        ("pending", 0),
        ("pending", 0),
    ]


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_a_row_that_a_caller_has_locked_holds_up_no_other_record(fleet, db):
    app = App()
    app.use_case(fleet.hold, name="work")
    runner = fleet.start(app)
    held, other = (app.schedule_after(0, "work") for _ in range(2))
    fleet.settle(runner)
    with psycopg.connect(db) as caller:
        caller.execute("SELECT 1 FROM duetime_firings WHERE seq = 1 FOR UPDATE")
        fleet.gate.set()
        fleet.settle(runner)
        assert (held.status, other.status) == ("running", "completed")
    fleet.settle(runner)
    assert [firing.attempts for firing in app.firings(status="completed")] == [1, 1]


def test_a_dead_letter_is_announced_though_its_commit_went_unanswered(fleet, monkeypatch):
    app, announced = App(), []
    app.use_case(lambda: 1 / 0, name="work")
    app.on_dead_letter(announced.append)
    runner = fleet.start(app)
    app.schedule_after(0, "work")
    runner.dispatcher.step()
    runner.pool.wait_until_idle(60)
    with losing_answers(fleet, monkeypatch):
        runner.recorder.step()
    fleet.settle(runner)
    assert len(announced) == 1


def test_a_firing_that_a_crash_left_parked_behind_nothing_is_freed(fleet):
    runner = fleet.start(app := app_with(lambda: None, on_overlap="queue"))
    fleet.clock.advance(30)
    runner.heartbeat.step()
    runner.planner.step()
    with fleet.store.transaction() as tx:
        tx.claims.park([1])
    runner.settle(lambda: False)
    assert outcomes(app) == [("00:01", "pending")]
    fleet.settle(runner)
    assert outcomes(app) == [("00:01", "completed")]


def test_a_claim_that_commits_once_the_runner_is_stopping_starts_nothing(fleet):
    ran = []
    runner = fleet.start(app := app_with(lambda: ran.append(1), on_crash="dead_letter"))
    fleet.clock.advance(30)
    runner.heartbeat.step()
    runner.planner.step()
    runner.pool.is_closed = True
    runner.dispatcher.step()
    runner.stop()
    assert (ran, [(f.status, f.attempts) for f in app.firings()]) == ([], [("pending", 0)])
