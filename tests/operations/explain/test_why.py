import pytest

from duetime import App, Retry, Status, Target
from duetime.errors import UsageError
from duetime.operations.actions.control import retire
from duetime.operations.explain.why import explain
from duetime.testing import Simulation
from duetime.times import format_time, parse_time

TENANTS = [f"t{number}" for number in range(40)]


def why(app, name, at=None, target=None):
    """`at` is a day and a time in January 2026."""
    return explain(app._context, name, at and parse_time(f"2026-01-{at}:00Z"), target)


def verdict(*arguments):
    answer = why(*arguments)
    return answer.verdict + (f" for {answer.waiting_for}" if answer.waiting_for else "")


def declare(app, name, cadence="every day at 03:00", **keys):
    app.schedule(cadence, name=name, **keys)(lambda: None)


def test_each_part_of_a_schedules_life_has_its_answer(app, db):
    declare(app, "nightly")
    with Simulation(app, "2026-01-02T00:00:00Z", db=db) as sim:
        sim.advance("1d")
        sim.outage("2d")
        assert verdict(app, "nightly", "03T03:00") == "waiting for runner"
        assert "will drop it" in why(app, "nightly", "03T03:00").message
        assert "will drop it" not in why(app, "nightly", "04T03:00").message
        sim.advance("1m")
        app.pause("nightly", reason="audit")
        sim.advance("1d")
        assert verdict(app, "nightly") == "waiting for pause"
        app.resume("nightly")
        sim.advance("1m")
        assert [verdict(app, "nightly", f"0{day}T03:00") for day in range(1, 7)] == [
            *("not_owed", "completed", "dropped", "completed", "dropped", "waiting for future")
        ]
        assert "on_misfire run_once" in why(app, "nightly", "03T03:00").message
        paused = why(app, "nightly")
        assert "audit" in paused.message
        assert paused.dropped[0].actor in paused.message
        app.fire("nightly", at="2026-01-05T03:00:00Z")
        assert why(app, "nightly").verdict == "completed"
        assert "by hand" in why(app, "nightly").message


def test_an_instant_is_judged_under_the_revision_in_force_then(app, db):
    old = App()
    declare(old, "nightly")
    with Simulation(old, db=db) as sim:
        sim.advance("36h")
    declare(app, "nightly", "every day at 02:00", enabled=False)
    with Simulation(app, "2026-01-02T12:00:00Z", db=db) as sim:
        assert format_time(why(app, "nightly").at) == "2026-01-02T03:00:00Z"
        sim.advance("1d")
        assert verdict(app, "nightly", "02T03:00") == "completed"
        assert verdict(app, "nightly", "02T02:00") == "not_an_instant"
        assert verdict(app, "nightly", "03T02:00") == "disabled"
        nearest = map(format_time, why(app, "nightly", "02T20:00").nearest)
        assert list(nearest) == ["2026-01-02T03:00:00Z", "2026-01-03T02:00:00Z"]
    bare = App()
    with Simulation(bare, "2026-01-04T00:00:00Z", db=db):
        retire(bare._context, "nightly", "ops")
        assert "retired" in why(bare, "nightly", "05T02:00").message
        assert verdict(bare, "nightly", "01T03:00") == "completed"


def test_a_failing_instant_waits_for_its_retry_and_then_is_failed(app, db):
    @app.schedule("every day at 03:00", retry=Retry(max_attempts=2, delay="1h"))
    def flaky():
        raise RuntimeError("no card")

    with Simulation(app, db=db) as sim:
        sim.advance("3h30m")
        assert verdict(app, "flaky") == "waiting for retry"
        assert "2026-01-01T04:00:00Z" in why(app, "flaky").message
        sim.advance("1h")
        answer = why(app, "flaky")
        assert (answer.verdict, len(answer.attempts)) == ("failed", 2)
        assert "RuntimeError: no card" in answer.message


@pytest.mark.parametrize(
    ("keys", "second"),
    [
        ({"on_overlap": "skip"}, "skipped"),
        ({"on_overlap": "queue"}, "waiting for overlap"),
        ({"on_overlap": "allow", "max_concurrency": 1}, "waiting for slot"),
    ],
)
def test_an_instant_behind_a_running_one(app, db, keys, second):
    app.schedule("every 1h", name="slow", **keys)(lambda: sim.sleep("3h"))
    with Simulation(app, db=db) as sim:
        sim.advance("2h")
        assert verdict(app, "slow", "01T01:00") == "running"
        assert verdict(app, "slow", "01T02:00") == second


def test_old_history_is_said_to_be_pruned(app, db):
    declare(app, "nightly")
    with Simulation(app, db=db) as sim:
        sim.advance("10d")
        assert verdict(app, "nightly", "01T03:00") == "pruned"
        assert verdict(app, "nightly", "09T03:00") == "completed"


def test_a_fan_out_is_counted_and_its_failures_named(app, db):
    @app.schedule("every day at 03:00", scope="per_tenant", stagger="1h")
    def bill(fire):
        assert fire.target != "t7"

    with Simulation(app, db=db) as sim:
        app.tenants.add_many(map(Target, TENANTS))
        sim.advance("3h30m")
        midway = why(app, "bill")
        assert (midway.waiting_for, sum(midway.counts.values())) == ("stagger", 40)
        waiting = [id for id in TENANTS if verdict(app, "bill", None, id) == "waiting for stagger"]
        assert 0 < len(waiting) == midway.counts[Status.PENDING] < 40
        sim.advance("1h")
        app.tenants.add("late")
        app.tenants.remove("t1")
        answer = why(app, "bill")
        assert answer.verdict == "incomplete"
        assert answer.counts == {Status.COMPLETED: 39, Status.DEAD: 1}
        assert [firing.target for firing in answer.not_completed] == ["t7"]
        assert verdict(app, "bill", None, "late") == "not_owed"
        assert verdict(app, "bill", None, "t1") == "completed"
        sim.advance("1d")
        assert "removed" in why(app, "bill", None, "t1").message
        with pytest.raises(UsageError, match="no tenant 'typo'"):
            why(app, "bill", None, "typo")


def test_the_part_of_a_fan_out_that_an_outage_covered(app, db):
    declare(app, "bill", scope="per_tenant", stagger="1h", on_misfire="skip")
    with Simulation(app, db=db) as sim:
        app.tenants.add_many(map(Target, TENANTS))
        sim.advance("3h15m")
        sim.outage("30m")
        sim.advance("1h")
        ran = {firing.target for firing in app.firings()}
        assert 0 < len(ran) < 40
        for id in TENANTS:
            assert verdict(app, "bill", None, id) == ("completed" if id in ran else "dropped")
        assert verdict(app, "bill") == "incomplete"
        app.fire("bill")
        assert verdict(app, "bill") == "completed"


def test_tenants_have_their_own_instants_even_after_a_move(app, db):
    declare(app, "bill", scope="per_tenant", tz="target", stagger="1m")
    with Simulation(app, db=db) as sim:
        app.tenants.add_many([Target("berlin", "Europe/Berlin"), Target("ny", "America/New_York")])
        sim.advance("3h")
        assert format_time(why(app, "bill").at) == "2026-01-01T02:00:00Z"
        assert why(app, "bill").counts == {Status.COMPLETED: 1}
        assert verdict(app, "bill", "01T02:00", "ny") == "not_an_instant"
        app.tenants.add("berlin", "America/New_York")
        sim.advance("12h")
        assert verdict(app, "bill", "01T02:00", "berlin") == "completed"
        assert "change of zone" in why(app, "bill", "01T08:00", "berlin").message


def test_an_instant_that_a_gap_moved(app, db):
    declare(app, "nightly", "every day at 02:30", tz="Europe/Berlin")
    with Simulation(app, "2026-03-29T00:00:00Z", db=db) as sim:
        sim.advance("2h")
        assert why(app, "nightly").firing.id == "nightly@20260329T023000"


def test_it_answers_without_a_database_and_makes_none(tmp_path):
    app = App(db=tmp_path / "none.db")
    declare(app, "nightly")
    assert verdict(app, "nightly") == "not_owed"
    assert explain(app._context, "nightly", parse_time("2999-01-01T03:00Z")).waiting_for == "future"
    with pytest.raises(UsageError, match="Did you mean nightly"):
        why(app, "nihgtly")
    with pytest.raises(UsageError, match="global"):
        why(app, "nightly", None, "acme")
    assert not list(tmp_path.iterdir())
