"""`put_many` with recurrences that are marked as paused."""

import pytest

from duetime import App, Recurrence
from duetime.testing import Simulation


@pytest.fixture
def app():
    app = App()
    app.schedule(name="send", scope="per_recurrence", on_misfire="run_all")(lambda: None)
    return app


@pytest.fixture
def sim(app, db):
    with Simulation(app, db=db) as sim:
        yield sim


def put(app, *keys, paused):
    return app.recurrences.put_many("send", [Recurrence(k, "hourly", paused=paused) for k in keys])


def hours_run(app, key):
    return [each.at.hour for each in app.firings("send", target=key, status="completed")]


def test_new_known_and_removed_ones_are_held_until_resumed(app, sim):
    put(app, "known", "removed", paused=False)
    sim.advance("90m")
    app.recurrences.remove("send", "removed")
    assert put(app, "new", "known", "removed", paused=True) == 2
    sim.advance("2h")
    put(app, "new", "known", paused=False)
    sim.advance("1h")
    assert [each.paused for each in app.recurrences.list()] == [True] * 3
    assert (hours_run(app, "new"), hours_run(app, "known")) == ([], [1])
    assert app.why("send", target="new").waiting_for == "pause"
    app.recurrences.resume("send", "new", catch_up=True)
    app.recurrences.resume("send", "known", catch_up=False)
    sim.advance("1h")
    assert (hours_run(app, "new"), hours_run(app, "known")) == ([2, 3, 4, 5], [1, 5])


def test_a_listing_put_again_changes_nothing(app, sim):
    put(app, "a", "b", paused=True)
    listed = list(app.recurrences.list())
    assert app.recurrences.put_many("send", listed) == 0
    assert list(app.recurrences.list()) == listed
    [entry] = [each for each in app.ledger() if each.kind == "paused"]
    assert entry.actor and "a" in entry.detail and "b" in entry.detail
    with pytest.raises(ValueError, match="paused is True or False"):
        put(app, "c", paused="false")
