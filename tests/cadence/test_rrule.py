from itertools import islice

import pytest

from duetime import Cadence, DefinitionError
from duetime.cadence import UTC_ZONE, load_zone, rule_from_data
from duetime.cadence.rrule import parse_rrule
from duetime.durations import parse_duration
from duetime.model.planning import instants
from duetime.times import EARLIEST, LATEST, format_time, parse_time

START = "DTSTART:20260105T090000\n"  # A Monday.
BERLIN = "DTSTART;TZID=Europe/Berlin:"


def first(text, count=9, tz="UTC"):
    found = islice(Cadence.parse(text, tz).instants("2026-01-01T00:00:00Z"), count)
    return ", ".join(f"{instant:%m-%d %H:%M}" for instant in found)


@pytest.mark.parametrize(
    "text",
    [
        f"{BERLIN}20260105T090000\r\nRRULE:FREQ=WEEKLY;BYDAY=MO,TH\r\n",
        "DTSTART;TZID=Europe/Ber\r\n lin:20260105T090000\r\nRRULE:FREQ=WEE\r\n\tKLY;BYDAY=MO,TH",
        "dtstart;tzid=europe/berlin:20260105t090000\nrrule:freq=weekly;byday=th,mo,mo;",
        f"RRULE:BYDAY=MO,TH;INTERVAL=1;WKST=MO;FREQ=WEEKLY;\n{BERLIN}20260105T090000",
        f"\n    {BERLIN}20260105T090000\n    RRULE:FREQ=WEEKLY; BYDAY=MO, TH\n",
        f"{BERLIN}20260105T090000 FREQ=WEEKLY;BYDAY=MO,TH;X-NOTE=1",
        f"{BERLIN}20260105T090000\nDTEND:20260105T100000Z\nRRULE:FREQ=WEEKLY;BYDAY=MO,TH",
        'DTSTART;VALUE=DATE-TIME;TZID="Europe/Berlin":20260105T090000\nFREQ=WEEKLY;BYDAY=MO,TH',
        "FREQ=WEEKLY;DTSTART=20260105T090000;TZID=Europe/Berlin;BYDAY=MO,TH",
    ],
)
def test_a_rule_is_read_as_calendar_programs_write_it(text):
    assert Cadence.parse(text)._rule == parse_rrule(text)
    assert parse_rrule(text).text == f"{BERLIN}20260105T090000 RRULE:FREQ=WEEKLY;BYDAY=MO,TH"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("FREQ=DAILY;COUNT=3\nEXDATE:20260106T090000", "01-05 09:00, 01-07 09:00"),
        ("FREQ=DAILY;COUNT=2;BYHOUR=9,17\nEXDATE:20260105T100000", "01-05 09:00, 01-05 17:00"),
        ("FREQ=HOURLY;INTERVAL=12;COUNT=3\nEXDATE;VALUE=DATE:20260105", "01-06 09:00"),
        ("FREQ=DAILY;COUNT=2\nEXDATE;TZID=Asia/Tokyo:20260105T180000", "01-06 09:00"),
        ("FREQ=DAILY;UNTIL=20260106", "01-05 09:00, 01-06 09:00"),
        ("FREQ=DAILY;UNTIL=20260105T090000Z\nRDATE:20260301", "01-05 09:00, 03-01 09:00"),
        ("FREQ=DAILY;COUNT=1\nRDATE:20260105T090000,20260102T080000", "01-02 08:00, 01-05 09:00"),
        ("RDATE;VALUE=PERIOD:20260201T100000/PT1H", "01-05 09:00, 02-01 10:00"),
        ("RDATE:20260201T100000\nEXDATE:20260201T100000", "01-05 09:00"),
        ("FREQ=WEEKLY;BYDAY=FR;COUNT=1", "01-09 09:00"),
        ("FREQ=MINUTELY;BYSECOND=0,60;COUNT=2", "01-05 09:00, 01-05 09:01"),
        ("FREQ=DAILY starting 2026-02-01 until 2026-02-02", "02-01 09:00, 02-02 09:00"),
        ("FREQ=DAILY;COUNT=1 tz Asia/Tokyo", "01-05 00:00"),
    ],
)
def test_dates_are_bounded_added_and_excluded(text, expected):
    assert first(START + text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{START}FREQ=MONTHLY;BYDAY=MO,1FR;COUNT=6", "01-26 09:00, 02-02 09:00, 02-06 09:00"),
        (f"{START}FREQ=YEARLY;BYWEEKNO=20;COUNT=2", "05-11 09:00, 05-17 09:00"),
        ("DTSTART:20260107 FREQ=WEEKLY;BYDAY=MO,WE,FR;BYSETPOS=2;COUNT=1", "01-07 00:00"),
    ],
)
def test_the_rfc_decides_where_dateutil_differs(text, expected):
    assert first(text).endswith(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("20260328T023000 FREQ=DAILY;COUNT=3", "03-28 01:30, 03-29 01:30, 03-30 00:30"),
        ("20261024T023000 FREQ=DAILY;COUNT=3", "10-24 00:30, 10-25 00:30, 10-26 01:30"),
        ("20260329T013000 FREQ=HOURLY;COUNT=4", "03-29 00:30, 03-29 01:30, 03-29 02:30"),
        ("20261025T013000 FREQ=HOURLY;COUNT=3", "10-24 23:30, 10-25 00:30, 10-25 02:30"),
        ("20260329T024000 FREQ=MINUTELY;INTERVAL=30;COUNT=2", "03-29 01:10, 03-29 01:40"),
        ("20260328T023000 FREQ=DAILY;UNTIL=20260329T011500Z", "03-28 01:30"),
        ("20260328T023000 FREQ=DAILY;COUNT=2 EXDATE:20260329T013000Z", "03-28 01:30"),
    ],
)
def test_a_gap_keeps_the_offset_before_it_and_a_repeated_time_is_the_first(text, expected):
    assert first(BERLIN + text) == first(f"DTSTART:{text}", tz="Europe/Berlin") == expected


def test_an_instant_that_a_gap_moved_stands_for_its_wall_time():
    rule, berlin = parse_rrule("FREQ=DAILY;BYHOUR=2;BYMINUTE=30"), load_zone("Europe/Berlin")
    moved = rule.after(parse_time("2026-03-29T00:00:00Z"), berlin)
    assert format_time(rule.wall(moved, berlin)) == "2026-03-29T02:30:00Z"


def test_the_zone_of_the_start_wins_over_tz():
    text = f"{BERLIN}20260105T090000 FREQ=DAILY"
    assert first(text, 1) == first(text, 1, tz="Asia/Tokyo") == "01-05 08:00"
    assert first("DTSTART:20260105T090000Z FREQ=DAILY", 1, tz="Asia/Tokyo") == "01-05 09:00"
    assert Cadence.parse(text, "Asia/Tokyo").describe().endswith("01-05 (Europe/Berlin)")


@pytest.mark.parametrize("start", ["DTSTART:", "DTSTART;TZID=Asia/Tokyo:"])
def test_wall_times_can_be_walked_in_utc(start):
    text = f"{start}20260105T080000 FREQ=DAILY;UNTIL=20260106T230000Z EXDATE:20260105T230000Z"
    walls = parse_rrule(text).in_wall_time(load_zone("Asia/Tokyo"))
    found = map(format_time, instants(walls, UTC_ZONE, EARLIEST, LATEST))
    assert list(found) == ["2026-01-05T08:00:00Z", "2026-01-07T08:00:00Z"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("FREQ=DAILY", "01-02 00:00, 01-03 00:00"),
        ("FREQ=MINUTELY;INTERVAL=15", "01-01 00:15, 01-01 00:30"),
        ("FREQ=WEEKLY;BYDAY=MO;BYHOUR=9", "01-05 09:00, 01-12 09:00"),
        ("RRULE:FREQ=MONTHLY;BYMONTHDAY=-1", "01-31 00:00, 02-28 00:00"),
    ],
)
def test_with_no_start_times_count_from_midnight(text, expected):
    assert first(text, 2) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("FREQ=WEEKLY;BYDAY=MO,TH;BYHOUR=9", "Every week on Monday and Thursday at 09:00"),
        ("FREQ=HOURLY;BYMINUTE=5,35", "Every hour at minutes 5 and 35"),
        ("FREQ=MINUTELY;INTERVAL=15;BYHOUR=9,10,11", "Every 15 minutes in hours 9 to 11"),
        ("FREQ=MONTHLY;BYMONTHDAY=1,-1", "Every month on the 1st and last day at 00:00"),
        ("FREQ=YEARLY;BYMONTH=11;BYDAY=4TH", "Every year in November on the fourth Thursday at"),
        ("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", "Every month on the last weekday at"),
        ("FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13", "Every month on the 13th, if that is Friday, at"),
        (
            "FREQ=MONTHLY;BYMONTHDAY=28,29,30;BYSETPOS=-1",
            "Every month on the 28th to 30th at 00:00, but only the last of those in each month",
        ),
        (
            f"{START}FREQ=WEEKLY;INTERVAL=2;COUNT=10 RDATE:20260120 EXDATE:20260119",
            "Every 2 weeks on Monday at 09:00, starting 2026-01-05, 10 times,"
            " and also at 2026-01-20 09:00, except 2026-01-19 (UTC)",
        ),
    ],
)
def test_a_rule_is_described_in_words(text, words):
    assert Cadence.parse(text).describe().startswith(words)


@pytest.mark.parametrize(
    ("text", "gap"),
    [
        ("FREQ=SECONDLY", "1s"),
        ("FREQ=SECONDLY;BYSECOND=0;BYMINUTE=0", "1h"),
        ("FREQ=MINUTELY;INTERVAL=90", "90m"),
        ("FREQ=DAILY;BYHOUR=1,23", "2h"),
        ("FREQ=DAILY;INTERVAL=3", "3d"),
        ("FREQ=WEEKLY;INTERVAL=2", "14d"),
        ("FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,SU", "6d"),
        ("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYHOUR=9,10;BYSETPOS=-1", "28d"),
        ("FREQ=YEARLY;BYYEARDAY=1,366", "1d"),
        ("FREQ=DAILY RDATE:20300101T090100", "1m"),
        ("FREQ=DAILY RDATE:20300101T090100 EXDATE:20300101T090000", "23h59m"),
        # Further west, these let more through.
        ("FREQ=MINUTELY;UNTIL=20260105T090000Z", "1m"),
        ("FREQ=MINUTELY;COUNT=2 EXDATE:20260105T090000Z", "1m"),
        ("FREQ=SECONDLY;COUNT=1", None),
    ],
)
def test_the_shortest_gap(text, gap):
    assert parse_rrule(START + text).shortest_gap() == (gap and parse_duration(gap))


def test_the_stored_form_never_changes():
    text = (
        f"{BERLIN}20260105T090000 RRULE:FREQ=MONTHLY;INTERVAL=2;UNTIL=20300101T000000Z;WKST=SU;"
        "BYDAY=MO,-1FR;BYMONTH=1,3;BYHOUR=9;BYSETPOS=-1,1 RDATE;TZID=Europe/Berlin:20260201T090000"
        " EXDATE;VALUE=DATE:20260302 EXDATE:20260105T080000Z"
    )
    rule = Cadence.parse(f"{text} until 2029-01-01")._rule
    assert rule.to_data() == {"kind": "rrule", "rrule": text, "until": "2029-01-01"}
    assert rule_from_data(rule.to_data()) == rule == Cadence.parse(rule.text)._rule


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("FREQ=WEEKLY", "does not say on which day. Add a part such as BYDAY=MO"),
        ("FREQ=DAILY;INTERVAL=2", "INTERVAL=2 needs a date to count from. Put a start"),
        ("FREQ=HOURLY;INTERVAL=5", "INTERVAL=5 needs a date to count from"),
        ("FREQ=DAILY;COUNT=3", "COUNT needs a date to count from"),
        ("FREQ=DAYLY", "Did you mean DAILY?"),
        ("FREQ=DAILY;BYHOURS=9", "Did you mean BYHOUR?"),
        ("RRULE:BYHOUR=9", "the rule has no FREQ"),
        ("FREQ=DAILY;BYHOUR=", "BYHOUR has no value"),
        ("FREQ=DAILY;BYHOUR=24", "BYHOUR cannot be '24'. Use a whole number from 0 to 23."),
        ("FREQ=DAILY;BYHOUR=9;BYHOUR=10", "BYHOUR is given twice"),
        ("FREQ=MONTHLY;BYMONTHDAY=0", "Use 1 to 31, or -1 to -31"),
        ("FREQ=WEEKLY;BYDAY=MON", "'MON', which is not a day of the week"),
        ("FREQ=WEEKLY;BYDAY=1MO", "BYDAY=1MO cannot be combined with FREQ=WEEKLY"),
        ("FREQ=WEEKLY;BYMONTHDAY=1", "BYMONTHDAY cannot be combined with FREQ=WEEKLY"),
        ("FREQ=MONTHLY;BYWEEKNO=1", "BYWEEKNO cannot be combined with FREQ=MONTHLY"),
        ("FREQ=DAILY;BYYEARDAY=1", "BYYEARDAY cannot be combined with FREQ=DAILY"),
        ("FREQ=YEARLY;BYWEEKNO=1;BYDAY=1MO", "BYDAY=1MO cannot be combined with BYWEEKNO"),
        ("FREQ=DAILY;BYSETPOS=1", "BYSETPOS has nothing to choose from"),
        ("FREQ=DAILY at 9", "cannot read the words after the rule"),
        (f"{START}FREQ=DAILY;COUNT=2;UNTIL=20270101", "COUNT cannot be combined with UNTIL"),
        (f"{START}FREQ=SECONDLY;COUNT=999999999", "from 1 to 10000, or end the rule with UNTIL"),
        (f"{START}FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30", "never fires: no time matches"),
        (f"{START}FREQ=SECONDLY;INTERVAL=2;BYSECOND=1", "never fires: no time matches"),
        (f"{START}FREQ=DAILY;INTERVAL=7;BYDAY=TU;COUNT=5", "never fires: no time matches"),
        (f"{START}FREQ=MONTHLY;BYDAY=MO;BYSETPOS=6", "never fires: no time matches"),
        (f"{START}FREQ=DAILY;UNTIL=20250101", "never fires: UNTIL comes before"),
        (f"{START}FREQ=DAILY;COUNT=1 EXDATE:20260105", "never fires: none of its times is left"),
        (f"{START}FREQ=DAILY until 2025-01-01", "never fires: it has no instant from starting"),
        (f"{START}RRULE:FREQ=DAILY\nRRULE:FREQ=WEEKLY", "RRULE is given twice"),
        (f"{START}RRULE:FREQ=DAILY\nEXRULE:FREQ=WEEKLY", "'EXRULE' is not a line"),
        (f"{START}FREQ=DAILY RDATE:20270101T000000Z", "RDATE names a time zone, but no DTSTART"),
        (START, "there is no RRULE line"),
        ("DTSTART:20260230T090000 FREQ=DAILY", "20260230T090000, which no calendar has"),
        ("DTSTART:2026-01-05 FREQ=DAILY", "Write 20260105 for a date"),
        (f"{BERLIN}20260105T090000Z FREQ=DAILY", "has a TZID, and also Z"),
        ("DTSTART;TZID=Europe/Berln:20260105 FREQ=DAILY", "Did you mean Europe/Berlin?"),
        ("DTSTART;TZID=Eastern Standard Time:20260105 FREQ=DAILY", "not an IANA time zone"),
        pytest.param(
            f"FREQ=DAILY EXDATE:{','.join(f'{year}0101' for year in range(2000, 3001))}",
            "at most 1,000 dates",
            id="too many dates",
        ),
    ],
)
def test_a_refusal_gives_the_cause_and_the_fix_in_one_line(text, said):
    with pytest.raises(DefinitionError) as raised:
        Cadence.parse(text)
    [line] = str(raised.value).splitlines()
    assert said in line
    assert not line.startswith("rrule")
