"""Whatever the command line can do, Python can."""

import asyncio
from datetime import UTC, datetime

import pytest

from duetime import App
from duetime.errors import UsageError
from duetime.testing import Simulation

START = "2026-01-01T12:00:00Z"


def day(number, hour=0):
    return datetime(2026, 1, number, hour, tzinfo=UTC)


def tidy(): ...


def remind(): ...


def fail():
    raise RuntimeError("no luck")


def test_firings_are_filtered_ordered_and_limited_by_instant(app, db):
    app.schedule("every day at 10:00", tz="Pacific/Kiritimati")(tidy)
    app.use_case(remind)

    def instants(*given, **filters):
        return [firing.at for firing in app.firings(*given, **filters)]

    with Simulation(app, START, db=db) as sim:
        late = app.schedule_at(day(9), remind, key=7)
        app.schedule_at(day(2), remind)
        sim.advance("2d9h")
        # Its key is lower than that of the firing before it, whose wall time is 14 hours ahead.
        app.fire(tidy, extra=True)
        assert instants(tidy, newest_first=True, limit=1) == [day(3, 21)]
        assert instants(tidy, limit=2) == [day(1, 20), day(2, 20)]
        assert instants(tidy, since=day(2, 20), until=day(3, 20)) == [day(2, 20), day(3, 20)]
        assert instants(tidy, None, "completed", until=day(3), newest_first=True, limit=9) == [
            day(2, 20),
            day(1, 20),
        ]
        assert instants(newest_first=True, limit=2) == [day(9), day(3, 21)]
        assert instants(remind) == [day(2), day(9)]
        assert instants(limit=0) == []
        assert list(app.firings(key=7)) == [app.firing(late.id)]
        with pytest.raises(UsageError, match="limit must be"):
            app.firings(limit=-1)


def test_a_key_asks_for_the_timers_of_a_function_that_a_schedule_runs_too():
    app = App()
    app.schedule("every day")(tidy)
    with Simulation(app):
        timer = app.schedule_after("1h", tidy, key="k")
        assert [firing.id for firing in app.firings(tidy, key="k")] == [timer.id]
        assert list(app.firings(tidy)) == []


def test_reading_creates_no_database(tmp_path):
    app = App(tmp_path / "absent.db", migrate=False)
    app.schedule("every day")(tidy)
    assert app.firing("tidy@20260101T000000") is app.firing("nonsense") is None
    assert [(each.name, each.paused) for each in app.schedules()] == [("tidy", None)]
    assert app.next(tidy, count=2, after=START) == [day(2), day(3)]
    assert app.why(tidy).verdict == "not_owed"
    assert [finding.code for finding in app.report().findings] == ["no_database"]
    forecast = app.simulate(START, day(5), outages=[(day(1, 13), day(3, 1))], against=App())
    assert [(each.firings, each.dropped) for each in forecast.schedules] == [(3, 1)]
    assert [change.schedule for change in forecast.changes] == ["tidy"]
    assert list(tmp_path.iterdir()) == []
    assert (app.migrate(), app.migrate()) == (True, False)


def test_dead_letters_are_explained_retried_and_cancelled(app, db):
    app.schedule("every day")(fail)
    with Simulation(app, START, db=db) as sim:
        sim.advance("2d")
        answer = app.why(fail, at=day(2))
        assert (answer.verdict, answer.firing.at) == ("failed", day(2))
        [attempt] = app.attempts(answer.firing.id)
        assert "no luck" in attempt.error
        assert asyncio.run(app.aio.cancel_firing(answer.firing.id)).status == "cancelled"
        assert app.retry_dead(fail) == 1
        assert app.rewind(fail) is None
        with pytest.raises(UsageError, match="Did you mean fail"):
            app.retry_dead("fial")
        with pytest.raises(UsageError, match="still declared"):
            app.retire(fail)


def test_a_schedule_that_is_gone_is_retired(app, db):
    old = App()
    old.schedule("every day")(tidy)
    with Simulation(old, START, db=db):
        old.fire(tidy, detach=True)
    assert app.retire("tidy") == 1


def test_check_returns_mistakes_and_warnings(tmp_path):
    app = App()
    (tmp_path / "table").write_text("0 3 * * * root true\n")
    app.load_crontab(tmp_path / "table")
    assert [problem.warning for problem in app.check()] == [True]
    app.schedule("every blue moon")(tidy)
    assert not all(problem.warning for problem in app.check())


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("nonsense", "looks like timer-"),
        ("tidy", "app.why"),
        ("tidy@20260101T000000", "app.firing"),
    ],
)
def test_what_cannot_be_a_timers_id_is_not_taken_for_one(given, advice, sqlite_url, caplog):
    app = App(sqlite_url)
    app.schedule("every day")(tidy)
    with pytest.raises(UsageError, match=f"'{given}' .*{advice}"):
        app.status(given)
    assert (app.cancel(given), app.reschedule(given, "1h"), app.cancel(None)) == (False,) * 3
    assert [advice in message for message in caplog.messages] == [True, True]
    assert app.status("timer-1-000000000000") == "cancelled"
