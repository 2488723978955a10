"""Business days, against an oracle that asks the holidays package about one day at a time."""

import json
import sys
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby, islice, pairwise, takewhile
from zoneinfo import ZoneInfo

import holidays
import pytest

from duetime import Cadence, DefinitionError, Holidays
from duetime.cadence import rule_from_data
from duetime.cadence.business.published import published_dates

ONE_DAY = timedelta(days=1)
FIRST, LAST = date(2010, 1, 4), date(2030, 12, 29)
# Saudi Arabia and the Emirates changed their weekends, and China and Russia work some Saturdays.
CODES = ["US", "DE-BY", "NYSE", "SA", "AE", "IL", "CN", "RU"]
PERIODS = {
    "week": lambda day: day.isocalendar()[:2],
    "month": lambda day: (day.year, day.month),
    "quarter": lambda day: (day.year, (day.month - 1) // 3),
    "year": lambda day: day.year,
}


def days_from(first, last):
    return [first + n * ONE_DAY for n in range((last - first).days + 1)]


def working_days(code):
    place, _, part = code.partition("-")
    calendar = holidays.country_holidays(place, subdiv=part or None, years=range(2008, 2033))
    return list(filter(calendar.is_working_day, days_from(date(2009, 1, 1), date(2031, 12, 31))))


def dates_of(cadence, first=FIRST, last=LAST):
    """Forwards, having checked that going backwards gives the same."""
    start = datetime.combine(first, time(), UTC)
    found = list(takewhile(lambda at: at.date() <= last, cadence.instants(start)))
    for earlier, later in list(pairwise(found))[::7]:
        assert cadence.previous_before(later) == earlier
    return [at.date() for at in found]


def inside(days, first=FIRST, last=LAST):
    return sorted({day for day in days if first <= day <= last})


@pytest.mark.parametrize("code", CODES)
@pytest.mark.slow
def test_counting_agrees_with_the_oracle(code):
    working = working_days(code)
    assert dates_of(Cadence.parse("every business day at 09:00", holidays=code)) == inside(working)
    # Every day is now known to be right, so a few years are enough: those around a new weekend.
    middle = 2013 if code == "SA" else 2022
    years = date(middle - 2, 1, 1), date(middle + 2, 12, 31)
    for unit, period in PERIODS.items():
        periods = [list(days) for _, days in groupby(working, period)]
        cadence = Cadence.parse(f"every {unit} on business day 3, last, -2 at 9", holidays=code)
        chosen = [each for days in periods for each in (days[:3][-1], days[-1], days[-2:][0])]
        assert dates_of(cadence, *years) == inside(chosen, *years)


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("policy", ["skip", "next", "previous", "next_in_month"])
@pytest.mark.slow
def test_shifting_agrees_with_the_oracle(code, policy):
    working = set(working_days(code))

    def nearest(day, step):
        return day if day in working else nearest(day + step, step)

    def landing(day):
        later, earlier = nearest(day, ONE_DAY), nearest(day, -ONE_DAY)
        within = later if later.month == day.month else earlier
        skip = day if day in working else date.min
        return {"skip": skip, "next": later, "previous": earlier, "next_in_month": within}[policy]

    days = days_from(date(2009, 6, 1), date(2031, 6, 1))
    cadence = Cadence.parse("0 9 1,2,25,30 * *", holidays=code, on_holiday=policy)
    assert dates_of(cadence) == inside(landing(day) for day in days if day.day in (1, 2, 25, 30))


def test_own_days_and_weekend_go_on_top():
    ours = Holidays("US", closed=["2026/12/24"], open=[date(2026, 12, 25)], weekend="sun, mon")
    cadence = Cadence.parse("business days at 9", holidays=ours)
    found = dates_of(cadence, date(2026, 12, 23), date(2027, 1, 2))
    assert [day.day for day in found] == [23, 25, 26, 29, 30, 31, 2]


def test_a_day_is_judged_by_its_local_date():
    cadence = Cadence.parse("every business day at 07:00", tz="Asia/Tokyo", holidays="JP")
    assert cadence.next_after("2027-01-08T00:00:00Z") == datetime(2027, 1, 11, 22, tzinfo=UTC)


def test_a_time_that_a_clock_change_skips_fires_at_its_end():
    cadence = Cadence.parse("business days at 02:30", tz="Asia/Jerusalem", holidays=Holidays())
    at = cadence.next_after("2026-03-26T12:00:00Z").astimezone(ZoneInfo("Asia/Jerusalem"))
    assert (at.day, at.hour, at.minute) == (27, 3, 0)


def test_occurrences_that_move_onto_one_day_keep_their_own_times():
    rule = "DTSTART:20261226T170000\nRDATE:20261227T080000,20261228T170000"
    cadence = Cadence.parse(rule, holidays="US", on_holiday="next")
    found = [(at.day, at.hour) for at in cadence.instants("2026-12-01T00:00:00Z")]
    assert found == [(28, 8), (28, 17)]


def test_starting_and_until_bound_the_days_that_are_counted():
    text = "every 2 months on business day 3 at 9 starting 2026-03-04 until 2026-07-02"
    assert dates_of(Cadence.parse(text)) == [date(2026, 3, 4), date(2026, 5, 5)]


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("Every Working Day at 9am", "every business day at 09:00"),
        ("at 17:30 on business days", "every business day at 17:30"),
        ("last business day of the month at 17", "every month on business day last at 17:00"),
        (
            "the first and third workday of each quarter",
            "every quarter on business day 1, 3 at 00:00",
        ),
        ("second to last business day of the year at 9", "every year on business day -2 at 09:00"),
        ("weekly on the 1st business day at 8", "every week on business day 1 at 08:00"),
    ],
)
def test_phrases_and_stored_forms_read_back(typed, text):
    cadence = Cadence.parse(typed, holidays="gb")
    assert cadence == Cadence.parse(text, holidays=Holidays("GB")) == eval(repr(cadence))
    assert cadence._rule.text == text
    assert rule_from_data(json.loads(json.dumps(cadence._rule.to_data()))) == cadence._rule


def test_it_is_described_in_words():
    ours = Holidays("US", closed=["2026-12-24"])
    assert Cadence.parse(
        "monthly on the 25th at 9", holidays=ours, on_holiday="next"
    ).describe() == (
        "Every month on the 25th at 09:00, or the next business day,"
        " by the US calendar with 1 closed day (UTC)"
    )


@pytest.mark.parametrize(
    ("text", "more", "problem"),
    [
        ("business days", {"holidays": "Germany"}, "Did you mean DE"),
        ("business days", {"holidays": "NYSEE"}, "Did you mean NYSE"),
        ("business days", {"holidays": "DE-Bavern"}, "Did you mean DE-BY"),
        ("business days", {"holidays": "utils"}, "no holidays for 'UTILS'"),
        ("business days", {"holidays": ["2026-12-24"]}, "your own dates as closed"),
        ("business days", {"holidays": "US", "on_holiday": "next"}, "cannot be combined"),
        ("business days on monday", {}, "no other days"),
        ("business day 3", {}, "must be counted in every week"),
        ("every 2 business days", {}, "'2 business days' is not understood"),
        ("business days", {"holidays": " "}, "is not the code"),
        ("every month on business day 0", {}, "Count from 1"),
        ("every week on business day 8", {}, "no week has 8"),
        ("every saturday", {"holidays": "US"}, "none of its days is a business day"),
        ("every 5m", {"holidays": "US"}, "follows real time"),
        ("daily", {"on_holiday": "next"}, "no holidays to go by"),
        ("daily", {"holidays": "US", "on_holiday": "nxet"}, "Did you mean next"),
        ("business days starting 2101-01-01", {"holidays": "US"}, "known from 1970 to 2100"),
    ],
)
def test_a_refusal_names_the_cause(text, more, problem):
    with pytest.raises(DefinitionError, match=problem):
        Cadence.parse(text, **more)


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"closed": ["24/12/2026"]}, "is not a date"),
        ({"closed": [datetime(2026, 12, 24, tzinfo=UTC)]}, "is not a date"),
        ({"closed": ["2026-12-24"], "open": ["2026-12-24"]}, "both closed and open"),
        ({"closed": days_from(FIRST, LAST)}, "at most 1,000"),
        ({"closed": days_from(FIRST, LAST)[:900:7], "weekend": "tue-sun"}, "for 120 days"),
        ({"weekend": "mon-sun"}, "cannot be all week"),
    ],
)
def test_own_days_are_checked(given, problem):
    with pytest.raises(DefinitionError, match=problem):
        Holidays(**given)


def test_years_that_the_data_does_not_cover_are_not_guessed_at():
    last = published_dates("IN").last_year
    assert last < holidays.country_holidays("IN").end_year  # It knows only some days of the rest.
    cadence = Cadence.parse("every year on business day 5", holidays="IN")
    assert cadence.next_after(f"{last}-01-01T00:00:00Z").year == last
    for ask, year in (
        (cadence.next_after, last),
        (cadence.next_after, 1990),
        (cadence.previous_before, 2090),
    ):
        with pytest.raises(ValueError, match=f"are known from .* to {last}"):
            ask(f"{year}-06-01T00:00:00Z")
    ending = Cadence.parse("business days until 2026-01-01", holidays="IN")
    assert ending.next_after("2027-01-01T00:00:00Z") is None


def test_without_the_package_only_a_code_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "holidays", None)
    assert Cadence.parse("business days", holidays=Holidays(closed=["2026-12-24"]))
    with pytest.raises(DefinitionError, match=r"needs the holidays extra.*pip install"):
        Cadence.parse("business days", holidays="TV")


def test_the_shortest_gap_is_never_overstated():
    for text in ("monthly on the 31st", "every friday", "daily at 9, 23", "quarterly"):
        for policy in ("skip", "next", "previous", "next_in_month"):
            cadence = Cadence.parse(text, holidays="CN", on_holiday=policy)
            found = list(islice(cadence.instants("2025-01-02T00:00:00Z"), 60))
            least = min(later - at for at, later in pairwise(found))
            assert timedelta(microseconds=cadence._rule.shortest_gap()) <= least
