"""Holidays change, and an occurrence still fires once."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest

from duetime import AlreadyClaimed, App, Holidays
from duetime.cadence.business import published
from duetime.cadence.business.dates import dates_of
from duetime.cadence.days import day_of
from duetime.testing import Simulation

THIRD = "every month on business day 3 at 09:00"
HOLIDAY = Holidays(closed=["2026-03-02"])  # March's third business day is then the 5th.
NONE = Holidays()


def deployed(db, ran, holidays, cadence=THIRD, **keys):
    app = App(db)
    app.schedule(cadence, name="invoice", holidays=holidays, **keys)(lambda fire: ran.append(fire))
    return app


def run(app, db, start, end):
    start, end = (f"2026-{day}T12:00:00Z" for day in (start, end))
    with Simulation(app, start, db=db) as sim:
        sim.advance(date.fromisoformat(end[:10]) - date.fromisoformat(start[:10]))


def days(fires):
    return [f"{fire.local:%m-%d}" for fire in fires]


@pytest.mark.parametrize(
    ("old", "new", "changed_on", "fired_on"),
    [
        (NONE, HOLIDAY, "03-03", "03-05"),
        (NONE, HOLIDAY, "03-04", "03-04"),
        (NONE, HOLIDAY, "03-05", "03-04"),
        (HOLIDAY, NONE, "03-03", "03-04"),
        (HOLIDAY, NONE, "03-04", "03-05"),
        (HOLIDAY, NONE, "03-05", "03-05"),
    ],
)
def test_a_change_before_between_or_after_the_two_dates(db, old, new, changed_on, fired_on):
    run(deployed(db, ran := [], old), db, "03-01", changed_on)
    run(app := deployed(db, ran, new), db, changed_on, "04-10")
    assert days(ran) == [fired_on, "04-03"]
    verb = "closes" if new is HOLIDAY else "opens"
    assert f"its calendar now {verb} 2026-03-02" in list(app.ledger())[-1].detail


def test_firing_by_hand_and_why_know_that_the_occurrence_has_fired(db):
    run(deployed(db, ran := [], NONE), db, "03-01", "03-04")
    with Simulation(app := deployed(db, ran, HOLIDAY), "2026-03-04T12:00:00Z", db=db) as sim:
        sim.advance("2d")
        with pytest.raises(AlreadyClaimed):
            app.fire("invoice")
        assert app.backfill("invoice", "2026-03-01T00:00:00Z", sim.now) == 0
        answer = app.why("invoice", at="2026-03-05T09:00:00Z")
        assert "came on 2026-03-04, before the holidays changed" in answer.message
        assert app.why("invoice").verdict == "completed"
    assert days(ran) == ["03-04"]


def test_tenants_in_all_zones_change_over_together(db):
    keys = {"scope": "per_tenant", "tz": "target", "stagger": "0s"}
    with Simulation(
        app := deployed(db, ran := [], NONE, **keys), "2026-03-01T12:00:00Z", db=db
    ) as sim:
        app.tenants.add("east", "Asia/Tokyo")
        app.tenants.add("west", "America/Denver")
        sim.advance("3d")
    run(deployed(db, ran, HOLIDAY, **keys), db, "03-04", "03-10")
    assert {fire.target: fire.local.day for fire in ran} == {"east": 4, "west": 4}
    assert len(ran) == 2


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("as_recurrence", [False, True])
@pytest.mark.slow
def test_through_any_changes_each_month_fires_once(sqlite_url, seed, as_recurrence):
    chance, ran, today = random.Random(seed), [], date(2026, 1, 1)
    cadence, keys = [(THIRD, {}), ("0 9 15 * *", {"on_holiday": "previous"})][seed % 2]
    while today < date(2026, 4, 20):
        near = [today + timedelta(n) for n in range(-4, 5)]
        holidays = Holidays(closed=chance.sample(near, chance.randrange(4)))
        if as_recurrence:
            app = App(sqlite_url)
            app.schedule(name="invoice", scope="per_recurrence")(lambda fire: ran.append(fire))
        else:
            app = deployed(sqlite_url, ran, holidays, cadence, **keys)
        with Simulation(app, f"{today}T00:00:00Z", db=sqlite_url) as sim:
            if as_recurrence:
                app.recurrences.put("invoice", "r", cadence, holidays=holidays, **keys)
            sim.advance(timedelta(chance.choice([1, 1, 2]) if today.day < 17 else 13))
            today = sim.now.date()
    assert [Counter(fire.at.month for fire in ran)[month] for month in range(1, 5)] == [1] * 4


@pytest.mark.parametrize(
    "zones", [("Asia/Tokyo", "America/Denver"), ("America/Denver", "Asia/Tokyo")]
)
@pytest.mark.parametrize(("old", "new"), [(NONE, HOLIDAY), (HOLIDAY, NONE)])
def test_a_move_just_after_the_change_still_leaves_one_firing(sqlite_url, zones, old, new):
    ran, keys = [], {"scope": "per_tenant", "tz": "target", "stagger": "0s"}
    steps = [
        ("01T12", old, zones[0], "3d"),
        ("04T12", new, zones[0], "6h"),
        ("04T18", new, zones[1], "5d"),
    ]
    for start, holidays, zone, length in steps:
        app = deployed(sqlite_url, ran, holidays, **keys)
        app.schedule(name="own", scope="per_recurrence")(lambda fire: ran.append(fire))
        with Simulation(app, f"2026-03-{start}:00:00Z", db=sqlite_url) as sim:
            app.tenants.add("tenant", zone)
            app.recurrences.put("own", "recurrence", THIRD, tz=zone, holidays=holidays)
            sim.advance(length)
    assert sorted(fire.target for fire in ran) == ["recurrence", "tenant"]


def test_neither_many_edits_nor_a_closed_week_make_it_forget_what_has_fired(sqlite_url):
    app, ran, weekly = App(sqlite_url), [], "every week on business day 1 at 9"
    app.schedule(name="own", scope="per_recurrence")(lambda fire: ran.append(fire))
    week = [date(2026, 3, day) for day in range(2, 7)]
    with Simulation(app, "2026-03-01T12:00:00Z", db=sqlite_url) as sim:
        app.recurrences.put("own", "r", weekly, holidays=NONE)
        sim.advance("1d")
        for closed in (week, week[:1]):
            app.recurrences.put("own", "r", weekly, holidays=Holidays(closed=closed))
            sim.advance("1s")
        for _ in range(30):
            for change in (app.recurrences.pause, app.recurrences.resume):
                change("own", "r")
                sim.advance("1s")
        sim.advance("7d")
    assert days(ran) == ["03-02", "03-09"]


def test_two_changes_that_no_runner_has_seen_take_hold_one_after_the_other(sqlite_url):
    app, ran = App(sqlite_url), []
    app.schedule(name="own", scope="per_recurrence")(lambda fire: ran.append(fire))
    with Simulation(app, "2026-03-01T12:00:00Z", db=sqlite_url) as sim:
        app.recurrences.put("own", "r", THIRD, holidays=NONE)
        sim.advance("2d")
        for holidays in (HOLIDAY, Holidays(weekend=[])):  # To the 5th, then to this morning.
            app.recurrences.put("own", "r", THIRD, holidays=holidays)
        sim.advance("3d")
    assert days(ran) == ["03-05"]


@pytest.fixture
def install(monkeypatch):
    """A version of the package, in which the country has these holidays."""

    def install(version, *days, last_year=2030):
        named = {day_of(date.fromisoformat(day)): "Founders' Day" for day in days}
        dates = dates_of("XX", (2020, last_year), [(0, [5, 6])], named, [])
        monkeypatch.setattr(published, "package_version", lambda: version)
        monkeypatch.setattr(published, "published_dates", lambda code: dates)

    return install


def test_recurrences_go_by_the_stored_dates_of_the_newest_package(app, db, install):
    app.schedule(name="invoice", scope="per_recurrence")(lambda fire: ran.append(fire))
    ran = []
    install("0.9")
    with Simulation(app, "2026-03-01T12:00:00Z", db=db) as sim:
        app.recurrences.put("invoice", "r", THIRD, holidays="XX")
        sim.advance("3d")
    install("0.10", "2026-03-02", "2026-04-01")
    run(app, db, "03-04", "03-20")
    install("0.9")
    with Simulation(app, "2026-03-20T12:00:00Z", db=db) as sim:
        stored = app.recurrences.put("invoice", "r", THIRD, holidays="xx")
        assert (stored.holidays, stored.next_at.day) == ("XX", 6)
        sim.advance("20d")
        assert "the 1st is Founders' Day" in app.why("invoice", target="r").message
    assert days(ran) == ["03-04", "04-06"]
    assert ran[1].previous_at.day == 4
    assert [entry.detail for entry in app.ledger() if not entry.schedule] == [
        "recurrences now go by holidays 0.10, whose XX calendar closes 2026-03-02 (Founders' Day),"
        " closes 2026-04-01 (Founders' Day)"
    ]


@pytest.mark.parametrize(("year", "severity"), [(2027, "warning"), (2025, "error")])
def test_the_report_says_when_the_dates_run_out(sqlite_url, install, year, severity):
    install("1", last_year=year)
    with Simulation(app := deployed(sqlite_url, [], "XX"), "2026-03-01T12:00:00Z"):
        [finding] = [each for each in app.report().findings if each.code == "holidays_unknown"]
        assert "are known from 2020" in app.why("invoice", at="2028-03-03T09:00:00Z").message
        assert not app.schedules()[0].ended
    assert (finding.severity, f"only through {year}" in finding.message) == (severity, True)


def test_so_it_does_for_recurrences(app, db, install):
    install("1", last_year=2026)
    app.schedule(name="own", scope="per_recurrence")(lambda: None)
    with Simulation(app, "2026-12-01T00:00:00Z", db=db) as sim:
        app.recurrences.put("own", "r", THIRD, holidays="XX")
        for severity in ("warning", "error"):
            found = [each for each in app.report().findings if each.code == "holidays_unknown"]
            assert [each.severity for each in found] == [severity]
            sim.advance("40d")
        with pytest.raises(ValueError, match="known only through 2026"):
            app.recurrences.put("own", "late", THIRD, holidays="XX")


@pytest.mark.parametrize(
    ("cadence", "policy", "at", "words"),
    [
        ("0 9 25 * *", "next", "12-28", "It was moved from the 25th, Christmas Day."),
        ("0 9 25 * *", "next", "12-25", "It is moved to the 28th: Christmas Day."),
        ("0 9 1 * *", "previous", "10-30", "moved from the 1st of November, a Sunday."),
        ("every business day at 9", None, "11-26", "skipped: Thanksgiving"),
        (THIRD, None, "01-06", "3rd business day, since the 1st is New Year's Day."),
    ],
)
def test_why_says_what_a_holiday_did(sqlite_url, cadence, policy, at, words):
    app = deployed(sqlite_url, [], "US", cadence, on_holiday=policy)
    assert words in app.why("invoice", at=f"2026-{at}T09:00:00Z").message


@pytest.mark.parametrize(("start", "moved"), [("03-01", 1), ("03-04", 0)])
def test_the_diff_of_a_deploy_shows_which_instants_move(sqlite_url, start, moved):
    old, new = (deployed(sqlite_url, [], holidays) for holidays in (NONE, HOLIDAY))
    span = f"2026-{start}T12:00:00Z", "2026-06-01T00:00:00Z"
    [change] = new.simulate(*span, against=old).changes
    assert (change.moved, change.added, change.doubled, change.lost) == (moved, 0, 0, 0)
    assert [(each.old.day, each.new.day) for each in change.examples] == [(4, 5)] * moved
    assert "closes 2026-03-02" in change.notes[0]
    assert any("keeps the old" in note for note in change.notes) == (not moved)


@pytest.mark.parametrize("cadence", [THIRD, "FREQ=DAILY;BYHOUR=9"])
def test_the_first_such_cadence_raises_the_format_even_by_hand(app, cadence):
    app.schedule(cadence, name="invoice")(lambda: None)
    app.fire("invoice")
    with app._context.store.read() as tx:
        assert tx.formats.current() == 3


def test_a_rule_that_has_run_out_has_ended_and_is_no_orphan(app, db):
    app.schedule("DTSTART:20260301T090000Z RRULE:FREQ=DAILY;COUNT=2", name="twice")(lambda: None)
    run(app, db, "02-27", "03-01")
    with Simulation(without := App(db), "2026-03-01T12:00:00Z", db=db):
        assert "orphaned" in [finding.code for finding in without.report().findings]
    run(app, db, "03-01", "03-05")
    for each in (app, without):
        with Simulation(each, "2026-03-05T12:00:00Z", db=db):
            assert each.report().ready
            assert [(view.ended, view.switch) for view in each.schedules()] == [(True, "ended")]


def test_a_schedule_file_names_a_code_or_a_block(tmp_path):
    (tmp_path / "jobs.sched").write_text(
        """
        schedule A { every business day at 09:00  holidays Office  command Run }
        schedule B { every month business_day 1, -2 at 09:00  holidays "DE-BY"  command Run }
        schedule C {
          every month day_of_month 24 at 09:00
          holidays Office
          on_holiday previous
          systems payroll, holidays
          command Run
        }
        holidays Office { code US  closed [2026-12-23, "2026-12-24"]  weekend fri, sat }
        command Run { argv ["true"] }
        """
    )
    app = App()
    app.load(tmp_path / "jobs.sched")
    coming = {n: app.next(n, count=2, after="2026-12-22T00:00:00Z") for n in "ABC"}
    assert {name: [at.day for at in times] for name, times in coming.items()} == {
        "A": [22, 27],
        "B": [30, 4],
        "C": [22, 24],
    }
    assert app.schedules()[2].systems == ("payroll", "holidays")


def test_a_mistake_in_a_block_is_one_problem_at_its_key(tmp_path):
    (tmp_path / "jobs.sched").write_text(
        """holidays Office {
          code US
          closed [2026-13-01]
        }
        schedule A { every business day  holidays Office  command Run }
        schedule B { every business day  holidays Ofice  command Run }
        command Run { argv ["true"] }"""
    )
    app = App()
    app.load(tmp_path / "jobs.sched")
    first, second = app.check()
    assert (first.position.line, "is not a date" in first.message) == (3, True)
    assert (second.position.line, second.fix) == (6, "Did you mean Office?")
