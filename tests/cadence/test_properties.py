import json
import pickle
from datetime import UTC, timedelta
from itertools import islice, pairwise

from cronsim import CronSim
from dateutil import rrule
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from duetime import Cadence, DefinitionError
from duetime.cadence import (
    CADENCE_KEYS,
    UTC_ZONE,
    build_rule,
    load_zone,
    rule_from_data,
    split_cadence_text,
)
from duetime.durations import DAY, SECOND
from duetime.times import to_datetime

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
zones = st.sampled_from(
    ["UTC", "Europe/Berlin", "America/New_York", "America/Santiago", "Asia/Kolkata", "Africa/Cairo"]
).map(load_zone)
times = st.integers(0, 80 * 365 * DAY)


def field(low, high, *specials):
    number = st.integers(low, high)
    span = st.tuples(number, number).map(lambda ends: f"{min(ends)}-{max(ends)}")
    stepped = st.builds("{}/{}".format, st.just("*") | span | number, st.integers(1, high))
    item = st.one_of(number.map(str), span, stepped, *specials)
    return st.just("*") | st.lists(item, min_size=1, max_size=3).map(",".join)


nth_weekday = st.builds("{}{}".format, st.integers(0, 7), st.sampled_from(["L", "#1", "#2", "#5"]))
crons = st.tuples(
    field(0, 59),
    field(0, 23),
    field(1, 31, st.sampled_from(["L", "LW"])),
    field(1, 12),
    field(0, 7, nth_weekday),
).map(" ".join)
crons_with_seconds = st.builds("{} {}".format, field(0, 59), crons)
bounds = st.sampled_from(["2026-01-07", "2026-03-29 02:30", "2026-10-25T01:30:00Z"])
phrases = st.builds(
    "{} starting {}{}".format,
    st.one_of(
        st.builds("every {}s".format, st.integers(1, 200_000)),
        st.builds("every {} days at 02:30, 02:45".format, st.integers(1, 9)),
        st.builds("every {} weeks on sun, wed at 02:00".format, st.integers(1, 9)),
        st.builds("every {} months on 30, last".format, st.integers(1, 14)),
        crons,
    ),
    bounds,
    st.sampled_from(["", " until 2040-03-25", " until 2040-10-28T01:15:00Z"]),
)
cadences = crons | crons_with_seconds | phrases


def rule_for(text, zone=UTC_ZONE):
    try:
        return build_rule(split_cadence_text(text), {}, zone)
    except DefinitionError as error:
        assert "never fires" in str(error)
        assume(False)


def instants(rule, t, zone, count):
    found = []
    while len(found) < count and (t := rule.after(t, zone)) is not None:
        found.append(t)
    return found


@seeded
@given(st.tuples(crons, zones) | st.tuples(crons_with_seconds, st.just(UTC_ZONE)), times)
def test_cron_agrees_with_cronsim(case, t):
    text, zone = case
    # cronsim goes wrong when it starts inside a repeated hour.
    assume(not zone.changes(t - DAY, t))
    rule = rule_for(text, zone)
    theirs = CronSim(text, to_datetime(t).astimezone(zone.tzinfo))
    # It may also repeat an instant that several skipped times collapse into.
    expected = list(dict.fromkeys(moment.astimezone(UTC) for moment in islice(theirs, 6)))
    assert expected
    assert [to_datetime(i) for i in instants(rule, t, zone, len(expected))] == expected


@seeded
@given(cadences, zones, times)
def test_before_retraces_after(text, zone, t):
    rule = rule_for(text, zone)
    found = instants(rule, t, zone, 6)
    for earlier, later in pairwise(found):
        assert t < earlier < later
        assert rule.before(later, zone) == rule.before(earlier + 1, zone) == earlier
    if (previous := rule.before(t + 1, zone)) is not None:
        assert previous <= t
        assert instants(rule, previous, zone, 6) == found


@seeded
@given(cadences, times)
def test_no_gap_is_shorter_than_the_shortest(text, t):
    rule = rule_for(text)
    if gaps := [later - earlier for earlier, later in pairwise(instants(rule, t, UTC_ZONE, 40))]:
        assert min(gaps) >= rule.shortest_gap() >= SECOND


@seeded
@given(cadences)
def test_a_rule_survives_its_text_its_data_and_pickle(text):
    rule = rule_for(text)
    stored = rule_from_data(json.loads(json.dumps(rule.to_data())))
    for copy in (rule_for(rule.text), stored, pickle.loads(pickle.dumps(rule))):
        assert (copy, hash(copy), copy.describe()) == (rule, hash(rule), rule.describe())


@seeded
@given(
    st.sampled_from(["days", "weeks", "months"]),
    st.integers(1, 15),
    st.sets(st.integers(0, 6), min_size=1),
    times,
)
def test_counted_periods_agree_with_recurrence_rules(unit, count, days, t):
    start = to_datetime(t - t % DAY)
    if unit == "months":
        dates = [day * 4 or -1 for day in days]
        names = ["last" if day == -1 else str(day) for day in dates]
        theirs = rrule.rrule(rrule.MONTHLY, start, count, bymonthday=dates)
    else:
        assume(unit == "weeks" or count % 7 or start.weekday() in days)
        names = [("mon", "tue", "wed", "thu", "fri", "sat", "sun")[day] for day in days]
        frequency = rrule.DAILY if unit == "days" else rrule.WEEKLY
        theirs = rrule.rrule(frequency, start, count, wkst=rrule.MO, byweekday=days)
    ours = Cadence.parse(f"every {count} {unit} on {', '.join(names)} starting {start.date()}")
    assert list(islice(ours.instants(start - timedelta(999)), 12)) == theirs[:12]


fragments = st.sampled_from(
    [
        *CADENCE_KEYS,
        *("on", "tz", "day", "weeks", "mon", "last", "2", "0", "15m", "03:20", "2026-01-05", "and"),
        *("*", "*/", "L", "W", "#", "-", ",", "?", "@daily", "@reboot", "²", "9" * 30, '"', "\0"),
    ]
)
texts = st.builds(str.join, st.sampled_from([" ", ""]), st.lists(fragments, max_size=7))
scalars = st.one_of(
    texts,
    st.text(),
    st.sampled_from([None, True, b"day", 10**5000, "9" * 5000, {}, range(10**30)]),
    st.integers(),
    st.floats(),
    st.timedeltas(),
    st.times(),
    st.dates(),
    st.datetimes(timezones=st.none() | zones.map(lambda zone: zone.tzinfo)),
)


@settings(seeded, max_examples=500)
@given(st.dictionaries(st.sampled_from(CADENCE_KEYS), scalars | st.lists(scalars), max_size=3))
def test_any_values_give_a_working_rule_or_problems_with_fixes(values):
    try:
        rule = build_rule(values, {}, load_zone("Europe/Berlin"))
    except DefinitionError as error:
        assert all(problem.fix for problem in error.problems)
    else:
        assert rule_from_data(rule.to_data()) == rule


@settings(seeded, max_examples=500)
@given(texts | texts.map("every {}".format) | texts.map("0 0 * * {}".format))
def test_any_text_gives_a_working_cadence_or_problems_with_fixes(text):
    try:
        cadence = Cadence.parse(text)
    except DefinitionError as error:
        assert all(problem.fix for problem in error.problems)
    else:
        assert eval(repr(cadence)) == cadence
