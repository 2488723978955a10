"""Followers, when definitions change."""

import pytest

from duetime import App, Retry
from tests.support.billing import Billing, fan_out, findings
from tests.support.simulating import completed, outcomes, simulate


def test_it_waits_across_a_rename_and_is_skipped_by_a_retirement(db):
    def version(name, *, fails, **keys):
        app = App(db=db)
        app.schedule("0 * * * *", name=name, retry=Retry(2, "fixed", "2h", "2h"), **keys)(
            lambda: 1 / (not fails)
        )
        app.schedule(after=name, name="summarise")(lambda: None)
        return app

    with simulate(version("bill", fails=True)) as sim:
        sim.advance("1h")
    app = version("charge", fails=False, formerly="bill", on_overlap="allow")
    with simulate(app, sim.now) as sim:
        sim.advance("2h")
        assert outcomes(app, schedule="summarise") == completed("01:00", "02:00", "03:00")
    with simulate(version("charge", fails=True), sim.now) as sim:
        sim.advance("1h")
    with simulate(app := App(db=db), sim.now) as sim:
        app.retire("charge")
        sim.advance("1m")
        assert outcomes(app, schedule="summarise")[-1] == ("04:00", "skipped")


def test_a_new_follower_owes_nothing_for_old_dead_letters(db):
    old = App(db=db)
    old.schedule("0 1 * * *", name="bill", scope="per_tenant", stagger=0)(lambda: 1 / 0)
    with simulate(old) as sim:
        old.tenants.add("a")
        sim.advance("2h")
    billing = fan_out(app := App(db=db))
    with simulate(app, "2026-01-01T03:00:00Z") as sim:
        assert (findings(app, "waiting_for_upstream"), app.why("summarise").verdict) == (
            [],
            "not_owed",
        )
        app.retry_dead("bill")
        sim.advance("1m")
    assert (billing.billed, billing.summaries) == (["a"], [])


def test_a_new_follower_follows_a_firing_that_is_unfinished(db):
    retry = Retry(2, "fixed", "2h", "2h")
    (old := App(db=db)).schedule("0 1 * * *", name="bill", retry=retry)(lambda: 1 / 0)
    with simulate(old) as sim:
        sim.advance("2h")
    billing = Billing(app := App(db=db), retry=retry)
    with simulate(app, sim.now) as sim:
        sim.advance("2h")
    assert billing.counts == [{"completed": 1}]


@pytest.mark.parametrize("scope", ["global", "per_tenant"])
def test_changing_to_finished_releases_what_was_waiting(db, scope):
    fan_out(old := App(db=db), {"scope": scope}).fates["a"] = RuntimeError()
    with simulate(old) as sim:
        old.tenants.add("a")
        sim.advance("2h")
    billing = fan_out(app := App(db=db), {"scope": scope, "after_outcome": "finished"})
    with simulate(app, sim.now) as sim:
        sim.advance("1m")
    assert billing.counts == [{"dead": 1}]


def test_a_record_is_not_believed_once_an_older_release_has_retried_its_dead_letters(app):
    app.schedule("0 1 * * *", name="bill", scope="per_tenant", stagger=0)(lambda: 1 / 0)
    with simulate(app) as sim:
        app.tenants.add("a")
        sim.advance("2h")
        with app._context.store.transaction() as tx:
            tx.session.run("UPDATE duetime_firings SET state = 4")
        assert app.why("bill").counts == {"completed": 1}
