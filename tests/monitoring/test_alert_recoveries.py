"""False alarms and false recoveries, and true ones that are easy to miss."""

import pytest

from tests.support.simulating import simulate

on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


def declare(app, *cadence, **keys):
    """Returns the set of the targets for which it fails."""
    broken = set()
    app.schedule(*cadence, name="bill", **keys)(lambda fire: 1 / (fire.target not in broken))
    return broken


def test_one_recurrence_does_not_recover_by_the_success_of_another(app, hook):
    broken = declare(app, scope="per_recurrence")
    broken.add("mine")
    with simulate(app, notify=hook.url) as sim:
        app.recurrences.put("bill", "mine", "0 1 * * *", tz="UTC")
        app.recurrences.put("bill", "yours", "0 2 * * *", tz="UTC")
        sim.advance("3h")
        assert hook.titles == ["bill failed"]
        broken.clear()
        sim.advance("1d")
    assert hook.titles == ["bill failed", "bill has recovered"]


def test_a_fan_out_recovers_while_later_occurrences_are_crossing_the_zones(app, hook):
    broken = declare(app, "0 0-23 * * *", scope="per_tenant", tz="target", stagger=0)
    with simulate(app, notify=hook.url) as sim:
        app.tenants.add("east", tz="Asia/Dhaka")
        app.tenants.add("west", tz="UTC")
        sim.advance("7h")
        broken.add("east")
        sim.advance("1h")
        broken.clear()
        sim.advance("6h")
        assert hook.titles == ["bill failed"]
        sim.advance("2h")
    assert hook.titles == ["bill failed", "bill has recovered"]


@on_sqlite
def test_a_failed_backfill_does_not_recover_by_a_success_that_came_before_it(app, hook):
    broken = declare(app, "0 1 * * *", scope="per_tenant", stagger=0)
    with simulate(app, notify=hook.url) as sim:
        app.tenants.add("acme")
        sim.advance("2h")
        broken.add("acme")
        app.backfill("bill", "2025-12-30T00:00:00Z", "2025-12-30T02:00:00Z")
        sim.advance("1h")
    assert hook.titles == ["bill failed"]
    assert "recovered" not in hook.messages[0]["message"]


@on_sqlite
def test_what_a_pause_drops_of_a_recurrence_is_no_news(app, hook):
    declare(app, scope="per_recurrence")
    with simulate(app, notify=hook.url) as sim:
        app.recurrences.put("bill", "mine", "0 * * * *", tz="UTC")
        app.recurrences.pause("bill", "mine")
        sim.advance("90m")
        app.recurrences.resume("bill", "mine")
        sim.advance("1h")
    assert hook.titles == []


@on_sqlite
def test_work_that_is_failing_has_not_recovered_from_a_drop(app, hook):
    broken = declare(app, "every 1m", on_misfire="skip", grace="10s")
    with simulate(app, notify=hook.url) as sim:
        for _ in range(2):  # After a relapse, it must stay well for 5 minutes.
            sim.outage("150s")
            sim.advance("90s")
        broken.add(None)
        sim.advance("8m")
    assert hook.titles[-2:] == ["bill missed its time", "bill failed"]
