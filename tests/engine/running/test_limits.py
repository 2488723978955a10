"""Rates and concurrency that work shares across runners."""

from collections import Counter
from itertools import pairwise

import pytest

from duetime import App, Retry
from duetime.durations import SECOND
from duetime.model.limit_usage import Usage
from duetime.model.limits import Rate
from tests.support.fleet import LEASE
from tests.support.simulating import dropped, simulate


def most_within(times, seconds):
    return max(sum(start <= time < start + seconds for time in times) for start in times)


def findings(app):
    beside_the_point = ("no_stagger", "sqlite_wal_reset")
    return {each.code: each for each in app.report().findings if each.code not in beside_the_point}


def test_a_rate_is_shared_by_every_kind_of_work_and_retries_count(app):
    starts = []
    app.limit("psp", rate="5/s")

    @app.use_case(limit="psp", retry=Retry(2, "fixed", "1s"))
    def charge(fire):
        starts.append(sim.now.timestamp())
        assert fire.attempt == 2

    app.schedule("0 1 * * *", name="bill", use_case="charge", scope="per_tenant", stagger=0)
    app.schedule(name="report", use_case="charge", scope="per_recurrence")
    with simulate(app) as sim:
        app.tenants.add_many(map(str, range(20)))
        for n in range(20):
            app.schedule_at("2026-01-01T01:00:00Z", charge)
            app.recurrences.put("report", n, "daily at 01:00")
        sim.advance("2h")
        assert Counter(each.status for each in app.firings()) == {"completed": 60}
    assert (len(starts), most_within(starts, 1)) == (120, 5)
    assert len(starts) / (starts[-1] - starts[0] + 1) > 0.9 * 5


def test_queues_take_turns_and_other_work_does_not_wait(app):
    order = []
    app.limit("psp", rate="1/m")
    for name in ("a", "b", "c", "free"):
        limit = None if name == "free" else "psp"
        app.use_case(lambda name=name: order.append(name), name=name, limit=limit)
    with simulate(app) as sim:
        for name in ["a"] * 50 + ["b"] * 50 + ["c"] * 3:
            app.schedule_after(0, name)
        app.schedule_after("90s", "free")
        sim.advance("12m")
    assert order[2] == "free"
    order.remove("free")
    assert [set(order[n : n + 3]) for n in (0, 3, 6)] == [{"a", "b", "c"}] * 3
    assert all(first != second for first, second in pairwise(order))


def test_concurrency_is_shared_in_turns_and_both_limits_of_a_schedule_apply(app):
    running, seen = [], []
    app.limit("db", max_concurrency=2)
    app.limit("slow", rate="1/h")

    def work(fire):
        running.append(fire.id)
        seen.append((fire.schedule, len(running)))
        sim.sleep("1m")
        running.remove(fire.id)

    app.use_case(work, limit="db")
    app.schedule("*/10 * * * *", name="tick", use_case="work", limit="slow", on_overlap="allow")
    with simulate(app) as sim:
        for _ in range(40):
            app.schedule_after(0, work)
        sim.advance("40m")
    assert max(count for _, count in seen) == 2
    assert Counter(name for name, _ in seen) == {None: 40, "tick": 1}
    assert [name for name, _ in seen].index("tick") < 25


def test_waiting_is_no_misfire_and_no_ill_health(app):
    app.limit("psp", rate="1000/h")
    app.schedule(
        "0 1 * * *", name="bill", scope="per_tenant", stagger=0, on_misfire="skip", limit="psp"
    )(lambda: None)
    with simulate(app) as sim:
        app.tenants.add_many(map(str, range(6_000)))
        sim.advance("150m")
        assert list(findings(app)) == ["waiting_for_limit"]
        assert "waiting for the limit psp (1000/h)" in findings(app)["waiting_for_limit"].message
        assert app.why("bill").waiting_for == "limit"
        sim.advance("4h")
        assert (app.why("bill").counts, dropped(app)) == ({"completed": 6_000}, [])


@pytest.mark.parametrize(("rate", "warns"), [("300/h", True), ("301/h", False)])
def test_the_report_warns_of_demand_that_will_never_fit(app, rate, warns):
    app.limit("psp", rate=rate)
    app.schedule("every 1h", name="sync", scope="per_tenant", stagger=0, limit="psp")(lambda: None)
    with simulate(app):
        app.tenants.add_many(map(str, range(300)))
        assert ("limit_too_low" in findings(app)) == warns
        assert (
            not warns or "the 7,200 firings a day of sync" in findings(app)["limit_too_low"].message
        )


def test_the_report_warns_of_timers_that_keep_outrunning_a_rate(app):
    app.limit("psp", rate="2/h")
    app.use_case(lambda: None, name="charge", limit="psp")
    with simulate(app) as sim:
        for minutes in range(0, 360, 10):
            app.schedule_after(f"{minutes}m", "charge")
        sim.advance("5h")
        assert "limit_too_low" in findings(app)
        sim.advance("3h")
        assert list(findings(app)) == ["waiting_for_limit"]


def test_a_fire_by_hand_counts_and_is_queued_when_there_is_no_room(app):
    app.limit("psp", rate="3/h")
    app.schedule("0 1 * * *", name="bill", scope="per_tenant", stagger=0, limit="psp")(lambda: None)
    with simulate(app, "2026-01-01T02:00:00Z") as sim:
        app.tenants.add_many(list("abcde"))
        app.fire("bill")
        sim.advance("59m")
        assert Counter(each.status for each in app.firings()) == {"completed": 3, "pending": 2}
        sim.advance("2m")
        assert Counter(each.status for each in app.firings()) == {"completed": 5}


def test_a_fire_by_hand_waits_out_a_short_hold(app):
    app.limit("psp", rate="2/50ms")
    app.schedule("0 1 * * *", name="bill", scope="per_tenant", stagger=0, limit="psp")(lambda: None)
    app.tenants.add_many(list("abcde"))
    app.fire("bill")
    starts = sorted(each.started_at for each in app.firings(status="completed"))
    assert (starts[4] - starts[0]).total_seconds() >= 0.1


@pytest.mark.parametrize("keys", [{"limit": "slow"}, {"max_concurrency": 1}])
def test_a_queue_that_something_else_holds_keeps_no_turn(app, keys):
    app.limit("psp", rate="1/s")
    app.limit("slow", rate="1/h")
    app.use_case(lambda: sim.sleep("1h"), name="long", limit="psp")
    app.use_case(lambda: None, name="quick", limit="psp")
    app.schedule("0 1 * * *", name="a", use_case="long", scope="per_tenant", stagger=0, **keys)
    with simulate(app) as sim:
        app.tenants.add_many(list("abc"))
        sim.advance("1h")
        for _ in range(5):
            app.schedule_after(0, "quick")
        sim.advance("6s")
        assert statuses(app)["completed"] == 5


def test_what_waited_for_a_limit_is_not_dropped_by_a_restart(app):
    app.limit("psp", rate="1000/m")
    keys = {"scope": "per_tenant", "stagger": 0, "on_misfire": "skip", "limit": "psp"}
    app.schedule("0 1 * * *", name="bill", **keys)(lambda: None)
    with simulate(app) as sim:
        app.tenants.add_many(map(str, range(9_000)))
        sim.advance("61m")
        sim.outage("2m")
        sim.advance("10m")
        assert (app.why("bill").counts, dropped(app)) == ({"completed": 9_000}, [])


def test_a_claim_made_since_this_transaction_began_is_not_dated_back():
    rate, usage = Rate(1, SECOND), Usage()
    usage.add(1, [rate], now=SECOND // 2)
    usage.forget_the_future(now=0)
    assert usage.room(rate, now=SECOND + SECOND // 4) == 0


def limited(work, **limit):
    app = App()
    app.limit("psp", **limit)
    app.use_case(work, name="charge", limit="psp")
    return app


def statuses(app):
    return Counter(each.status for each in app.firings())


def test_a_runner_that_dies_gives_its_places_back(fleet):
    app, other = limited(fleet.hold, max_concurrency=2), limited(lambda: None, max_concurrency=2)
    doomed, survivor = fleet.start(app), fleet.start(other)
    for _ in range(5):
        app.schedule_after(0, "charge")
    fleet.settle(doomed)
    fleet.advance(LEASE - 10, survivor)
    assert statuses(app) == {"running": 2, "pending": 3}
    fleet.advance(LEASE, survivor)
    assert statuses(app) == {"completed": 5}


def test_while_runners_disagree_the_strictest_holds(fleet):
    app = limited(lambda: None, rate="10/h")
    generous, strict = fleet.start(app), fleet.start(limited(lambda: None, rate="3/h"))
    for _ in range(20):
        app.schedule_after(0, "charge")
    fleet.settle(generous)
    assert (statuses(app)["completed"], "limit_differs" in findings(app)) == (3, True)
    strict.stop()
    fleet.advance(10, generous)
    assert statuses(app)["completed"] == 10


def test_a_clock_that_is_set_back_holds_work_for_one_period_only(fleet):
    app = limited(lambda: None, rate="1/m")
    runner = fleet.start(app)
    for _ in range(2):
        app.schedule_at("2025-01-01T00:00:00Z", "charge")
    fleet.settle(runner)
    fleet.clock.set("2025-12-01T00:00:00Z")
    fleet.advance(150, runner)
    assert statuses(app) == {"completed": 2}
