"""Seeded rules, checked against dateutil and against counting by hand."""

import pickle
import time
from bisect import bisect_left, bisect_right
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from random import Random

import pytest
from dateutil.rrule import rrulestr

from duetime import Cadence, DefinitionError
from duetime.cadence import UTC_ZONE, load_zone, rule_from_data
from duetime.cadence.rrule import parse_rrule
from duetime.durations import DAY, HOUR, MINUTE
from duetime.model.planning import instants
from duetime.operations.forecast.walker import Walker
from duetime.times import EARLIEST, LATEST, parse_time, to_datetime

DAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
FREQUENCIES = ("SECONDLY", "MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY")
CHANGES = [
    ("Europe/Berlin", "2026-03-29T01:00:00Z"),
    ("Europe/Berlin", "2026-10-25T01:00:00Z"),
    ("America/Havana", "2026-03-08T05:00:00Z"),  # Midnight is skipped.
    ("America/Santiago", "2026-04-05T03:00:00Z"),  # The day's last hour repeats.
    ("Australia/Lord_Howe", "2026-10-03T15:30:00Z"),  # By half an hour.
    ("Pacific/Apia", "2011-12-30T10:00:00Z"),  # A whole day is skipped.
]


def stamp(moment):
    return f"{moment:%Y%m%dT%H%M%S}"


def any_rule(random):
    """It keeps clear of where dateutil parts from the RFC. Those cases are in test_rrule.py."""

    def some(values, most=4):
        return ",".join(map(str, random.sample(values, random.randint(1, most))))

    def signed(greatest):
        return [*range(-greatest, 0), *range(1, greatest + 1)]

    level = random.randrange(7)
    frequency = FREQUENCIES[level]
    start = datetime(1996, 1, 1, tzinfo=UTC) + timedelta(seconds=random.randrange(4 * 10**9))
    week_start = random.randrange(7)
    choices = {
        "BYSECOND": some(range(60)),
        "BYMINUTE": some(range(60)),
        "BYHOUR": some(range(24)),
        "BYDAY": some(DAYS, 5),
    }
    if level >= 2:  # dateutil takes too long to cross days by the second or the minute.
        choices["BYMONTH"] = some(range(1, 13), 6)
        if frequency != "WEEKLY":
            choices["BYMONTHDAY"] = some(signed(31), 9)
    if frequency in ("HOURLY", "YEARLY"):
        choices["BYYEARDAY"] = some(signed(366), 20)
    parts = dict(random.sample(sorted(choices.items()), random.randint(0, 3)))
    if frequency == "YEARLY" and random.random() < 0.3:
        parts |= {"BYWEEKNO": some([1, 2, 20, 51, -1, -2, -30]), "BYDAY": choices["BYDAY"]}
    elif level >= 5 and random.random() < 0.3:
        greatest = 5 if frequency == "MONTHLY" or "BYMONTH" in parts else 52
        parts["BYDAY"] = some([f"{n}{day}" for n in signed(greatest) for day in DAYS])
    if parts and random.random() < 0.3:
        parts["BYSETPOS"] = some(signed(4))
        if frequency == "WEEKLY":
            start -= timedelta(days=(start.weekday() - week_start) % 7)
    parts |= {"INTERVAL": random.choice([1, 1, 2, 3, 5, 7, 13, 61]), "WKST": DAYS[week_start]}
    rule = ";".join(f"{name}={value}" for name, value in parts.items())
    return f"DTSTART:{stamp(start)}\nRRULE:FREQ={frequency};{rule}"


def rules_that_match(seed, count):
    """dateutil would search to the year 9999 for the others."""
    random = Random(seed)
    while count:
        rule = parse_rrule(text := any_rule(random))
        found = list(islice(instants(rule, UTC_ZONE, EARLIEST, LATEST), 25))
        if len(found) == 25:
            count -= 1
            yield text, rule, found


def walls_by_dateutil(text):
    return (parse_time(wall.replace(tzinfo=UTC)) for wall in rrulestr(text))


@pytest.mark.parametrize("seed", range(4))
def test_dateutil_finds_the_same_instants(seed):
    for text, rule, found in rules_that_match(seed, 40):
        assert found == list(islice(walls_by_dateutil(text), len(found))), text
        assert [rule.before(instant, UTC_ZONE) for instant in found] == [None, *found[:-1]], text
        counted = parse_rrule(f"{text};COUNT=17")
        assert list(instants(counted, UTC_ZONE, EARLIEST, LATEST)) == found[:17], text


@pytest.mark.parametrize("week", [1, 52, 53])
def test_week_numbers_are_those_of_iso_8601(week):
    # dateutil sometimes takes the end of week 52 for week 53, so it is no judge of these.
    rule = parse_rrule(f"FREQ=YEARLY;BYWEEKNO={week};BYDAY={','.join(DAYS)}")
    days = range(30_000 * DAY, 55_000 * DAY, DAY)  # 2100, which is no leap year, is among them.
    known = [day for day in days if to_datetime(day).isocalendar().week == week]
    assert list(instants(rule, UTC_ZONE, days[0] - 1, days[-1])) == known


def test_the_shortest_gap_is_never_overstated():
    for text, rule, _ in rules_that_match(seed=4, count=30):
        found = islice(instants(rule, UTC_ZONE, EARLIEST, LATEST), 500)
        assert 0 < rule.shortest_gap() <= min(b - a for a, b in pairwise(found)), text


def test_a_rule_reads_back_from_its_text_its_data_and_a_pickle():
    for _, rule, _ in rules_that_match(seed=5, count=20):
        assert Cadence.parse(rule.text) == Cadence(rule)
        assert rule_from_data(rule.to_data()) == rule == pickle.loads(pickle.dumps(rule))
        assert rule.describe().startswith("Every ")


def around_a_change(random, zone, change):
    """A rule with dates added and excluded, and its instants by way of dateutil and zoneinfo."""

    def instant(wall):
        return parse_time(to_datetime(wall).replace(tzinfo=zone.tzinfo))

    def listed(walls):
        return ",".join(stamp(to_datetime(wall)) for wall in walls)

    near = [zone.wall(change - 1) + 1 + n * 10 * MINUTE for n in range(-12, 18)]
    start = random.choice(near) - random.choice([0, DAY])
    step = random.choice([10, 20, 25, 30, 45, 60, 70, 24 * 60])
    text = f"DTSTART:{listed([start])}\nRRULE:FREQ=MINUTELY;INTERVAL={step};COUNT={4000 // step}"
    added, excluded = random.sample(near, 2), random.sample(near, 4)
    known = {*map(instant, [*walls_by_dateutil(text), *added])} - {*map(instant, excluded)}
    return f"{text}\nRDATE:{listed(added)}\nEXDATE:{listed(excluded)}", sorted(known)


@pytest.mark.parametrize(("name", "at"), CHANGES)
def test_every_search_and_count_is_exact_around_a_clock_change(name, at):
    random, zone, change = Random(at), load_zone(name), parse_time(at)
    assert zone.changes(change - 1, change)
    for _ in range(12):
        text, known = around_a_change(random, zone, change)
        floating = parse_rrule(text)
        pinned = parse_rrule(text.replace("DTSTART", f"DTSTART;TZID={name}"))
        assert list(instants(floating, zone, EARLIEST, LATEST)) == known, text
        assert len({floating.wall(instant, zone) for instant in known}) == len(known), text
        padded = [None, *known, None]
        for rule, asked_in in ((floating, zone), (pinned, load_zone("Asia/Tokyo"))):
            for _ in range(25):
                t = change + random.randrange(-40, 40) * 5 * MINUTE + random.choice([-1, 0, 1, DAY])
                assert rule.after(t, asked_in) == padded[bisect_right(known, t) + 1], (text, t)
                assert rule.before(t, asked_in) == padded[bisect_left(known, t)], (text, t)
            for after, through in ((EARLIEST, LATEST), (t - 2 * HOUR, t + HOUR)):
                expected = sum(after < instant <= through for instant in known)
                assert Walker().count(rule, asked_in, after, through) == expected, text


def test_counting_a_day_at_a_time_is_exact():
    for text, rule, found in rules_that_match(seed=6, count=30):
        assert Walker().count(rule, UTC_ZONE, found[2], found[-2]) == len(found) - 4, text


SCRAPS = [
    *";,=:\n\r \t\"'/-+0Z\x00\u0130\u017f\u0663\ud800",
    *("\r\n ", "9" * 30, "60", "366", "-53", "100000", "RRULE:", "BYSETPOS=", ";BYSECOND=60"),
    *(";COUNT=9", ";UNTIL=00010101", ";UNTIL=99991231T235959Z", ";TZID=Asia/Manila", ";TZID=../x"),
    *("\nEXDATE:00010101", "\nRDATE:99991227T235959", "\nRDATE:20260101T000000Z/PT1H", " tz "),
    *("\nEXDATE;TZID=Pacific/Apia:99991231T235959", " until 2030-01-01", " starting 0001-01-01"),
]
STARTS = [":00010101T000000", ":99991231T235959Z", ";TZID=Pacific/Apia:00010101", ":99991227"]


def hostile_text(random):
    text = any_rule(random)
    if random.random() < 0.3:
        text = f"DTSTART{random.choice(STARTS)}\n{text.split()[1]}"
    for _ in range(random.randint(1, 2)):
        place = random.choice([len(text), random.randrange(len(text))])
        scrap = random.choice(SCRAPS) * random.choice([1, 1, 1, 1, 600])
        text = text[:place] + scrap + text[place + random.choice([0, 0, 1, 5]) :]
    return text


@pytest.mark.parametrize("seed", range(2))
def test_any_text_is_read_or_refused_in_one_line_and_quickly(seed):
    random, refusals = Random(seed), []
    for text in (hostile_text(random) for _ in range(150)):
        began = time.process_time()
        try:
            cadence = Cadence.parse(text, tz=random.choice(["UTC", "America/New_York"]))
        except DefinitionError as error:
            refusals.append(error)
        else:
            assert cadence.next_after("0001-01-03T00:00:00Z") or cadence.previous_before(0), text
            cadence.previous_before("9999-12-29T00:00:00Z")
            assert cadence.describe().isprintable()
            assert cadence._rule.shortest_gap() != 0
            assert rule_from_data(cadence._rule.to_data()) == cadence._rule, text
        assert time.process_time() - began < 1, text
    assert 50 < len(refusals) < 145
    assert all(str(error).splitlines()[0].isprintable() for error in refusals)
    assert all(problem.fix for error in refusals for problem in error.problems)
