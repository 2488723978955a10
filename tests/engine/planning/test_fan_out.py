import asyncio
import random
import subprocess
import sys
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta

import pytest

from duetime import App, Retry, Target
from duetime.engine.planning import expander
from duetime.testing import Simulation
from tests.support.simulating import START, dropped, simulate

ZONES = """
    Australia/Lord_Howe America/Santiago Africa/Cairo UTC Europe/Berlin Europe/London Europe/Dublin
    Europe/Helsinki Europe/Lisbon Europe/Moscow Atlantic/Azores America/New_York America/Chicago
    America/Denver America/Los_Angeles America/Anchorage America/St_Johns America/Havana
    America/Sao_Paulo America/Nuuk America/Phoenix America/Mexico_City Pacific/Honolulu
    Pacific/Pago_Pago Pacific/Auckland Pacific/Chatham Pacific/Kiritimati Australia/Sydney
    Australia/Adelaide Australia/Perth Asia/Tokyo Asia/Kolkata Asia/Kathmandu Asia/Tehran
    Asia/Beirut Asia/Jerusalem Asia/Shanghai Africa/Casablanca Africa/Lagos Antarctica/Troll
""".split()  # noqa: SIM905

BILLING = {"name": "bill", "tz": "target", "scope": "per_tenant", "on_misfire": "run_all"}
HOURLY = {"name": "hourly", "scope": "per_tenant", "stagger": "30m"}


def billing(app, **options):
    dates = defaultdict(list)
    options = BILLING | {"stagger": 0} | options
    app.schedule("every day at 02:30", **options)(
        lambda fire: dates[fire.target].append(fire.local.date())
    )
    return dates


def assert_billed_once_a_day(dates, tenants, first, last):
    assert len(dates) == tenants
    for tenant, days in dates.items():
        assert days[0] <= first and days[-1] >= last, tenant
        assert days == [days[0] + timedelta(n) for n in range(len(days))], tenant


@pytest.mark.slow
def test_a_thousand_tenants_in_forty_zones_are_billed_once_for_each_local_date():
    app = App()
    dates, chance = billing(app), random.Random(4)

    def move_some():
        moved = chance.sample(range(1000), 100)
        app.tenants.add_many(Target(f"t{n}", chance.choice(ZONES)) for n in moved)

    with Simulation(app, start="2026-03-05T00:00:00Z") as sim:
        app.tenants.add_many(Target(f"t{n}", ZONES[n % 40]) for n in range(1000))
        for day in range(0, 240, 20):
            move_some()
            sim.advance("9d7h")
            if day in (0, 220):
                sim.outage("2d")
                move_some()
                sim.outage("1d")
            sim.advance("10d17h")
    assert len(ZONES) == 40
    assert_billed_once_a_day(dates, 1000, date(2026, 3, 7), date(2026, 11, 4))


@pytest.mark.parametrize(
    ("db", "seed"), [*(("sqlite", n) for n in range(6)), ("postgres", 0)], indirect=["db"]
)
def test_no_sequence_of_outages_and_moves_misses_or_doubles_a_date(app, seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(expander, "TARGETS_AT_ONCE", chance.choice([1, 3, 2000]))
    dates = billing(app, stagger=chance.choice([0, "30m", "20h"]))
    zones = chance.sample(ZONES, 4)
    start = date.fromisoformat(chance.choice(["2026-03-25", "2026-04-01", "2026-10-22"]))
    with simulate(app, f"{start}T00:00:00Z") as sim:
        app.tenants.add_many(Target(f"t{n}", chance.choice(zones)) for n in range(8))
        for _ in range(24):
            chance.choice([sim.advance, sim.advance, sim.outage])(chance.randrange(40_000))
            for _ in range(chance.randrange(4)):
                app.tenants.add(f"t{chance.randrange(8)}", chance.choice(zones))
        sim.advance("1d")
        last = sim.now.date() - timedelta(2)
    ordered = {tenant: sorted(days) for tenant, days in dates.items()}
    assert_billed_once_a_day(ordered, 8, start + timedelta(2), last)


@pytest.mark.parametrize(
    ("there", "at", "days"),
    [
        ("America/Chicago", "07:45", [1, 2]),  # Billed in New York; 02:30 comes again an hour on.
        ("Europe/Berlin", "05:00", [1, 2]),  # Not yet billed, and 02:30 has passed in Berlin.
    ],
)
def test_a_move_neither_repeats_nor_jumps_over_a_date(app, there, at, days):
    dates = billing(app, on_misfire="skip")
    with simulate(app, "2026-01-01T04:00:00Z") as sim:
        app.tenants.add("acme", "America/New_York")
        sim.advance(datetime.fromisoformat(f"2026-01-01T{at}Z") - sim.now)
        app.tenants.add("acme", there)
        sim.advance("30h")
    assert [day.day for day in dates["acme"]] == days


def test_offsets_are_even_and_still_spread_on_the_night_of_a_gap():
    app = App()
    billing(app, stagger="10m")
    with Simulation(app, start="2026-03-28T00:00:00Z") as sim:
        app.tenants.add_many(Target(str(n), "Europe/Berlin") for n in range(2000))
        for _ in range(2):
            sim.outage("1d")
            sim.advance(0)
        offsets = defaultdict(dict)
        for firing in app.firings():
            offsets[firing.at.isoformat()][firing.target] = firing.due_at - firing.at
    ordinary, gap = offsets["2026-03-28T01:30:00+00:00"], offsets["2026-03-29T01:00:00+00:00"]
    assert ordinary == gap
    by_minute = Counter(offset.seconds // 60 for offset in gap.values())
    assert sorted(by_minute) == list(range(10))
    assert all(150 < count < 250 for count in by_minute.values())


def test_offsets_are_the_same_in_sql_and_in_every_process(app):
    app.schedule("every 1h", **HOURLY)(lambda: None)
    with simulate(app) as sim:
        app.tenants.add("acme")
        sim.advance("90m")
        (firing,) = app.firings()
    assert firing.started_at == firing.due_at
    program = (
        "from duetime.model.spread import *; s = Stagger(1_800_000_000, stable_hash('hourly'));"
        "print(s.offset(s.place(stable_hash('acme'))))"
    )
    offset = int(subprocess.check_output([sys.executable, "-c", program]))
    assert firing.due_at - firing.at == timedelta(microseconds=offset) > timedelta(0)


@pytest.mark.parametrize("policy", ["skip", "run_once", "run_all"])
def test_an_outage_in_mid_expansion_drops_its_part_only_under_skip(app, policy):
    app.schedule("every 1h", on_misfire=policy, **HOURLY)(lambda: None)
    with simulate(app) as sim:
        app.tenants.add_many(Target(str(n)) for n in range(20))
        sim.advance("69m30s")
        sim.outage("11m")
        sim.advance("20m")
        minutes = [firing.due_at.minute for firing in app.firings(status="completed")]
        missed = [detail for *_, detail in dropped(app)]
    if policy == "skip":
        assert min(minutes) < 10 and max(minutes) >= 20
        assert not any(10 < minute < 20 for minute in minutes)
        assert missed == [f"missed for {20 - len(minutes)} targets (on_misfire skip)"]
    else:
        assert (len(minutes), missed) == (20, [])


def test_waiting_for_a_slot_is_never_a_misfire(app, monkeypatch):
    monkeypatch.setattr(expander, "TARGETS_AT_ONCE", 2)
    options = HOURLY | {"stagger": 0, "on_misfire": "skip"}
    app.schedule("0 1 * * *", **options)(lambda: sim.sleep("2m"))
    with simulate(app, concurrency=2) as sim:
        app.tenants.add_many(Target(str(n)) for n in range(12))
        sim.advance("2h")
        assert (len(list(app.firings(status="completed"))), dropped(app)) == (12, [])


def test_what_waited_for_a_slot_is_not_dropped_by_a_restart(app, monkeypatch):
    monkeypatch.setattr(expander, "TARGETS_AT_ONCE", 2)
    options = HOURLY | {"stagger": 0, "on_misfire": "skip"}
    app.schedule("0 1 * * *", **options)(lambda: sim.sleep("2m"))
    with simulate(app, concurrency=2) as sim:
        app.tenants.add_many(Target(str(n)) for n in range(12))
        sim.advance("63m")
        assert len(list(app.firings())) < 12
        sim.outage("10m")
        sim.advance("1h")
        assert (len(list(app.firings(status="completed"))), dropped(app)) == (12, [])


@pytest.mark.parametrize("limit", [None, "two"])
def test_an_outage_in_a_stagger_drops_only_the_tenants_that_came_due_in_it(app, monkeypatch, limit):
    monkeypatch.setattr(expander, "TARGETS_AT_ONCE", 2)
    app.limit("two", max_concurrency=2)
    options = HOURLY | {"stagger": "1h", "grace": "1m", "on_misfire": "skip", "limit": limit}
    app.schedule("0 1 * * *", **options)(lambda: sim.sleep("5m"))
    tenants = [str(n) for n in range(100)]
    with simulate(app, concurrency=2) as sim:
        app.tenants.add_many(tenants)
        sim.advance("80m")
        assert len(list(app.firings())) < 15
        sim.outage("20m")
        sim.advance("10h")
        minutes = sorted((each.due_at - each.at) / timedelta(minutes=1) for each in app.firings())
        [drop] = dropped(app)
    waited, later = [m for m in minutes if m < 21], [m for m in minutes if m > 39]
    assert len(waited) > 25 and len(waited) + len(later) == len(minutes)
    assert max(waited) > 18 and min(later) < 42
    assert f"missed for {100 - len(minutes)} targets" in str(drop)


def test_a_fan_out_leaves_slots_free_for_other_schedules(app):
    app.schedule("0 1 * * *", **HOURLY | {"stagger": 0})(lambda: sim.sleep("1h"))
    app.schedule("5 1 * * *", name="global")(lambda: None)
    with simulate(app, concurrency=8) as sim:
        app.tenants.add_many(Target(str(n)) for n in range(20))
        sim.advance("70m")
        assert len(list(app.firings(status="running"))) == 6
        (firing,) = app.firings("global")
        assert firing.started_at == firing.at


def test_tenants_added_and_removed_in_mid_expansion(app):
    app.schedule("every 1h", **HOURLY)(lambda: None)
    with simulate(app) as sim:
        app.tenants.add_many(Target(f"old{n}") for n in range(20))
        sim.advance("75m")
        served = {firing.target for firing in app.firings()}
        leaver = min({f"old{n}" for n in range(20)} - served)
        app.tenants.remove(leaver)
        app.tenants.add_many(Target(f"owed{n}", since="2026-01-01T01:00:00Z") for n in range(20))
        app.tenants.add_many(Target(f"new{n}") for n in range(20))
        sim.advance("30m")
        targets = [firing.target for firing in app.firings(status="completed")]
    assert sorted(targets) == sorted(
        {f"{kind}{n}" for kind in ("old", "owed") for n in range(20)} - {leaver}
    )


@pytest.mark.parametrize(("policy", "hours"), [("run_all", [2, 3, 4]), ("run_once", [4])])
def test_a_tenant_with_an_earlier_since_is_caught_up_by_the_misfire_policy(app, policy, hours):
    app.schedule("every 1h", on_misfire=policy, **HOURLY)(lambda: None)
    with simulate(app) as sim:
        sim.advance("4h45m")
        app.tenants.add("late", since="2026-01-01T02:00:00Z")
        sim.advance("1m")
        assert [firing.at.hour for firing in app.firings(status="completed")] == hours


def test_one_failing_tenant_holds_up_no_other_and_its_removal_skips_the_rest(app):
    options = HOURLY | {"stagger": 0, "on_misfire": "run_all"}

    @app.schedule("every 1h", retry=Retry(9, "fixed", "1h"), **options)
    def work(fire):
        assert fire.target != "broken"

    with simulate(app) as sim:
        app.tenants.add_many([Target("broken"), Target("fine")])
        timer = app.schedule_after("1d", "elsewhere", target="tenant:broken")
        sim.advance("3h")
        assert [f.status for f in app.firings(target="fine")] == ["completed"] * 3
        assert [f.attempts for f in app.firings(target="broken")] == [3, 0, 0]
        assert app.tenants.remove("broken")
        assert [f.status for f in app.firings(target="broken")] == ["skipped"] * 3
        assert timer.status == "cancelled"


def test_a_retry_sees_the_tenant_as_it_was_planned(app):
    seen = []
    inputs = {"id": "tenant.id", "zone": "tenant.tz", "plan": "tenant.data.plan"}

    @app.schedule("0 1 * * *", retry=Retry(2, delay="1h"), input=inputs, **HOURLY)
    def work(id: int, zone: str, plan: str):
        seen.append((id, zone, plan))
        assert len(seen) == 2

    with simulate(app) as sim:
        app.tenants.add(7, "Asia/Tokyo", data={"plan": "gold"})
        sim.advance("90m")
        app.tenants.add(7, "UTC", data={"plan": "free"})
        sim.advance("1h")
    assert seen == [(7, "Asia/Tokyo", "gold")] * 2


@pytest.mark.parametrize(("elevated", "status"), [(False, "dead"), (True, "completed")])
def test_require_tenant_needs_elevation_to_cross_tenants(app, elevated, status):
    @app.schedule("0 1 * * *", run_as_sudo=elevated, **HOURLY)
    def work(fire):
        fire.require_tenant("acme")

    with simulate(app) as sim:
        app.tenants.add_many([Target("acme"), Target("other")])
        sim.advance("2h")
        assert {f.target: f.status for f in app.firings()} == {"acme": "completed", "other": status}


class TestSource:
    @pytest.fixture
    def listed(self, app):
        listed = [Target("a", "Europe/Berlin")]

        @app.tenants.source
        def tenants():
            for each in listed:
                if isinstance(each, Exception):
                    raise each
                yield each

        return listed

    def test_a_found_tenant_joins_the_newest_instant_and_no_earlier_one(self, app, listed):
        dates = billing(app)
        with simulate(app) as sim:
            sim.advance("1d")
            listed.append(Target("b", "Europe/Berlin"))
            sim.outage("2d12h")
            sim.advance("1d")
        assert {id: [day.day for day in days] for id, days in dates.items()} == {
            "a": [1, 2, 3, 4, 5],
            "b": [4, 5],
        }

    def test_it_is_read_before_a_fan_out_and_removes_only_its_own(self, app, listed):
        dates = billing(app)
        with simulate(app) as sim:
            app.tenants.add("by-hand", "Europe/Berlin")
            sim.advance("1d")
            listed[:] = [Target("b", "Europe/Berlin")]
            sim.advance("1d")
        assert {id: len(days) for id, days in dates.items()} == {"a": 1, "b": 1, "by-hand": 2}

    @pytest.mark.parametrize("reading", [[], [Target("b"), OSError("gone")], [Target("b", "Mars")]])
    def test_the_last_list_stands_if_it_fails_or_is_empty(self, app, listed, reading, caplog):
        dates = billing(app)
        with simulate(app) as sim:
            sim.advance("1d")
            listed[:] = reading
            sim.advance("1d")
        assert {id: len(days) for id, days in dates.items()} == {"a": 2}
        assert "the last list stands" in caplog.text

    def test_the_first_tenant_ever_is_found(self, app, listed):
        dates, first = billing(app), listed.pop()
        with simulate(app) as sim:
            sim.advance("12h")
            listed.append(first)
            sim.advance("1d")
        assert dates == {"a": [date(2026, 1, 2)]}

    def test_firing_by_hand_reads_it_first(self, app, listed):
        billing(app)
        assert app.fire("bill") == {"completed": 1}


def test_an_async_source_works_inside_an_async_test(app):
    dates = billing(app)

    @app.tenants.source
    async def tenants():
        yield Target("a")

    async def test():
        with simulate(app) as sim:
            sim.advance("1d")

    asyncio.run(test())
    assert dates == {"a": [date(2026, 1, 1)]}


def test_what_a_tenant_is_owed_runs_before_the_catch_up_that_follows_it(app):
    hours = defaultdict(list)
    options = HOURLY | {"stagger": 0, "on_misfire": "run_all"}
    app.schedule("every 1h", **options)(lambda fire: hours[fire.target].append(fire.at.hour))
    with simulate(app) as sim:
        sim.advance("150m")
        sim.outage("1h")
        app.tenants.add_many(Target(str(n), since=START) for n in range(40))
        sim.outage("1h")
        sim.advance(0)
    assert list(hours.values()) == [[1, 2, 3, 4]] * 40


def test_a_move_while_paused_does_not_run_what_the_pause_dropped(app):
    dates = billing(app)
    with simulate(app) as sim:
        app.tenants.add("acme", "America/New_York")
        app.pause("bill")
        sim.advance("3h")
        app.tenants.add("acme", "Europe/Berlin")
        sim.advance("1h")
        app.resume("bill", catch_up=False)
        sim.advance("1d")
    assert dates == {"acme": [date(2026, 1, 2)]}
