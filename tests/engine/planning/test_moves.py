"""A tenant that moves, or joins, while no runner is up."""

import pytest

from tests.support.simulating import simulate

NEW_YORK, CHICAGO, TOKYO = "America/New_York", "America/Chicago", "Asia/Tokyo"


def days_billed(app, cadence="every day at 02:30", **options):
    days = []
    app.schedule(cadence, name="bill", scope="per_tenant", tz="target", stagger=0, **options)(
        lambda fire: days.append(fire.local.day)
    )
    return days


@pytest.mark.parametrize("zones", [[CHICAGO], [TOKYO], [TOKYO, CHICAGO]], ids="-".join)
@pytest.mark.parametrize(
    ("policy", "caught_up"), [("skip", []), ("run_once", [5]), ("run_all", [2, 3, 4, 5])]
)
def test_an_outage_is_caught_up_once_though_the_tenant_moves_in_it(app, zones, policy, caught_up):
    days = days_billed(app, on_misfire=policy)
    with simulate(app) as sim:
        app.tenants.add("acme", NEW_YORK)
        sim.advance("12h")
        sim.outage("2d8h")
        for zone in zones:
            app.tenants.add("acme", zone)
        sim.outage("1d16h")
        sim.advance("1d")
    assert days == [1, *caught_up, 6]


@pytest.mark.parametrize(("policy", "caught_up"), [("skip", []), ("run_once", [3])])
def test_what_a_move_jumps_over_can_be_missed(app, policy, caught_up):
    days = days_billed(app, on_misfire=policy)
    with simulate(app) as sim:
        app.tenants.add("acme", NEW_YORK)
        sim.advance("12h")
        sim.outage("1d8h")
        app.tenants.add("acme", TOKYO)
        sim.outage("1h")
        sim.advance("1h")
    assert days == [1, *caught_up]


def test_a_move_there_and_back_runs_nothing_early(app):
    days = days_billed(app)
    with simulate(app) as sim:
        app.tenants.add("acme", NEW_YORK)
        sim.advance("12h")
        sim.outage("1d8h")
        app.tenants.add("acme", TOKYO)
        app.tenants.add("acme", NEW_YORK)
        sim.advance("1h")
        assert days == [1, 2]
        sim.advance("12h")
    assert days == [1, 2, 3]


def test_a_pause_just_after_a_move_does_not_lose_what_it_jumped_over(app):
    days = days_billed(app, on_misfire="run_all")
    with simulate(app) as sim:
        app.tenants.add("acme", NEW_YORK)
        sim.advance("20h")
        app.tenants.add("acme", TOKYO)
        app.pause("bill")
        sim.advance("15h")
        app.resume("bill", catch_up=False)
        sim.advance("1h")
    assert days == [1, 2]


def test_a_tenant_with_an_earlier_since_that_joins_in_an_outage_is_caught_up_once(app):
    days = days_billed(app)
    with simulate(app) as sim:
        app.tenants.add("other")
        sim.advance("2d")
        sim.outage("2d")
        app.tenants.add("acme", since="2026-01-01T00:00:00Z")
        sim.advance("1h")
    assert days == [1, 2, 4, 4]
