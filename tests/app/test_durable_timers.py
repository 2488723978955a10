"""The verbs: handles, keys, moving, cancelling, batches, and what is refused at the call."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from duetime import App, DuetimeError, Retry
from duetime.errors import UsageError
from duetime.testing import Simulation

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


@pytest.fixture
def sim(app, db):
    with Simulation(app, "2026-01-01T00:00:00Z", db=db) as sim:
        yield sim


@pytest.fixture
def rang(app):
    """The instants at which the use case `ring` has run."""
    instants = []
    app.use_case(lambda fire: instants.append(fire.at), name="ring")
    return instants


def test_a_handle_describes_its_timer(app, rang, sim):
    at = app.schedule_at(NOON, "ring", target=7, name="bell", metadata={"on": NOON})
    after = app.schedule_after("12h", "ring")
    assert (at.target, at.name, at.metadata, at.clock_kind) == ("7", "bell", {"on": NOON}, "unix")
    assert (after.target, after.name, after.metadata) == (None, None, None)
    assert after.clock_kind == "runtime"
    assert at.scheduled_time == after.scheduled_time == NOON.timestamp()
    sim.advance("11h59m59s")
    assert at.is_pending() and not rang
    sim.advance("1s")
    assert (at.status, app.status(after.id), rang) == ("completed", "completed", [NOON, NOON])
    assert not at.cancel() and not at.reschedule(NOON)


def test_each_cancel_takes_only_what_it_names(app, rang, sim):
    one = app.schedule_at(NOON, "ring")
    for target in ("a", "a", "b", "c"):
        app.schedule_at(NOON, "ring", target=target)
    app.schedule_after("12h", "ring", target="c")
    app.schedule_at(NOON + timedelta(microseconds=1), "ring", target="c")
    assert (app.pending_count(), app.pending_count("a")) == (7, 2)
    assert [app.cancel(id) for id in (one.id, one, "no such id")] == [True, False, False]
    assert [app.cancel_target("a"), app.cancel_target("a")] == [2, 0]
    assert [app.cancel_at(NOON, "b"), app.cancel_at(NOON)] == [1, 1]
    sim.advance("1d")
    assert (one.status, len(rang)) == ("cancelled", 2)


def test_the_cancels_leave_a_schedules_firings_alone(app, db):
    @app.schedule("every day at 12:00", scope="per_tenant", stagger=0, retry=Retry(2, delay="1h"))
    def bill():
        raise ConnectionError

    with Simulation(app, "2026-01-01T00:00:00Z", db=db) as sim:
        app.tenants.add("acme")
        sim.advance("12h1m")
        [waiting] = app.firings(status="pending")
        assert not app.cancel(waiting.id)
        assert (app.cancel_target("acme"), app.cancel_at(NOON), app.pending_count()) == (0, 0, 0)


def test_a_key_is_held_until_its_timer_is_finished(app, rang, sim):
    first = app.schedule_at(NOON, "ring", key="k", name="first")
    again = app.schedule_after("1s", "ring", key="k", name="second")
    assert (again, again.name, again.scheduled_time) == (first, "first", NOON.timestamp())
    assert app.schedule_after("1s", "another use case", key="k") != first
    sim.advance("1d")
    second = app.schedule_after("1s", "ring", key="k")
    assert second != first and second.cancel()
    assert app.schedule_after("1s", "ring", key="k") != second
    assert rang == [NOON]


def test_a_key_is_held_while_its_timer_runs_or_awaits_a_retry(app, db):
    holders = []

    @app.use_case(retry=Retry(2, delay="1h"))
    def fail():
        holders.append(app.schedule_after("1s", fail, key="k"))
        raise ConnectionError

    with Simulation(app, db=db) as sim:
        timer = app.schedule_after("1s", fail, key="k")
        sim.advance("1m")
        assert [*holders, app.schedule_after("1s", fail, key="k")] == [timer, timer]
        assert timer.cancel()
        sim.advance("2h")
    assert len(holders) == 1


def test_callers_that_race_for_a_key_get_one_timer(app):
    with ThreadPoolExecutor(8) as pool:
        timers = pool.map(lambda n: app.schedule_after("1h", "ring", key=n // 8), range(80))
    assert len(set(timers)) == app.pending_count() == 10


def test_a_key_and_reschedule_make_a_debounce(app, rang, sim):
    for _ in range(12):
        timer = app.schedule_after("90m", "ring", key="k")
        assert timer.reschedule(timedelta(minutes=90))
        sim.advance("1h")
    sim.advance("1d")
    assert rang == [NOON + timedelta(minutes=30)]
    assert timer.scheduled_time == rang[0].timestamp()


def test_a_deadline_can_be_brought_forward_by_id(app, rang, sim):
    assert app.reschedule(app.schedule_after("30d", "ring").id, NOON)
    sim.advance("12h")
    assert rang == [NOON]


def test_a_batch_is_written_when_its_block_ends(app, rang, sim):
    held = app.schedule_after("1h", "ring", key="held")
    with app.batch() as batch:
        timers = [batch.schedule_at(NOON, "ring", key=key) for key in ("held", "new", "new")]
        late = batch.schedule_after("13h", "ring", target="late")
        assert app.pending_count() == 1
        with pytest.raises(UsageError, match="not been written"):
            late.cancel()
    assert timers[0] == held != timers[1] == timers[2]
    assert [firing.id for firing in app.firings(target="late")] == [late.id]
    sim.advance("1d")
    assert [at.hour for at in rang] == [1, 12, 13]
    with pytest.raises(UsageError, match="only inside its block"):
        batch.schedule_after("1h", "ring")


def test_a_batch_that_raises_writes_nothing(app, rang):
    with pytest.raises(ValueError, match="colour"), app.batch() as batch:
        batch.schedule_after("1h", "ring")
        batch.schedule_after("1h", "ring", input={"colour": "red"})
    assert app.pending_count() == 0


def test_each_handle_of_a_long_batch_is_its_own_timers(app):
    with app.batch() as batch:
        timers = {str(n): batch.schedule_after("1h", "ring", target=n) for n in range(5_010)}
    assert {f.target: f.id for f in app.firings()} == {n: t.id for n, t in timers.items()}


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        ({"input": {}}, "offer"),
        ({"input": {"offer": "seven"}}, "offer"),
        ({"input": {"offer": 1, "colour": 2}}, "colour"),
        ({"input": [1]}, "must map names to values"),
        ({"input": {"offer": object()}}, r"input\['offer'\] is of type object"),
        ({"input": {"offer": float("nan")}}, "JSON cannot hold"),
        ({"input": {"offer": NOON.replace(tzinfo=None)}}, "no time zone"),
        ({"use_case": "elsewhere", "input": {"text": "x" * 300_000}}, "larger than 256 KiB"),
        ({"use_case": lambda: None}, "not a use case of this app"),
        ({"use_case": ["expire"]}, "not a use case of this app"),
        ({"use_case": ""}, "a use case's name"),
        ({"when": NOON.replace(tzinfo=None)}, "no time zone"),
        ({"when": float("nan")}, "not a time"),
        ({"target": object()}, "text, a whole number or a UUID"),
        ({"key": "k" * 201}, "1 to 200 characters"),
        ({"name": "a\0b"}, "control characters"),
        ({"metadata": {1, 2}}, "metadata is of type set"),
        ({"run_as_sudo": True}, "this timer has run_as_sudo, but expire does not"),
        ({"use_case": "purge", "input": None}, "purge has run_as_sudo, but this timer does not"),
    ],
)
def test_a_bad_timer_is_refused_before_the_database_is_touched(sqlite_url, wrong, complaint):
    app = App(db=sqlite_url)
    app.use_case(lambda: None, name="purge", run_as_sudo=True)

    @app.use_case
    def expire(offer: int): ...

    with pytest.raises(DuetimeError, match=complaint):
        app.schedule_at(**{"when": NOON, "use_case": expire, "input": {"offer": 1}} | wrong)
    assert not Path(sqlite_url).exists()


@pytest.mark.parametrize("delay", [-1, float("nan"), float("inf"), "soon", None])
def test_a_bad_delay_is_refused(sqlite_url, delay):
    with pytest.raises(ValueError, match="duration"):
        App(db=sqlite_url).schedule_after(delay, "expire")


@pytest.mark.parametrize("status", [None, "completed"])
def test_a_use_cases_timers_are_listed_under_its_queue(app, status):
    for name in ("mail", "sweep"):
        app.use_case(name=name)(lambda: None)
    mail, _ = (app.schedule_after(0, name) for name in ("mail", "sweep"))
    app.run(once=True)
    assert [firing.id for firing in app.firings("timer:mail", status=status)] == [mail.id]
