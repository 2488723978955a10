import pickle
import re
import subprocess
import sys
from itertools import islice, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duetime import Cadence
from duetime.cadence import rule_from_data
from duetime.errors import DefinitionError

NEW_YEAR = "2026-01-01T00:00:00Z"


def coming(text, count=20):
    return list(islice(Cadence.parse(text).instants(NEW_YEAR), count))


def refusal(text):
    with pytest.raises(DefinitionError) as raised:
        Cadence.parse(text)
    return str(raised.value).splitlines()[0]


def offers(words):
    return re.findall(r'"([^"]+)"', words.rpartition("Write ")[2].rpartition("Name the days")[2])


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("cron(5 6 * * ? *)", "5 6 * * *"),
        ("CRON ( 0/20 * * * ? * )", "0/20 * * * *"),
        ("cron(0 9 ? * 2-6 *)", "0 9 * * MON-FRI"),
        ("cron(0 9 ? * 6-2 *)", "0 9 * * SUN,MON,FRI,SAT"),
        ("cron(0 9 ? * 2/2 *)", "0 9 * * MON,WED,FRI"),
        ("cron(0 9 ? * L *)", "0 9 * * SAT"),
        ("cron(0 9 ? * 3#2 *) tz Europe/Oslo", "0 9 * * TUE#2 tz Europe/Oslo"),
        ("cron(0 9 3W * ? 2027-2028)", "0 9 3W * * starting 2027-01-01 until 2028-12-31"),
        ("0 15 10 ? * 6L 2005", "15 10 * * FRIL starting 2005-01-01 until 2005-12-31"),
        ("30 /4 * ? JAN 1 *", "30 */4 * * JAN SUN"),
        ("rate(20 minutes)", "every 20m"),
        ("rate(1 day) starting 2027-01-01", "every 24h starting 2027-01-01"),
        ("at(2027-03-01T09:00:00)", "at 2027-03-01 09:00"),
        ("@every 1h30m", "every 90m"),
        ("@every 1.5h", "every 90m"),
        ("CRON_TZ=Europe/Oslo 5 6 * * *", "5 6 * * * tz Europe/Oslo"),
        ('TZ="Asia/Tokyo"\n@daily', "@daily tz Asia/Tokyo"),
        ('cron "TZ=Asia/Tokyo 0 0 9 ? * 2 *"', "0 9 * * MON tz Asia/Tokyo"),
    ],
)
def test_text_with_one_meaning_is_stored_as_our_own(theirs, ours):
    assert Cadence.parse(theirs) == Cadence.parse(ours)
    assert Cadence.parse(theirs).warnings == []


@pytest.mark.parametrize(
    ("text", "words", "dates"),
    [
        ("0 0 12 L-3 * ? *", "on the 4th-to-last day of", ["2026-01-28", "2026-02-25"]),
        ("0 0 12 L-30 * ? *", "31st-to-last", ["2026-01-01", "2026-03-01"]),
        ("0 0 12 L-6W * ? *", "the weekday nearest", ["2026-01-26", "2026-02-23"]),
        ("cron(0 9 29 2 ? 2027-2028,2032)", "in 2027, 2028 and 2032", ["2028-02-29", "2032-02-29"]),
        ("cron(0 9 1 1 ? */4)", "every 4th year from 1970", ["2026-01-01", "2030-01-01"]),
        ("cron(*/60 9 1 1 ? 2027,2150)", "in 2027 and 2150", ["2027-01-01", "2150-01-01"]),
        ("cron(0 9 1 * ? 2027) starting 2027-11-01", "in 2027, st", ["2027-11-01", "2027-12-01"]),
    ],
)
def test_what_cron_cannot_say_has_a_rule_of_its_own(text, words, dates):
    cadence = Cadence.parse(text, "Europe/Oslo")
    first, second = islice(cadence.instants(NEW_YEAR), 2)
    assert [str(first.date()), str(second.date())] == dates
    assert cadence.previous_before(second) == first
    assert words in cadence.describe()
    rule = cadence._rule
    assert rule == rule_from_data(rule.to_data()) == pickle.loads(pickle.dumps(rule))
    assert rule == Cadence.parse(rule.text)._rule


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cron(0 9 * * *)", "has 5 fields"),
        ("cron(0 9 * * MON *)", "need one ?"),
        ("cron(0 9 ? * 0 *)", "count from 1 for Sunday"),
        ("cron(0 9 ? * 2#6 *)", "1 to 5 after the #"),
        ("cron(0 9 * * ? 2200)", "year field is out of range"),
        ("cron(0 9 * * ? 2029-2027)", "runs backwards"),
        ("cron(0 9 * * ? *", "closing bracket"),
        ("0 0 0 29 2 ? 2027", "never fires"),
        ("0 0 0 L-30 2 ? *", "never fires"),
        ("0 0 0 L-31 * ? *", "up to L-30"),
        ("0 0 12 * * 2 *", 'If it means "At 12:00 on Monday", write "0 0 12 ? * 2 *"'),
        ("rate(0 minutes)", "not one of AWS's rates"),
        ("at(2027-03-01T09:00:00) until 2028-01-01", "fires once"),
        ("@every 45", "with its unit"),
        ("@every 1500ms", '"every 1s500ms" or "every 1s"'),
        ("CRON_TZ=Oslo 5 6 * * *", "Did you mean Europe/Oslo"),
        ("TZ=UTC", "and then a cadence"),
        ("TZ=Asia/Tokyo 5 6 * * * tz Europe/Oslo", "names two zones"),
    ],
)
def test_a_mistake_in_another_dialect_is_refused_in_its_terms(text, words):
    assert words in refusal(text)


@pytest.mark.parametrize(
    ("text", "name", "offer"),
    [
        ("H 6 * * *", "Jenkins", '"0 6 * * *", and spread the starts with stagger 59m'),
        ("H/15 * * * *", "Jenkins", '"*/15 * * * *", and spread the starts with stagger 14m'),
        ("H H(8-15)/2 * * 1-5", "Jenkins", '"0 8-15/2 * * 1-5", and spread the starts with stagg'),
        ("H H(0-7) H 1 *", "Jenkins", '"0 0 1 1 *", and spread the starts with stagger 7h59m'),
        ("*/5 H * * *", "Jenkins", 'Choose a value, as in "*/5 0 * * *"'),
        ("H H 13 1 5", "Jenkins", "Choose a value"),
        ("5~25 6 * * *", "cronie", '"5 6 * * *", and spread the starts with stagger 20m'),
        ("~/10 * * * *", "cronie", "stagger 9m"),
        ("*-*-* 04:40:00", "systemd", '"40 4 * * *"'),
        ("Mon..Fri 9:00 Europe/Oslo", "systemd", '"0 9 * * MON-FRI tz Europe/Oslo"'),
        ("*:0/15", "systemd", '"0/15 * * * *"'),
        ("12-25 08:00", "systemd", '"0 8 25 12 *"'),
        ("*-02~03", "systemd", '"0 0 0 L-2 2 ? *"'),
        ("27-*-01", "systemd", '"0 0 1 * * starting 2027-01-01 until 2027-12-31"'),
        ("Fri *-*-13", "systemd", '"FREQ=MONTHLY;BYMONTHDAY=13;BYDAY=FR;BYHOUR=0;BYMINUTE=0"'),
        ("Mon *-05~07/1", "systemd", "BYMONTH=5;BYMONTHDAY=-7,-6,-5,-4,-3,-2,-1;BYDAY=MO"),
        ("OnCalendar=weekly", "systemd", '"0 0 * * MON"'),
        ("OnCalendar=whenever I like", "systemd", "weekdays at 9:00"),
        ("OnUnitActiveSec=15min", "systemd", '"every 15m"'),
        ("0 9 ? * MON-FRI *", "AWS", '"cron(0 9 ? * MON-FRI *)" or "0 9 * * MON-FRI"'),
        ("0 9 * * * 2027", "AWS", '"cron(0 9 * * ? 2027)"'),
        ("0 0 9 L-3 * ?", "Quartz", '"0 0 9 L-3 * ? *"'),
    ],
)
def test_what_is_not_read_is_named_and_our_equal_is_offered(text, name, offer):
    line = refusal(text)
    assert name in line
    assert offer in line
    assert all(Cadence.parse(each).warnings == [] for each in offers(line))


@pytest.mark.parametrize("text", ["2026-02-30 09:00", "monday 2027-03-01 09:00", "1 h 30 m x"])
def test_a_persons_slip_is_blamed_on_no_scheduler(text):
    assert not re.search("systemd|Jenkins|AWS|Quartz", refusal(text))


@pytest.mark.parametrize(
    ("text", "words", "meant"),
    [
        ("0 7 * * ? *", '"At minute 7 of every hour" here, but "Every day at 07:00"', "0 7 * * *"),
        ("0/20 * * * ? *", "to AWS", "every 20m"),
        ("0 7 ? * 2 *", "to AWS", "mondays at 7"),
        ("0 45 8 ? * 2-6", 'Saturday" here, but "At 08:45 on Monday to', "weekdays at 8:45"),
        ("0 45 8 ? * 6L", "to Quartz", "last friday of the month at 8:45"),
        ("0 0 9 ? * 7#2", "to Quartz", "second saturday of the month at 9"),
        ("? 3 * * *", "NetBSD", "daily at 3"),
    ],
)
def test_a_warning_gives_both_readings_and_a_spelling_for_each(text, words, meant):
    [warning] = Cadence.parse(text).warnings
    assert words in warning
    ours, *theirs = offers(warning)
    assert coming(ours) == coming(text)
    assert {tuple(coming(each)) for each in theirs} == {tuple(coming(meant))}
    assert all(Cadence.parse(each).warnings == [] for each in offers(warning))


@pytest.mark.parametrize(
    ("text", "steady"),
    [
        ("*/100 * * * *", "every 100m"),
        ("10-20/70,45 * * * *", "every 70m"),
        ("*/90 * * * * *", "every 90s"),
        ("0 */36 * * *", "every 36h"),
        ("0 0 */45 * mon", "every 45d"),
        ("0 0 1 */18 *", "every 18 months starting 2026-01-01"),
        ("0 9 * * */14", "every 14d"),
        ("0 0/90 * L-1 * ? *", "every 90m"),
    ],
)
def test_a_step_that_is_never_taken_has_a_warning(text, steady):
    [warning] = Cadence.parse(text).warnings
    offered, same = offers(warning)
    assert offered == steady
    assert coming(same) == coming(text)
    assert Cadence.parse(same).warnings == Cadence.parse(steady).warnings == []


@pytest.mark.parametrize(
    "text",
    [
        *("0 9 * * 1-5", "*/15 * * * *", "*/7 * * * *", "*/60 */24 * */12 *", "0-59/60 * * * *"),
        *("0 0 9 * * 1-5", "0 0 9 * * ?", "0 0 9 ? * MON-FRI", "0 0 9 ? * 0", "0 0 9 ? * 1-7"),
        *("0 9 ? * 1", "0 0 */100,1-7 * mon", "0 0 */31 * 1", "0 0 13 * */7,5", "@daily", "daily"),
    ],
)
def test_ordinary_text_has_no_warning(text):
    assert Cadence.parse(text).warnings == []


def test_business_days_keep_the_warning():
    plain = Cadence.parse("0 45 8 ? * 2-6")
    assert Cadence.parse("0 45 8 ? * 2-6", holidays="US").warnings == plain.warnings != []


PIECES = "* * * ? ? 0 1 7 2-6 */100 /5 L L-3 6L 2#1 H H(1-2) 1~ mon 2027 *-*-1 1:* 1..2 *~9/4 , ( )"
OPENINGS = ["{}", "{}", "cron({})", "rate({})", "@every {}", "TZ={}", "OnCalendar={}"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(OPENINGS), st.lists(st.sampled_from(PIECES.split()), max_size=7))
def test_any_mixture_is_read_or_refused_with_a_fix(opening, pieces):
    text = opening.format(" ".join(pieces))
    try:
        instants = coming(text, 3)
    except DefinitionError:
        assert refusal(text).count(". ") >= 1
    else:
        assert all(earlier < later for earlier, later in pairwise(instants))


def test_ordinary_cron_imports_no_dialect():
    program = (
        "import sys, duetime; duetime.Cadence.parse('*/15 9-17/2 * * 1-5').warnings;"
        "print([name for name in sys.modules if 'dialects' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
