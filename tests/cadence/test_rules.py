from datetime import UTC, date, datetime, time, timedelta
from itertools import islice, pairwise

import pytest

from duetime import Cadence, DefinitionError
from duetime.cadence import (
    UTC_ZONE,
    AtStart,
    build_rule,
    load_zone,
    parse_cron,
    rule_from_data,
    split_cadence_text,
)
from duetime.durations import DAY, HOUR, MINUTE, SECOND
from duetime.errors import Position, UsageError
from duetime.times import parse_time, to_datetime

NEW_YEAR = "2026-01-01T00:00:00Z"
BERLIN = load_zone("Europe/Berlin")


def rule(text):
    return build_rule(split_cadence_text(text), {}, UTC_ZONE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 0 1W 2,8 *", "02-02 00:00, 08-03 00:00, 02-01 00:00"),
        ("0 0 31W 4-7 *", "05-29 00:00, 07-31 00:00, 05-31 00:00"),
        ("0 0 15W 3,8 *", "03-16 00:00, 08-14 00:00, 03-15 00:00"),
        ("0 22-2/2 * * ?", "01-01 02:00, 01-01 22:00, 01-02 00:00"),
        ("0 0 ? * fri-mon/2", "01-02 00:00, 01-04 00:00, 01-09 00:00"),
        ("0 0 * * sat-sun", "01-03 00:00, 01-04 00:00, 01-10 00:00"),
        ("0 0 1 nov-feb *", "02-01 00:00, 11-01 00:00, 12-01 00:00"),
        ("@WEEKLY", "01-04 00:00, 01-11 00:00, 01-18 00:00"),
        ("every week", "01-05 00:00, 01-12 00:00, 01-19 00:00"),
        ("every quarter", "04-01 00:00, 07-01 00:00, 10-01 00:00"),
        ("every year on 2", "01-02 00:00, 01-02 00:00, 01-02 00:00"),
        ("every month on the 30th and 31st", "01-30 00:00, 01-31 00:00, 02-28 00:00"),
        ("every weekday at 8pm", "01-01 20:00, 01-02 20:00, 01-05 20:00"),
        ("every 2 quarters starting 2026-02-01", "07-01 00:00, 01-01 00:00, 07-01 00:00"),
        ("every 7h", "01-01 07:00, 01-01 14:00, 01-01 21:00"),
        ("every 5h", "01-01 04:00, 01-01 09:00, 01-01 14:00"),
        ("every 7h starting 2026-02-01 09:10", "02-01 09:10, 02-01 16:10, 02-01 23:10"),
        ("every 12h starting 2026-01-05 until 2026-01-05", "01-05 00:00, 01-05 12:00"),
        ("0 9 * * * until 2026-01-02 09:00", "01-01 09:00, 01-02 09:00"),
        ("every day until 9999-12-31", "01-02 00:00, 01-03 00:00, 01-04 00:00"),
        ("at 2026-03-29 02:30 tz Europe/Berlin", "03-29 01:00"),
        ("at 2026-03-01T09:00:00+02:00", "03-01 07:00"),
        ("at 2020-03-01 9:00", ""),
    ],
)
def test_instants(text, expected):
    found = islice(Cadence.parse(text).instants(NEW_YEAR), 3)
    assert ", ".join(f"{instant:%m-%d %H:%M}" for instant in found) == expected


@pytest.mark.parametrize(("days", "date"), [("cron", 13), ("both", 13), ("either", 2)])
def test_how_the_day_fields_combine_is_kept(days, date):
    stored = rule_from_data(parse_cron("0 0 */12 * 2,5", days=days).to_data())
    assert to_datetime(stored.after(parse_time(NEW_YEAR), UTC_ZONE)).day == date


def test_both_day_fields_can_be_required_without_a_star():
    friday_13th = parse_cron("0 0 13 * 5", days="both").after(parse_time(NEW_YEAR), UTC_ZONE)
    assert friday_13th == parse_time("2026-02-13T00:00Z")


def test_a_count_starts_from_the_local_date_of_an_exact_start():
    fortnightly = rule("every 2 weeks starting 2026-01-04T23:00:00Z")
    assert fortnightly.after(0, BERLIN) == parse_time("2026-01-04T23:00Z")
    assert fortnightly.after(0, UTC_ZONE) == parse_time("2026-01-12T00:00Z")


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ({"every": "2", "calendar_unit": "Week", "starting": date(2026, 1, 5)},
         "every 2 weeks on mon at 00:00 starting 2026-01-05"),
        ({"every": 1, "calendar_unit": "month"}, "every month on 1 at 00:00"),
        ({"calendar_unit": "day"}, "every day at 00:00"),
        ({"every": timedelta(days=1, minutes=5)}, "every 24h5m"),
        ({"every": 30}, "every 30s"),
        ({"every": ["2 hours"]}, "every 2h"),
        ({"every": "minute"}, "every 1m"),
        ({"every": "Tuesdays"}, "every week on tue at 00:00"),
        ({"at": [time(15, 20), "3:20", "03:20"]}, "every day at 03:20, 15:20"),
        ({"day_of_week": "Thursday, SAT-mon"}, "every week on mon, thu, sat, sun at 00:00"),
        ({"every": "day", "day_of_week": ("mon",)}, "every day on mon at 00:00"),
        ({"day_of_month": ["last", 15, "1"]}, "every month on 1, 15, last at 00:00"),
        ({"at": datetime(2026, 3, 1, 9, tzinfo=BERLIN.tzinfo)}, "at 2026-03-01T08:00:00Z"),
        ({"cron": " 0  9 * *\t1-5 "}, "0 9 * * 1-5"),
        ({"cron": "@reboot"}, "@reboot"),
    ],
)  # fmt: skip
def test_values_from_files_and_from_python(values, text):
    built = build_rule(values, {}, UTC_ZONE)
    assert built.text == text
    assert built == rule(text)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("every 15m at 03:20", "'every 15m' does not go with '03:20'"),
        ("0 9 * * * every day", "every cannot be combined with cron"),
        ("every 2 days", "needs a date to count from"),
        ("every 2", "has no unit"),
        ("every 0s", "at least 1ms"),
        ("every 0 days", "count from 1"),
        ("every dya", "Did you mean day"),
        ("every 2 weeks calendar_unit day", "unit of its own"),
        ("every week on 1", "'every week' does not go with '1'"),
        ("every week day_of_month 1", "day_of_month cannot be combined with every week"),
        ("every 15m day_of_week mon", "day_of_week cannot be combined with an interval"),
        ("every month on mon", "first monday of the month"),
        ("every month day_of_week mon", "mon#1"),
        ("every week on thrusday", "Did you mean thursday"),
        ("day_of_week 1", "not the name of a day"),
        ("every month on 32", "not a day of the month"),
        ("every day at 24:00", "not a time of day"),
        ("every day at", "nothing follows at"),
        ("every day at 01:00 at 02:00", "cannot both apply"),
        ("@daily until 2027-01-01 until 2028-01-01", "given twice"),
        ("every day at 2026-03-01 09:00", "For one firing"),
        ("every day starting 2026-02-30", "not a possible date"),
        ("every day starting 2026-02-02 until 2026-02-01", "is before starting"),
        ("every month starting 2026-02-02 until 2026-02-27", "never fires"),
        ("every 7 days on tue starting 2026-01-05", "never fires"),
        ("starting 2026-01-05", "has no cadence"),
        ("0 0 31W 4 *", "never fires"),
        ("0 0 * * 1,", "is empty"),
        ("@reboot", "when a runner starts"),
        ("1," * 600 + "1 * * * *", "at most 1000 characters"),
    ],
    ids=lambda text: text[:40],
)
def test_mistakes_are_explained(text, complaint):
    with pytest.raises(DefinitionError, match=complaint):
        Cadence.parse(text)


def test_all_problems_come_at_once_each_at_its_key():
    values = {
        "every": "2 weeks",
        "at": "25:00",
        "day_of_week": "someday",
        "until": datetime.fromisoformat("2026-01-01"),
    }
    places = {
        key: Position("a.sched", line) for line, key in enumerate(["", "every", "at", "until"])
    }
    with pytest.raises(DefinitionError, match="has no time zone") as raised:
        build_rule(values, places, UTC_ZONE)
    assert sorted(problem.position.line for problem in raised.value.problems) == [0, 1, 2, 3]


def test_a_cron_expression_reports_every_bad_field():
    with pytest.raises(DefinitionError) as raised:
        parse_cron("60 24 * foo *")
    assert [problem.message.split()[0] for problem in raised.value.problems] == [
        "'60'", "'24'", "'foo'"
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "gap"),
    [
        ("*/7 * * * *", 4 * MINUTE),
        ("*/20 * * * * *", 20 * SECOND),
        ("0 1,23 * * *", 2 * HOUR),
        ("0 1,23 * * mon", 22 * HOUR),
        ("0 0 29 2 *", 1461 * DAY),
        ("every month", 28 * DAY),
        ("every month on 1, last", DAY),
        ("every 2 weeks starting 2026-01-05", 14 * DAY),
        ("every 90s", 90 * SECOND),
        ("every day starting 2026-01-05 until 2026-01-05", None),
        ("every 24h starting 2026-01-05T00:00Z until 2026-01-05T23:00Z", None),
        ("at 2026-03-01 09:00", None),
        ("@reboot", None),
    ],
)
def test_shortest_gap(text, gap):
    assert rule(text).shortest_gap() == gap


@pytest.mark.parametrize(
    ("text", "tz"),
    [
        ("* * * * * * starting 2026-01-05T00:00Z until 2026-01-04", "America/Los_Angeles"),
        ("every 1s starting 2026-01-05T00:00Z until 2026-01-04", "America/Los_Angeles"),
        ("0-59 9 * * * starting 2026-01-05T00:00Z until 2026-01-05T01:00Z", "Asia/Tokyo"),
        ("every 1s starting 2026-10-25 02:59:59.5 until 2026-10-25 03:00", "Europe/Berlin"),
        ("every 7 days on tue starting 2026-01-05T23:30Z", "Asia/Tokyo"),
        ("every 12 months on 28, last starting 2026-01-31T23:30Z", "Europe/Berlin"),
        ("every 48 months starting 2024-02-01", "UTC"),
    ],
)
def test_the_shortest_gap_holds_in_every_zone_and_century(text, tz):
    zone = load_zone(tz)
    built = build_rule(split_cadence_text(text), {}, zone)
    instants = islice(Cadence(built, zone).instants(0), 40)
    least = min(later - earlier for earlier, later in pairwise(instants))
    assert 0 < built.shortest_gap() <= least.total_seconds() * SECOND


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("@daily until 2027-01-01",
         {"kind": "cron", "cron": "@daily", "days": "cron", "until": "2027-01-01"}),
        ("every 15m starting 2026-01-05T01:00:00+01:00",
         {"kind": "interval", "microseconds": 900_000_000, "starting": "2026-01-05T00:00:00Z"}),
        ("every month on last, 1 at 9:00",
         {"kind": "calendar", "unit": "month", "count": 1, "days": ["1", "last"], "at": ["09:00"]}),
        ("at 2026-03-01 09:00", {"kind": "once", "at": "2026-03-01 09:00"}),
        ("@reboot", {"kind": "at_start"}),
    ],
)  # fmt: skip
def test_the_stored_form_never_changes(text, data):
    assert rule(text).to_data() == data
    assert rule_from_data(data) == rule(text)


def test_an_unknown_stored_form_asks_for_an_upgrade():
    with pytest.raises(DefinitionError, match="upgrade"):
        rule_from_data({"kind": "sunrise"})


def test_at_start_has_no_instants():
    assert AtStart().after(0, UTC_ZONE) is AtStart().before(0, UTC_ZONE) is None


def test_a_single_firing_in_a_gap_keeps_its_wall_time():
    once = rule("at 2026-03-29 02:30")
    assert once.wall(once.after(0, BERLIN), BERLIN) == parse_time("2026-03-29T02:30Z")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("* * * * *", "Every minute"),
        ("*/10 * * * * *", "Every 10 seconds"),
        ("@hourly", "Every hour"),
        ("30 2 * * *", "Every day at 02:30"),
        ("0 9 * * 1-5", "At 09:00 on Monday to Friday"),
        ("*/25 * * * *", "At minutes 0, 25 and 50 of every hour"),
        ("*/15 9-17 * * sat,sun", "Every 15 minutes from 09:00 to 17:59 on Saturday and Sunday"),
        ("30 9-17 * jun-aug *", "Every hour from 09:30 to 17:30 in June to August"),
        ("5 */2 * * *", "At minute 5 of every 2nd hour"),
        ("0 0 1,L * *", "At 00:00 on the 1st and the last day of the month"),
        ("0 0 15W 3 *", "At 00:00 on the weekday nearest the 15th of March"),
        ("0 0 * * 1#2", "At 00:00 on the second Monday of the month"),
        ("0 0 13 * 5", "At 00:00 on the 13th of the month, and also on Friday"),
        ("0 0 */20 * 5", "At 00:00 on the 1st and 21st of the month, but only on Friday"),
        ("0 0 1-31 * 5", "Every day at 00:00"),
        ("every 90m", "Every 1 hour and 30 minutes"),
        ("every 2 weeks on mon, thu at 9:00 starting 2026-01-05",
         "Every 2 weeks on Monday and Thursday at 09:00, starting 2026-01-05"),
        ("every month on 31", "Every month on the 31st (or a shorter month's last day) at 00:00"),
    ],
)  # fmt: skip
def test_descriptions_say_what_is_matched(text, words):
    assert rule(text).describe() == words


def test_the_zone_is_described_only_where_it_matters():
    assert Cadence.parse("@daily", tz="asia/tokyo").describe() == "Every day at 00:00 (Asia/Tokyo)"
    assert Cadence.parse("every 5m", tz="Asia/Tokyo").describe() == "Every 5 minutes"


def test_a_zone_in_the_text_must_agree_with_the_argument():
    text = 'every day at 03:20 tz "Europe/Berlin"'
    assert Cadence.parse(text) == Cadence.parse("every day at 03:20", tz="Europe/Berlin")
    assert Cadence.parse(text) != Cadence.parse("every day at 03:20")
    with pytest.raises(DefinitionError, match="Name the zone once"):
        Cadence.parse(text, tz="Asia/Tokyo")


def test_times_go_in_in_any_form_and_come_out_in_utc():
    cadence, moment = Cadence.parse("@hourly"), datetime(2026, 1, 1, tzinfo=UTC)
    for t in (moment, moment.astimezone(BERLIN.tzinfo), moment.timestamp(), NEW_YEAR):
        assert cadence.next_after(t).isoformat() == "2026-01-01T01:00:00+00:00"
    for method in (cadence.next_after, cadence.previous_before, cadence.instants):
        with pytest.raises(UsageError, match="no time zone"):
            method(moment.replace(tzinfo=None))
