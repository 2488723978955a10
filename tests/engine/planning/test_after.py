"""Schedules that follow another."""

import pytest

from duetime import Retry, Skip
from duetime.operations.forecast import simulate as forecast
from duetime.times import parse_time
from tests.support.billing import AT, Billing, fan_out, findings, in_zones
from tests.support.simulating import clock_time, completed, dropped, outcomes, simulate


def test_a_chain_starts_as_each_link_ends_and_keeps_the_instant(app):
    ran = []

    def work(fire):
        ran.append((fire.schedule, clock_time(sim.now), fire.local.isoformat(), fire.upstream))
        sim.sleep("5m")

    app.schedule(after="second", name="third")(work)
    app.schedule(after="first", name="second")(work)
    app.schedule("every day at 02:00", tz="Europe/Berlin", name="first")(work)
    with simulate(app) as sim:
        sim.advance("62m")
        assert app.why("third").waiting_for == "upstream"
        assert "waiting for second" in app.why("third").message
        sim.advance("1h")
    local = "2026-01-01T02:00:00+01:00"
    assert ran == [
        ("first", "01:00", local, {}),
        ("second", "01:05", local, {"completed": 1}),
        ("third", "01:10", local, {"completed": 1}),
    ]
    assert ran[1][3]["dead"] == 0


def test_a_dead_upstream_keeps_it_waiting_until_a_retry_succeeds(app):
    billing = Billing(app)
    billing.fates[None] = RuntimeError("declined")
    with simulate(app) as sim:
        sim.advance("2h")
        why = app.why("summarise")
        assert (why.verdict, why.waiting_for) == ("waiting", "upstream")
        assert why.message == "It is waiting for bill: its firing is a dead letter."
        assert "app.retry_dead('bill')" in why.advice
        app.retry_dead("bill")
        sim.advance("1m")
        assert (billing.summaries, len(findings(app, "waiting_for_upstream"))) == ([], 1)
        billing.fates.clear()
        app.retry_dead("bill")
        sim.advance("1m")
        assert (billing.counts, findings(app, "waiting_for_upstream")) == ([{"completed": 1}], [])


@pytest.mark.parametrize(
    ("fate", "keys", "status"),
    [
        (Skip("a holiday"), {}, "skipped"),
        (RuntimeError(), {"retry": Retry(on_failure="discard")}, "failed"),
        (RuntimeError(), {}, "cancelled"),
    ],
)
def test_any_other_ending_skips_it_and_what_follows_it(app, fate, keys, status):
    Billing(app, **keys).fates[None] = fate
    seen = []
    app.schedule(after="summarise", name="mail")(lambda: None)
    app.schedule(after="mail", after_outcome="finished", name="tidy")(
        lambda fire: seen.append(fire.upstream)
    )
    with simulate(app) as sim:
        sim.advance("2h")
        for firing in app.firings("bill", status="dead"):
            app.cancel_firing(firing.id)
        sim.advance("1m")
        assert (
            app.why("summarise").message == f"It was skipped: its upstream bill ended as {status}."
        )
        assert app.why("mail").verdict == "skipped"
    assert seen == [{"skipped": 1}]


@pytest.mark.parametrize("scope", ["global", "per_tenant"])
def test_finished_is_released_by_a_dead_letter_and_not_again_by_its_retry(app, scope):
    keys = {"after_outcome": "finished", "scope": scope, "keep_completed": "1m"}
    billing = fan_out(app, keys, cadence="every 1h")
    billing.fates["a"] = RuntimeError()
    with simulate(app) as sim:
        app.tenants.add("a")
        sim.advance("90m")
        billing.fates.clear()
        sim.advance("5h")
        assert "01:00" not in dict(outcomes(app, schedule="summarise"))  # It is pruned.
        app.retry_dead("bill")
        sim.advance("1m")
    assert billing.counts == [{"dead": 1}, *[{"completed": 1}] * 5]


def test_a_summary_follows_every_target_and_says_what_it_waits_for(app):
    billing = fan_out(app)
    billing.fates |= dict.fromkeys(["3", "30", "300"], RuntimeError())
    with simulate(app) as sim:
        app.tenants.add_many(map(str, range(2_500)))
        sim.outage("70m")  # So that they are all due together.
        sim.advance("1m")
        waiting = "waiting for bill: 3 of 2,500 are dead letters"
        assert waiting in app.why("summarise").message
        [finding] = findings(app, "waiting_for_upstream")
        assert (waiting in finding.message, app.report().ready) == (True, True)
        billing.fates.clear()
        app.retry_dead("bill")
        assert app.why("bill").counts == {"pending": 3, "completed": 2_497}
        sim.advance("1m")
    assert billing.counts == [{"completed": 2_500}]


def test_each_target_follows_its_own_and_a_global_one_follows_those(app):
    billing, totals = fan_out(app, {"scope": "per_tenant"}, tz="target"), []
    app.schedule(after="summarise", name="total")(lambda fire: totals.append(fire.upstream))
    billing.fates["Berlin"] = RuntimeError()
    with simulate(app, "2025-12-31T15:00:00Z") as sim:
        in_zones(app)
        sim.advance("20h")
        assert [each[:2] for each in billing.summaries] == [
            ("Tokyo", "2026-01-01T01:00"),
            ("Los_Angeles", "2026-01-01T01:00"),
        ]
        assert "its firing is a dead letter" in app.why("summarise", target="Berlin").message
        assert (totals, app.why("total", at=AT).waiting_for) == ([], "upstream")
        billing.fates.clear()
        app.retry_dead("bill")
        sim.advance("1m")
    assert (billing.counts, totals) == ([{"completed": 1}] * 3, [{"completed": 3}])


def test_across_zones_it_fires_once_a_local_date_when_the_last_zone_has_ended(app):
    billing = fan_out(app, tz="target")
    with simulate(app, "2025-12-31T15:00:00Z") as sim:
        in_zones(app)
        sim.advance("17h59m")
        assert (billing.billed, billing.summaries) == (["Tokyo", "Berlin"], [])
        assert app.why("summarise", at=AT).waiting_for == "upstream"
        sim.advance("25h")
    assert billing.summaries == [(None, f"2026-01-0{day}T01:00", {"completed": 3}) for day in "12"]


@pytest.mark.parametrize("tz", ["UTC", "target"])
def test_a_fan_out_with_no_targets_is_followed_too(app, tz):
    billing = fan_out(app, tz=tz)
    with simulate(app) as sim:
        sim.advance("2h")
    assert billing.counts == [{}]


@pytest.mark.parametrize(
    ("change", "ends_by", "total"),
    [
        (lambda app: app.tenants.remove("Los_Angeles"), "1m", 2),
        (lambda app: app.tenants.add("Los_Angeles", "Asia/Tokyo"), "15m", 3),
        (lambda app: app.tenants.add("Los_Angeles", "Pacific/Honolulu"), "7h", 3),
        (lambda app: app.tenants.add("Honolulu", "Pacific/Honolulu"), "7h", 4),
    ],
    ids=["removed", "moved east", "moved west", "added"],
)
def test_tenants_may_change_midway(app, change, ends_by, total):
    billing = fan_out(app, tz="target")
    with simulate(app, "2025-12-31T15:00:00Z") as sim:
        in_zones(app)
        sim.advance("14h")
        change(app)
        sim.advance(ends_by)
    assert billing.counts == [{"completed": total}]


def test_a_tenant_removed_before_its_start_holds_nothing_back_but_a_skipped_one_does(app):
    billing = fan_out(app, retry=Retry(2, "fixed", "1h"))
    billing.fates["b"] = RuntimeError()
    with simulate(app) as sim:
        app.tenants.add_many(list("abc"))
        sim.advance("90m")
        app.tenants.remove("b")
        billing.fates["c"] = Skip("nothing to bill")
        sim.advance("1d")
        assert billing.counts == [{"completed": 2, "skipped": 1}]
        assert "bill ended with 1 skipped of 2" in app.why("summarise").message


def test_a_late_addition_does_not_fire_it_again(app):
    billing = fan_out(app)
    with simulate(app) as sim:
        app.tenants.add("a")
        sim.advance("2h")
        app.tenants.add("late", since="2026-01-01T00:00:00Z")
        sim.advance("1h")
        assert app.why("bill").counts == {"completed": 2}
    assert billing.counts == [{"completed": 1}]


def test_a_dropped_instant_is_dropped_downstream_and_follows_a_backfill(app):
    billing = Billing(app, on_misfire="skip")
    app.schedule(after="summarise", name="mail")(lambda: None)
    with simulate(app) as sim:
        sim.outage("2h")
        sim.advance("1m")
        why = "its upstream bill dropped it: missed (on_misfire skip)"
        assert dropped(app, "summarise") == [("01:00", "01:00", 1, why)]
        assert (app.why("mail").verdict, billing.summaries) == ("dropped", [])
        app.backfill("bill", AT, AT)
        sim.advance("1m")
        assert outcomes(app, schedule="mail") == completed("01:00")


@pytest.mark.parametrize(("outcome", "counts"), [("completed", []), ("finished", [2])])
def test_a_zone_that_was_dropped_is_no_completion(app, outcome, counts):
    billing = fan_out(app, {"after_outcome": outcome}, tz="target", on_misfire="skip")
    with simulate(app, "2025-12-31T15:00:00Z") as sim:
        in_zones(app)
        sim.advance("8h")
        sim.outage("2h")  # Berlin's.
        sim.advance("9h")
        assert [each["completed"] for each in billing.counts] == counts
        assert len(dropped(app, "summarise")) == 1
        app.backfill("bill", "2026-01-01T00:00:00Z", "2026-01-01T00:00:00Z")
        sim.advance("15m")
    assert [each["completed"] for each in billing.counts] == (counts or [3])


@pytest.mark.parametrize("paused", ["bill", "summarise"])
@pytest.mark.parametrize("catch_up", [False, True])
def test_a_pause_of_either_drops_or_replays_it(app, paused, catch_up):
    billing = Billing(app)
    with simulate(app) as sim:
        app.pause(paused)
        sim.advance("2h")
        assert (billing.summaries, app.why("summarise").verdict) == ([], "waiting")
        app.resume(paused, catch_up=catch_up)
        sim.advance("1m")
        assert len(billing.summaries) == catch_up
        assert catch_up or "paused by" in app.why("summarise").message


def test_it_follows_a_whole_fan_out_by_hand_but_not_one_target(app):
    billing, at = fan_out(app), "2025-12-30T01:00:00Z"
    with simulate(app) as sim:
        app.tenants.add_many(list("ab"))
        app.fire("bill", at=at, target="a")
        sim.advance("1m")
        assert billing.summaries == []
        app.fire("bill", at=at)
        sim.advance("1m")
        app.fire("bill", extra=True)
        sim.advance("1m")
    assert billing.counts == [{"completed": 2}] * 2


def test_fired_by_hand_it_sees_the_dead_and_is_not_released_again(app):
    billing = fan_out(app, {"keep_completed": "1m"})
    billing.fates["b"] = RuntimeError()
    with simulate(app) as sim:
        app.tenants.add_many(list("ab"))
        sim.advance("2h")
        app.fire("summarise", at=AT)
        assert findings(app, "waiting_for_upstream") == []
        billing.fates.clear()
        sim.advance("5d")
        app.retry_dead("bill")
        sim.advance("1m")
    assert billing.counts == [{"completed": 1, "dead": 1}, *[{"completed": 2}] * 5]


def test_counts_are_exact_and_outlive_the_firings(app):
    billing = fan_out(app, cadence="every 1h", stagger=0, keep_completed="1m")
    billing.fates["7"] = RuntimeError()
    with simulate(app) as sim:
        app.tenants.add_many(map(str, range(1_200)))
        sim.advance("1h")
        app.tenants.remove("7")
        sim.advance("3h")
        assert [each.target for each in app.firings("bill", until=AT)] == ["7"]
        assert app.why("bill", at=AT).counts == {"completed": 1_199, "dead": 1}


def test_a_date_is_whole_only_when_backfills_have_covered_every_zone(app):
    billing = fan_out(app, tz="target")
    with simulate(app, "2026-01-05T00:00:30Z") as sim:
        in_zones(app)
        app.backfill("bill", "2025-12-31T00:00:00Z", "2025-12-31T23:59:00Z")
        sim.advance("1m")
        assert billing.summaries == []
        app.backfill("bill", "2026-01-01T00:00:00Z", "2026-01-01T23:59:00Z")
        sim.advance("1m")
    assert billing.summaries == [(None, "2026-01-01T01:00", {"completed": 3})]


def test_each_dropped_zone_must_be_made_up_for(app):
    billing = fan_out(app, tz="target", on_misfire="skip")
    with simulate(app, "2025-12-31T15:00:00Z") as sim:
        in_zones(app)
        sim.advance("8h")
        sim.outage("12h")
        app.backfill("bill", "2026-01-01T00:00:00Z", "2026-01-01T00:00:00Z")
        sim.advance("1m")
        assert billing.summaries == []
        app.backfill("bill", AT, "2026-01-01T09:00:00Z", target="Los_Angeles")
        sim.advance("1m")
    assert billing.counts == [{"completed": 3}]


def test_a_forecast_gives_a_follower_what_its_upstream_would(app):
    fan_out(app, {"scope": "per_tenant"}, stagger="2h")
    app.schedule("every 1h", name="off", enabled=False)(lambda: None)
    app.schedule(after="off", name="never")(lambda: None)
    app.tenants.add_many(map(str, range(1_200)))
    found = forecast.simulate(app._context, parse_time(AT), parse_time("2026-01-01T12:00:00Z"))
    assert (found.firings, found.peak_firings) == (2_400, 20)


def test_an_empty_zone_makes_no_occurrence(app):
    billing = fan_out(app, tz="target")
    with simulate(app) as sim:
        app.tenants.add("a", "Asia/Tokyo")
        sim.advance("20h")
    assert billing.summaries == [(None, "2026-01-02T01:00", {"completed": 1})]
