"""Rules against an oracle that watches the clock minute by minute."""

from datetime import timedelta
from functools import cache
from itertools import pairwise

import pytest

from duetime import Cadence, DefinitionError
from duetime.cadence import build_rule, load_zone, parse_cron, split_cadence_text
from duetime.durations import DAY, HOUR, MINUTE
from duetime.times import EARLIEST, LATEST, format_time, parse_time, to_datetime

CHANGES = [
    ("Europe/Berlin", "2026-03-29"),
    ("Europe/Berlin", "2026-10-25"),
    ("Europe/Berlin", "2200-03-30"),
    ("Europe/Dublin", "2026-10-25"),  # summer time is its standard time
    ("Australia/Lord_Howe", "2026-04-04"),  # half an hour
    ("Australia/Lord_Howe", "2026-10-03"),
    ("Antarctica/Troll", "2026-03-29"),  # two hours
    ("Antarctica/Troll", "2026-10-25"),
    ("America/Sao_Paulo", "2018-11-04"),  # no midnight
    ("America/Sao_Paulo", "2019-02-17"),  # back into the day before
    ("America/Havana", "2025-11-02"),  # two midnights
    ("America/Nuuk", "2025-03-30"),  # a gap that ends at midnight
    ("America/St_Johns", "2006-10-29"),  # one minute of Sunday, then Saturday again
    ("Asia/Kathmandu", "1985-12-31"),  # a quarter of an hour
    ("Pacific/Apia", "2011-12-30"),  # a whole day skipped
    ("Pacific/Kwajalein", "1969-09-30"),  # 23 hours repeated
]
FIXED_TIME = {
    "30 2 * * *": lambda t: (t.hour, t.minute) == (2, 30),
    "0 0 * * *": lambda t: (t.hour, t.minute) == (0, 0),
    "0,15,45 0-3,23 * * *": lambda t: t.hour in (0, 1, 2, 3, 23) and t.minute in (0, 15, 45),
    "0-59 0-23 * * *": lambda t: True,
    "every day at 00:10, 02:15, 23:30": lambda t: (
        (t.hour, t.minute) in ((0, 10), (2, 15), (23, 30))
    ),
    "every week on tue, fri, sun at 01:45": lambda t: (
        (t.hour, t.minute) == (1, 45) and t.isoweekday() in (2, 5, 7)
    ),
}
REAL_TIME = {
    "* * * * *": lambda t: True,
    "15 * * * *": lambda t: t.minute == 15,
    "*/20 2 * * *": lambda t: t.hour == 2 and t.minute % 20 == 0,
    "0 */2 * * *": lambda t: t.hour % 2 == 0 and t.minute == 0,
    "*/30 0,23 * * 0,2,5": lambda t: (
        t.hour in (0, 23) and t.minute % 30 == 0 and t.isoweekday() in (7, 2, 5)
    ),
}


@cache
def clock_faces(zone_name, day):
    tzinfo, middle = load_zone(zone_name).tzinfo, parse_time(f"{day}T00:00Z")
    minutes = range(middle - 2 * DAY, middle + 3 * DAY, MINUTE)
    return {t: to_datetime(t).astimezone(tzinfo).replace(tzinfo=None) for t in minutes}


def watch(faces, matches, *, fixed_time):
    """Each instant that fires, with the first wall time that it stands for."""
    fired, latest = {}, min(faces.values()) - timedelta(minutes=1)
    for t, face in faces.items():
        if not fixed_time and matches(face):
            fired[t] = face
        while fixed_time and latest < face:
            latest += timedelta(minutes=1)
            if matches(latest):
                fired.setdefault(t, latest)
    return fired


def is_worth_checking(minute, change):
    """Of a run of minutes: all near the change or the end of a repeat, and a sample of the rest."""
    edges = change.at, change.at + max(0, change.before - change.after)
    return any(abs(minute - edge) <= 3 * HOUR for edge in edges) or minute // MINUTE % 31 == 0


@pytest.mark.parametrize("text", [*FIXED_TIME, *REAL_TIME])
@pytest.mark.parametrize(("zone_name", "day"), CHANGES)
def test_every_minute_around_a_change_agrees_with_watching_the_clock(zone_name, day, text):
    zone, faces = load_zone(zone_name), clock_faces(zone_name, day)
    [change] = zone.changes(min(faces), max(faces))
    rule = build_rule(split_cadence_text(text), {}, zone)
    assert rule.fixed_time == (text in FIXED_TIME)
    fired = watch(faces, (FIXED_TIME | REAL_TIME)[text], fixed_time=rule.fixed_time)
    assert fired
    for previous, instant in pairwise([None, *fired]):
        if previous == instant - MINUTE and not is_worth_checking(instant, change):
            continue
        assert to_datetime(rule.wall(instant, zone)).replace(tzinfo=None) == fired[instant]
        if previous is not None:
            for t in (*range(previous, instant, 7 * MINUTE), instant - 1):
                assert rule.after(t, zone) == instant
                assert rule.before(t + 1, zone) == previous


def test_a_rule_that_only_matches_inside_gaps_is_refused_in_that_zone():
    assert Cadence.parse("* 2 * 3 0L").next_after("2026-01-01T00:00Z").day == 29
    with pytest.raises(DefinitionError, match="never fires: clocks in Europe/Berlin skip"):
        Cadence.parse("* 2 * 3 0L", tz="Europe/Berlin")


def test_matches_from_before_the_gaps_began_are_found_from_far_ahead():
    cadence = Cadence.parse("* 2 * 3 0L until 2300-01-01", tz="Europe/Berlin")
    assert cadence.previous_before("2300-01-01T00:00Z").year == 1980
    assert cadence.next_after("1981-01-01T00:00Z") is None


def test_a_rare_real_time_rule_passes_over_the_year_that_a_gap_swallows():
    cadence = Cadence.parse("*/30 2 29 3 *", tz="Europe/Berlin")
    assert format_time(cadence.next_after("2026-01-01T00:00Z")) == "2027-03-29T00:00:00Z"
    assert format_time(cadence.previous_before("2027-01-01T00:00Z")) == "2025-03-29T01:30:00Z"


def test_a_day_bound_goes_by_the_time_named_not_by_where_a_gap_moved_it():
    last_day = Cadence.parse("every day at 23:30 until 2025-03-29", tz="America/Nuuk")
    assert format_time(last_day.previous_before("2026-01-01T00:00Z")) == "2025-03-30T01:00:00Z"
    first_day = Cadence.parse("every day at 23:30 starting 2025-03-30", tz="America/Nuuk")
    assert format_time(first_day.next_after(0)) == "2025-03-31T00:30:00Z"


@pytest.mark.parametrize("text", ["0 0 29 2 *", "* * * * *", "59 23 * * *", "*/5 0 1 1 *"])
@pytest.mark.parametrize("zone_name", ["UTC", "Pacific/Kiritimati", "America/Adak"])
def test_the_ends_of_time_run_out_without_overflow(text, zone_name):
    rule, zone = parse_cron(text), load_zone(zone_name)
    assert rule.after(LATEST, zone) is rule.after(10**30, zone) is None
    assert rule.before(EARLIEST - DAY, zone) is rule.before(-(10**30), zone) is None
    assert to_datetime(rule.after(-(10**30), zone)).year < 10
    assert to_datetime(rule.before(10**30, zone)).year > 9990
