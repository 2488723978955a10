"""An edit never fires at once, never repeats an occurrence, and never loses one that was due."""

import random
from collections import Counter
from contextlib import closing
from datetime import timedelta
from zoneinfo import ZoneInfo

import psycopg
import pytest

from duetime import App
from duetime.engine.planning import recurrence_edits
from duetime.errors import UsageError
from duetime.testing import Simulation

ONLY_POSTGRES = pytest.mark.parametrize("db", ["postgres"], indirect=True)


def test_nothing_earlier_fires_under_a_new_cadence(reports):
    with reports.simulate() as sim:
        reports.put("daily at 9", report=1)
        sim.advance("10h")
        reports.put("daily at 8", report=2)
        sim.advance("1d")
    assert reports.ran == [("01 09:00", 1), ("02 08:00", 2)]


def test_what_was_due_in_an_outage_is_owed_under_the_version_of_its_time(reports):
    with reports.simulate(on_misfire="run_all") as sim:
        reports.put("daily at 9", report=1)
        sim.outage("10h")
        reports.put("daily at 11", report=2)
        sim.outage("2h")
        for report in (3, 4, 5):
            reports.put("daily at 11", report=report)
        sim.outage("1d")
        sim.advance(0)
    assert reports.ran == [("01 09:00", 1), ("01 11:00", 2), ("02 11:00", 5)]


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_edits_do_not_pile_up_in_the_row(app, reports):
    def versions():
        with app._context.store.read() as tx:
            return tx.recurrences.get(tx.recurrence_sets.get("send").id, "r").versions

    with reports.simulate() as sim:
        for report in range(60):
            reports.put("daily at 9", report=report)
            sim.outage("1s")
        assert len(versions()) == 2
        for minute in range(60):
            reports.put(f"daily at 9:{minute:02}", report=1)
            sim.advance("1s")
        assert len(versions()) == 52
        app.recurrences.pause("send", "r")
        for report in range(60):
            reports.put("daily at 9", report=report)
            sim.advance("1s")
        assert len(versions()) < 60
        assert sum(bool(each.input) for each in versions()) == 2


def test_a_put_is_refused_once_too_many_versions_wait(reports, monkeypatch):
    monkeypatch.setattr(recurrence_edits, "MOST_VERSIONS", 3)
    reports.declare()
    for tz in ("UTC", "Asia/Tokyo", "UTC"):
        reports.put("daily at 9", tz=tz)
    with pytest.raises(UsageError, match="changed too often"):
        reports.put("daily at 9", tz="Asia/Tokyo")


def test_a_move_west_does_not_repeat_the_day(reports):
    with reports.simulate() as sim:
        reports.put("daily at 9", tz="Europe/Berlin")
        sim.advance("9h")
        assert reports.put("daily at 9", tz="America/New_York").next_at.day == 2
        sim.advance("2d")
    assert reports.times == ["01 08:00", "02 14:00"]


def test_a_move_east_keeps_the_old_time_for_the_day_that_it_would_jump_over(reports):
    with reports.simulate() as sim:
        reports.put("daily at 9", report=1, tz="America/New_York")
        sim.advance("11h")
        assert reports.put("daily at 9", report=2, tz="Europe/Berlin").next_at.hour == 14
        sim.advance("1h")
        reports.put("daily at 9", report=3, tz="Europe/Berlin")
        sim.advance("1d")
    assert reports.ran == [("01 14:00", 3), ("02 08:00", 3)]


@pytest.mark.parametrize("seed", range(2))
def test_any_moves_give_each_local_occurrence_once(seed):
    zones = [
        "Pacific/Kiritimati",
        "Asia/Kathmandu",
        "Europe/Berlin",
        "America/New_York",
        "Etc/GMT+12",
    ]
    chance, app, walls = random.Random(seed), App(), Counter()

    @app.schedule(scope="per_recurrence", on_misfire="run_all")
    def send(fire):
        walls[fire.id] += 1

    with Simulation(app, "2026-03-05T00:00:00Z") as sim:
        first = app.recurrences.put(send, "r", "daily at 02:30, 15:00", tz="Etc/GMT+12").next_at
        for _ in range(80):
            chance.choice([sim.advance, sim.outage])(chance.choice([1, 600, 7_200, 90_000]))
            app.recurrences.put(send, "r", "daily at 02:30, 15:00", tz=chance.choice(zones))
        sim.advance("3d")
    start = first.astimezone(ZoneInfo("Etc/GMT+12"))
    days = [start + timedelta(days=n) for n in range(60)]
    all_walls = [f"send@{day:%Y%m%d}T{time}/r" for day in days for time in ("023000", "150000")]
    assert len(walls) > 30
    assert walls == Counter(all_walls[1 : len(walls) + 1])


@pytest.mark.parametrize(
    ("catch_up", "ran"), [(False, []), (True, [("01 02:00", 1), ("01 03:00", 2)])]
)
def test_a_pause_holds_its_instants_until_the_resume_says(app, reports, catch_up, ran):
    with reports.simulate(on_misfire="skip") as sim:
        reports.put("hourly", report=1)
        sim.advance("90m")
        app.recurrences.pause("send", "r")
        sim.advance("1h")
        reports.put("hourly", report=2)
        sim.advance("1h")
        assert (reports.why("01 02:00").waiting_for, app.report().ready) == ("pause", True)
        app.recurrences.resume("send", "r", catch_up=catch_up)
        sim.advance("1h")
        assert reports.why("01 02:00").verdict == ("completed" if catch_up else "dropped")
        assert sum(count for _, count, _ in reports.dropped) == (0 if catch_up else 2)
    assert reports.ran == [("01 01:00", 1), *ran, ("01 04:00", 2)]


def test_under_run_all_a_resume_must_say(app, reports):
    reports.declare(on_misfire="run_all")
    reports.put("hourly")
    app.recurrences.pause("send", "r")
    with pytest.raises(UsageError, match="catch_up=True replays them"):
        app.recurrences.resume("send", "r")


def test_a_pause_does_not_lose_what_was_due_before_it(app, reports):
    with reports.simulate() as sim:
        reports.put("hourly")
        sim.outage("90m")
        app.recurrences.pause("send", "r")
        sim.advance("2h")
    assert reports.times == ["01 01:00"]


def test_removal_skips_what_had_not_started_and_accounts_for_what_was_unplanned(app, reports):
    with reports.simulate(on_misfire="run_all") as sim:
        reports.put("hourly", report=1)
        sim.outage("150m")
        app.fire("send", target="r", extra=True, detach=True)
        app.recurrences.remove("send", "r")
        assert reports.why("01 02:00").verdict == "dropped"
        sim.outage("1h")
        reports.put("hourly", report=2)
        sim.advance("1h")
        assert [(f.status, f.reason) for f in app.firings(status="skipped")] == [
            ("skipped", "its recurrence was removed")
        ]
        assert reports.dropped == [("01 01:00", 2, "its recurrence was removed, for r")]
        assert "was removed at 2026-01-01T02:30:00Z" in reports.why("01 03:00").message
    assert reports.ran == [("01 04:00", 2)]


def test_a_removed_one_is_forgotten_with_its_history(app, reports):
    with reports.simulate(keep_finished="2d") as sim:
        reports.put("daily at 9")
        app.recurrences.remove("send", "r")
        sim.advance("1d")
        assert reports.why("01 09:00").verdict == "not_owed"
        sim.advance("2d")
        with pytest.raises(UsageError, match="never put, or was removed"):
            reports.why("01 09:00")


@ONLY_POSTGRES
def test_an_edit_takes_hold_at_its_commit(db, reports):
    with (
        reports.simulate(on_misfire="skip", grace="2s") as sim,
        closing(psycopg.connect(db)) as own,
    ):
        reports.put("daily at 09:00:05", report=1)
        reports.put("daily at 09:00:06", "other")
        sim.advance("9h")
        reports.put("daily at 09:00:07", report=2, connection=own)
        reports.put("daily at 09:00:08", report=3, connection=own)
        sim.advance("10s")
        assert [fire.target for fire, _ in reports.fires] == ["other"]
        own.commit()
        sim.advance("1d")
    assert [(f"{f.at:%d %S}", n) for f, n in reports.fires if n] == [("01 05", 1), ("02 08", 3)]


def test_an_edit_after_the_clock_is_set_back_repeats_nothing(app, db, reports):
    with reports.simulate() as sim:
        reports.put("every 1h", report=1)
        sim.advance("3h")
    with Simulation(app, "2026-01-01T00:30:00Z", db=db) as sim:
        reports.put("0 * * * *", report=2)
        sim.advance("4h")
    assert reports.ran == [("01 01:00", 1), ("01 02:00", 1), ("01 03:00", 1), ("01 04:00", 2)]


def test_a_rewind_reopens_what_a_wrong_clock_passed_over(app, db, reports):
    with reports.simulate(on_misfire="skip") as sim:
        reports.put("daily at 9", report=1)
        sim.advance("1d")
        sim.outage("100d")
        reports.put("daily at 10", "made then", 2)
        sim.advance("1m")
    with Simulation(app, "2026-01-02T00:10:00Z", db=db) as sim:
        assert "cursor_in_future" in [finding.code for finding in app.report().findings]
        assert app.rewind("send")
        sim.advance("1d")
    assert reports.ran == [("01 09:00", 1), ("02 09:00", 1), ("02 10:00", 2)]
