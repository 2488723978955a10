"""Firings that have failed and wait for another attempt, among those of many targets."""

import pytest

from duetime import App, Retry, Snooze
from duetime.operations.queries import recent
from duetime.testing import Simulation
from tests.support.browsing import visit, words
from tests.support.simulating import simulate

RETRY = Retry(3, "fixed", "30m")
on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


def bill(fire):
    if fire.target == "later":
        raise Snooze("30m")
    assert fire.target == "well"


def test_a_fan_out_tells_its_retries_from_its_other_pending_firings(app):
    app.schedule("every day at 01:00", scope="per_tenant", stagger=0, retry=RETRY)(bill)
    with simulate(app) as sim:
        app.tenants.add_many(["well", "later", "a", "b"])
        sim.advance("65m")
        client = visit(app)
        assert "1 completed 2 retrying 1 pending" in words(client.get("/schedule?name=bill"))
        assert "The latest: retrying." in client.get("/").text
        sim.advance("1h")
        assert "1 completed 2 dead 1 pending" in words(client.get("/schedule?name=bill"))
        assert "The latest: dead." in client.get("/").text


@on_sqlite
def test_retries_are_counted_only_so_far_and_the_page_says_so(app, monkeypatch):
    monkeypatch.setattr(recent, "MOST_COUNTED", 3)
    app.schedule("every day at 01:00", scope="per_tenant", stagger=0, retry=RETRY)(bill)
    with simulate(app) as sim:
        app.tenants.add_many(list("abcdef"))
        sim.advance("65m")
        assert "4+ retrying 2 pending or retrying" in words(visit(app).get("/schedule?name=bill"))


@on_sqlite
def test_a_recurrence_that_awaits_a_retry_shows_as_retrying(app):
    app.schedule(scope="per_recurrence", retry=RETRY)(bill)
    with simulate(app) as sim:
        app.recurrences.put("bill", "a", "every day at 01:00")
        sim.advance("65m")
        [firing] = app.firings("bill")
        assert words(visit(app).get("/recurrences")).endswith("retrying")
        assert "Status retrying" in words(visit(app).get(f"/retry?id={firing.id}"))
        assert "The latest: retrying." in visit(app).get("/").text


def test_retry_all_counts_dead_letters_that_are_still_under_a_former_name(sqlite_url):
    before, after = App(), App(db=sqlite_url)
    before.schedule("every day at 01:00", name="old", retry=Retry(1))(bill)
    with Simulation(before, db=sqlite_url) as sim:
        sim.advance("2d")
    after.schedule("every day at 01:00", name="new", formerly="old")(bill)
    assert "2 dead letters" in words(visit(after).get("/retry-all?schedule=new"))
