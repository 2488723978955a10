"""Followers and limits, when they meet clock steps, dropped zones, moves and renames."""

import pytest

from duetime import App, Target
from duetime.model.limits import Limit
from duetime.operations.actions.by_hand import Fired, FireRequest
from duetime.operations.actions.by_hand.inserter import Inserter
from tests.support.simulating import dropped, simulate

TOKYO, BERLIN = "2025-12-31T16:00:00Z", "2026-01-01T00:00:00Z"
"""When it is 01:00 on New Year's Day in each."""


@pytest.mark.parametrize("scope", ["global", "per_tenant"])
def test_a_clock_set_back_to_before_a_follower_came_loses_none_of_its_firings(db, scope):
    def billing():
        app, keys = App(db=db), {"scope": scope}
        stagger = {"stagger": 0} if scope == "per_tenant" else {}
        app.schedule("0 1 * * *", name="bill", **keys, **stagger)(lambda: 1 / len(funds))
        app.schedule(after="bill", name="summarise", **keys)(lambda: None)
        return app

    funds = []
    with simulate(app := billing(), "2026-01-01T00:10:00Z") as sim:
        app.tenants.add("a")
    with simulate(app := billing(), "2026-01-01T00:09:00Z") as sim:
        app.fire("bill", extra=True)
        sim.advance("10s")
        funds.append(1)
        app.retry_dead("bill")
        sim.advance("5m")
        assert [each.status for each in app.firings("summarise")] == ["completed"]


@pytest.mark.parametrize("upstream", ["bill", "invoice"])
def test_a_backfill_makes_up_only_for_the_zones_that_it_takes_in(app, upstream):
    keys, seen = {"scope": "per_tenant"}, []
    app.schedule("0 1 * * *", name="bill", tz="target", stagger=0, on_misfire="skip", **keys)(
        lambda: None
    )
    app.schedule(after="bill", after_outcome="finished", name="invoice", **keys)(lambda: None)
    app.schedule(after=upstream, name="summarise")(lambda fire: seen.append(fire.upstream))
    with simulate(app, "2025-12-31T15:00:00Z") as sim:
        app.tenants.add_many([Target("a", "Asia/Tokyo"), Target("b", "Europe/Berlin")])
        app.tenants.add("c", "Europe/Berlin")
        sim.advance("1m")
        sim.outage("10h")
        sim.advance("1m")
        app.backfill("bill", TOKYO, TOKYO)
        app.backfill("bill", BERLIN, BERLIN, target="b")
        sim.advance("5m")
        assert seen == []
        app.backfill("bill", BERLIN, BERLIN)
        sim.advance("5m")
    assert seen == [{"completed": 3}]


@pytest.mark.parametrize("upstream", ["bill", "invoice"])
def test_it_is_dropped_in_the_ledger_if_a_tenant_moves_into_a_zone_that_was_dropped(app, upstream):
    keys = {"scope": "per_tenant"}
    app.schedule("0 1 * * *", name="bill", tz="target", stagger=0, on_misfire="skip", **keys)(
        lambda: None
    )
    app.schedule(after="bill", name="invoice", **keys)(lambda: None)
    app.schedule(after=upstream, name="summarise")(lambda: None)
    with simulate(app, "2025-12-31T15:00:00Z") as sim:
        app.tenants.add_many([Target("a", "Asia/Tokyo"), Target("b", "Europe/Berlin")])
        sim.advance("1m")
        app.tenants.add("a", "Europe/Berlin")
        sim.outage("2h")  # Tokyo's, which is empty.
        sim.advance("1m")
        assert dropped(app, "summarise") == []
        app.tenants.add("a", "Asia/Tokyo")
        sim.outage("2h")  # So that it misses what the move jumped over.
        sim.advance("6h")
        assert list(app.firings("summarise")) == []
        assert [each[:3] for each in dropped(app, "summarise")] == [("01:00", "01:00", 1)]


def test_a_limit_that_knows_a_schedule_by_its_former_name_counts_its_firings(app):
    app.limit("psp", max_concurrency=1)
    app.schedule("0 1 * * *", name="charge", formerly="bill", limit="psp")(lambda: sim.sleep("5m"))
    of_the_old_release = Limit("psp", max_concurrency=1, queues=("bill",))
    with simulate(app) as sim:
        sim.advance("1h")
        with app._context.store.read() as tx:
            assert tx.limits.count_running([of_the_old_release]) == 1
        sim.advance("10m")


def test_a_fire_by_hand_stores_its_definition_again_after_a_failover(app):
    app.schedule("0 1 * * *", name="bill")(lambda: None)
    store, request = app._context.store, FireRequest("bill", "ops", extra=True, detach=True)
    with store.transaction() as tx:
        inserter = Inserter(tx, app._context.model.schedule("bill"), request, Fired(), now=tx.now)
        tx.session.run("DELETE FROM duetime_revisions")
    with store.transaction() as tx:
        [claim] = tx.claims.by_seq(inserter.insert_next(tx, 1))
        assert tx.schedules.definition(claim.revision).name == "bill"


def test_it_follows_a_date_that_the_only_tenant_jumped_over(app):
    keys = {"scope": "per_tenant", "tz": "target", "stagger": 0, "on_misfire": "run_all"}
    app.schedule("every day at 02:30", name="bill", **keys)(lambda: None)
    seen = []
    app.schedule(name="summary", after="bill")(lambda fire: seen.append((fire.id, fire.upstream)))
    with simulate(app) as sim:
        app.tenants.add("acme", "America/New_York")
        sim.advance("1d5h")
        app.tenants.add("acme", "Europe/Berlin")  # There, 02:30 has passed.
        sim.advance("1d")
    assert seen == [(f"summary@2026010{day}T023000", {"completed": 1}) for day in (1, 2, 3)]


def test_a_tenant_that_ran_and_left_does_not_stand_in_for_one_that_was_dropped(app):
    keys = {"scope": "per_tenant", "tz": "target", "stagger": 0, "on_misfire": "skip"}
    app.schedule("0 1 * * *", name="bill", **keys)(lambda: None)
    app.schedule(name="summary", after="bill")(lambda: None)
    with simulate(app, "2025-12-31T15:00:00Z") as sim:
        app.tenants.add_many([Target("a", "Asia/Tokyo"), Target("b", "Europe/Berlin")])
        sim.advance("2h")
        app.tenants.remove("a")
        sim.outage("8h")
        sim.advance("10m")
        assert (list(app.firings("summary")), len(dropped(app, "summary"))) == ([], 1)


@pytest.mark.parametrize("others", [[], [Target("b", "Asia/Tokyo")]])
@pytest.mark.parametrize("upstream", ["bill", "mail"])
def test_a_date_that_a_moved_tenant_missed_is_dropped_for_a_global_follower(app, others, upstream):
    keys = {"scope": "per_tenant", "stagger": 0}
    app.schedule("0 1 * * *", name="bill", tz="target", on_misfire="skip", **keys)(lambda: None)
    app.schedule(name="mail", after="bill", **keys)(lambda: None)
    app.schedule(name="summary", after=upstream)(lambda: None)
    with simulate(app, "2025-12-31T15:00:00Z") as sim:
        app.tenants.add_many([Target("a", "America/New_York"), *others])
        sim.advance("12h")
        app.tenants.add("a", "Europe/Berlin")  # There, 01:00 has passed.
        sim.outage("1h")
        sim.advance("5h")
        assert list(app.firings("summary")) == []
        answer = app.why("summary", at="2026-01-01T01:00:00Z")
        assert (answer.verdict, len(dropped(app, "summary"))) == ("dropped", 1)
        app.fire("bill", at=BERLIN)
        sim.advance("10m")
        assert [each.status for each in app.firings("summary")] == ["completed"]
