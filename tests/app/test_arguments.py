from datetime import timedelta

import pytest

from duetime import App, DefinitionError, Retry
from duetime.errors import UsageError, needs_extra
from duetime.testing import Simulation


def job(): ...


def test_a_function_stands_for_its_one_schedule():
    app = App()
    app.schedule("every day", name="nightly")(job)
    with Simulation(app, start="2026-01-05T12:00:00Z"):
        assert app.fire(job) == {"completed": 1}
        assert app.backfill(job, "2026-01-04T00:00:00Z", "2026-01-05T00:00:00Z") == 1
        assert app.pause(job)
        assert app.resume(job)
        assert [firing.schedule for firing in app.firings(job)] == ["nightly"] * 2
        assert {entry.schedule for entry in app.ledger(job)} == {"nightly"}


@pytest.mark.parametrize("call", [App.fire, App.pause, App.resume, App.firings, App.ledger])
def test_anything_else_is_refused_in_place_of_a_name(call, sqlite_url):
    app = App(sqlite_url)
    for name in ("a", "b"):
        app.schedule("every day", name=name)(job)
    for given, words in ((job, "one of: a, b"), (print, "no schedule"), (5, "not by int")):
        with pytest.raises(UsageError, match=words):
            call(app, given)


def test_a_bad_setting_is_named():
    with pytest.raises(UsageError, match="db must be text or a path, not int"):
        App(db=5)
    with pytest.raises(DefinitionError, match=r"^keep_finished: "):
        App(keep_finished="long")
    with pytest.raises(DefinitionError, match=r"^delay: "):
        Retry(delay=-1)


def test_advice_on_an_extra_also_suits_a_clone():
    with pytest.raises(UsageError, match=r'"\.\[web\]"'), needs_extra("web", "the dashboard"):
        raise ImportError


def test_rescheduling_takes_text_with_a_unit_as_a_delay():
    app = App()
    with Simulation(app) as sim:
        timer = app.schedule_after("1h", "elsewhere")
        assert timer.reschedule("10m")
        assert timer.scheduled_time == sim.now.timestamp() + 600
        for number in (600, "600"):
            assert timer.reschedule(number)
            assert timer.scheduled_time == 600
        with pytest.raises(UsageError, match="For a delay"):
            timer.reschedule("soon")


def test_an_instant_at_the_very_start_is_not_owed_and_a_global_stagger_is_a_fixed_delay():
    app = App()
    app.schedule("every day", stagger="1h")(job)
    with Simulation(app, start="2026-01-01T00:00:00Z") as sim:
        sim.advance("2d1h")
        firings = list(app.firings())
    assert [firing.at.day for firing in firings] == [2, 3]
    [delay] = {firing.due_at - firing.at for firing in firings}
    assert timedelta(0) < delay < timedelta(hours=1)
