from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duetime import App, Target
from duetime.cadence import load_zone
from duetime.durations import DAY, HOUR, MINUTE
from duetime.errors import UsageError
from duetime.model.planning import instants
from duetime.operations.forecast.simulate import Outage, expected_load, simulate
from duetime.operations.forecast.walker import Walker
from duetime.testing import Simulation
from duetime.times import format_time, parse_time

START = parse_time("2026-03-27T12:00:00Z")


@pytest.fixture(autouse=True)
def _no_database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def work():
    pass


def app_with(cadence, name="job", **keys):
    app = App()
    app.schedule(cadence, name=name, **keys)(work)
    return app


def change(old, new, days=3):
    against = old._context.model.schedules
    return simulate(new._context, START, START + days * DAY, against=against).changes


@pytest.mark.parametrize(
    "keys",
    [
        {"on_misfire": "skip"},
        {"on_misfire": "run_once"},
        {"on_misfire": "run_all"},
        {"on_misfire": "run_all", "start_within": "10h"},
        {"on_misfire": "run_all", "scope": "per_tenant", "tz": "target", "stagger": "1m"},
    ],
)
def test_it_foretells_what_the_engine_does(keys):
    app = app_with("30 2,8,14,20 * * *", **{"tz": "Europe/Berlin"} | keys)
    with Simulation(app, "2026-03-27T12:00:00Z") as sim:
        app.tenants.add_many([Target("a", "Europe/Berlin"), Target("b"), Target("c")])
        outages = [Outage(START + DAY, START + 2 * DAY)]
        (outlook,) = simulate(app._context, START, START + 3 * DAY, outages=outages).schedules
        assert not list(app.firings())
        sim.advance("1d")
        sim.outage("1d")
        sim.advance("1d")
        ran = list(app.firings(status="completed"))
    late = [firing for firing in ran if (firing.started_at - firing.at).total_seconds() > 60]
    assert (outlook.firings, outlook.replayed) == (len(ran), len(late))
    assert outlook.firings + outlook.dropped == 12 * outlook.targets
    assert outlook.instants == sorted({firing.at for firing in ran})


def test_an_outage_takes_its_share_of_a_stagger_under_skip():
    app = app_with("every day at 13:00", scope="per_tenant", stagger="100m", on_misfire="skip")
    with Simulation(app):
        app.tenants.add_many(Target(str(number)) for number in range(1000))
        outages = [Outage(START + 70 * MINUTE, START + 101 * MINUTE)]
        forecast = simulate(app._context, START, START + 6 * HOUR, outages=outages)
    assert (forecast.firings, forecast.schedules[0].dropped) == (700, 300)
    assert forecast.peak_firings == 10


@pytest.mark.slow
@pytest.mark.parametrize("cadence", ["every 1s", "* * * * * *"])
def test_a_year_of_seconds_is_counted_exactly(cadence, tmp_path):
    forecast = simulate(app_with(cadence)._context, START, START + 365 * DAY - 1)
    assert (forecast.firings, forecast.peak_firings) == (365 * 86_400, 60)
    assert not list(tmp_path.iterdir())


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.sampled_from(["*/20 * * * *", "0,30 0-3 * * *", "*/30 0-2 * * 0", "every 7h", "0 0 L * *"]),
    st.sampled_from(["UTC", "Europe/Berlin", "America/Havana", "Australia/Lord_Howe"]),
    st.integers(-30 * DAY, 220 * DAY),
    st.integers(0, 60 * DAY),
)
def test_counting_by_days_agrees_with_counting_one_by_one(cadence, tz, offset, length):
    rule, zone = app_with(cadence)._context.model.schedules["job"].rule, load_zone(tz)
    span = START + offset, START + offset + length
    assert Walker().count(rule, zone, *span) == len(list(instants(rule, zone, *span)))


@pytest.mark.parametrize(
    ("cadence", "kinds"),
    [
        ("every day at 02:30", ["moved", "once"]),
        ("*/30 2 * * *", ["skipped", "twice"]),
        ("every day at 03:00", []),
        ("30 2 * * 1", []),
        ("15 * * * *", []),
        ("every 24h", []),
    ],
)
def test_what_clock_changes_do(cadence, kinds):
    forecast = simulate(app_with(cadence, tz="Europe/Berlin")._context, START, START + 300 * DAY)
    assert [effect.kind for effect in forecast.schedules[0].clock_changes] == kinds


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("0 2 * * *", "0 3 * * *", {"moved": 3}),
        ("0 2 * * *", "0 14 * * *", {"doubled": 1, "moved": 3}),
        ("0 14 * * *", "0 2 * * *", {"lost": 1, "moved": 3}),
        ("0 14 * * *", "0 14,16 * * *", {"added": 3}),
        ("0 14 * * *", "0 14 * * 1-5", {"lost": 2}),
        ("0 2 * * 1", "0 2 * * 6", {"doubled": 1, "moved": 1}),
        ("0 14 * * *", "every day at 14:00", {}),
    ],
)
def test_what_a_deploy_at_noon_on_friday_does(old, new, expected):
    (found,) = change(app_with(old), app_with(new))
    counts = {fate: getattr(found, fate) for fate in ("added", "moved", "doubled", "lost")}
    assert +Counter(counts) == expected
    assert found.keys == ["cadence"]


def test_a_move_that_lands_after_the_period_is_pointed_out():
    old = app_with("0 2 * * *")
    (within,) = change(old, app_with("0 3 * * *"), days=1)
    (beyond,) = change(old, app_with("0 14 * * *"), days=1)
    assert (within.moved, within.notes) == (1, [])
    assert beyond.moved == 1
    assert "lands after the period" in beyond.notes[0]


def test_a_change_of_zone_does_not_double_a_wall_time():
    (found,) = change(app_with("0 9 * * *"), app_with("0 9 * * *", tz="America/New_York"))
    assert (found.doubled, found.moved) == (0, 3)


def test_formerly_makes_a_rename_of_it():
    (found,) = change(app_with("0 2 * * *", "a"), app_with("0 3 * * *", "b", formerly="a"))
    assert (found.schedule, found.kind, found.keys) == ("b", "renamed", ["cadence"])
    assert (found.moved, found.lost, found.added) == (3, 0, 0)


def test_a_bare_rename_is_a_loss_and_an_addition_and_a_copy_is_a_double():
    gone, come = change(app_with("0 2 * * *", "a"), app_with("0 2 * * *", "b"))
    assert (gone.kind, gone.lost, come.kind, come.added) == ("removed", 3, "new", 3)
    assert "rename" in come.notes[0]
    both = app_with("0 2 * * *", "a")
    both.schedule("0 2,4 * * *", name="b")(work)
    (copy,) = change(app_with("0 2 * * *", "a"), both)
    assert (copy.doubled, copy.added) == (3, 3)


def test_expected_load_follows_the_database(app, db):
    app.schedule("every day at 11:00", scope="per_tenant", stagger="3h", name="bill")(work)
    app.schedule("every 15m", name="poll")(work)
    app.schedule("every 1m", name="held")(work)
    with Simulation(app, db=db):
        app.tenants.add_many(Target(str(number)) for number in range(30))
        app.pause("held")
        bare = App()
        bare._context.swap_store(app._context.store)
        buckets = expected_load(bare._context, START, START + 3 * HOUR, HOUR)
    assert [bucket.firings for bucket in buckets] == [14, 14, 4]
    assert format_time(buckets[1].start) == "2026-03-27T13:00:00Z"


@pytest.mark.parametrize(
    ("end", "outages", "complaint"),
    [
        (-1, [], "before it begins"),
        (4000, [], "ten years"),
        (5, [(2, 1)], "must end after"),
        (5, [(4, 6)], "within the period"),
        (5, [(1, 3), (2, 4)], "overlap"),
    ],
)
def test_a_period_that_makes_no_sense_is_refused(end, outages, complaint):
    spans = [Outage(START + began * DAY, START + ended * DAY) for began, ended in outages]
    with pytest.raises(UsageError, match=complaint):
        simulate(app_with("every 1h")._context, START, START + end * DAY, outages=spans)
