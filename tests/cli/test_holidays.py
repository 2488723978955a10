"""Business days and RRULEs, as the commands show them."""

import json

import pytest

PAY = """
    from duetime import App, Holidays

    app = App()
    office = Holidays("US", closed=["2090-01-25"])
    app.schedule("every month on 25 at 09:00", name="pay", holidays=office, on_holiday="previous")(
        lambda: None
    )
    app.schedule("DTSTART;TZID=Asia/Tokyo:20200101T090000 RRULE:FREQ=DAILY;COUNT=3", name="launch")(
        lambda: None
    )
    app.schedule(name="send", scope="per_recurrence")(lambda: None)
"""
IN_FULL = "holidays US + 1 closed day, on_holiday previous"
OFFICE = '{"code": "US", "closed": ["2090-01-25"]}'
JANUARY = "--after 2090-01-01T00:00:00Z -n 1"
MOVED = "2090-01-24T09:00:00Z  It was moved from the 25th, one of your closed days."
RULE = "DTSTART;TZID=Asia/Tokyo:20260101T090000\r\nRRULE:FREQ=WEEKLY;\r\n BYDAY=MO"


@pytest.fixture(autouse=True)
def source(duetime, monkeypatch):
    duetime.write("pay.py", PAY)
    monkeypatch.setenv("DUETIME_SOURCE", "pay.py")


def test_a_schedule_is_never_shown_without_its_holidays(duetime):
    for line in ("list", "show pay", "next pay"):
        assert IN_FULL in duetime(f"schedules {line}").stdout
    assert IN_FULL in duetime("simulate --from 0 --to 1").stdout
    assert duetime.json("schedules show pay")["holidays"]["closed"] == ["2090-01-25"]
    assert "holidays US" in duetime("schedules why pay --at 2090-01-25T09:00:00Z").stdout


def test_next_says_what_moved_an_instant_and_where_the_holidays_run_out(duetime):
    assert MOVED in duetime(f"schedules next pay {JANUARY}").stdout
    last = duetime("schedules next pay --after 2100-12-01T00:00:00Z").stdout.splitlines()
    assert len(last) == 3 and "known only through 2100" in last[-1]


def test_next_goes_by_the_deployed_holidays_and_says_so(duetime):
    duetime("run --once")
    assert not duetime("schedules next pay").stderr
    duetime.write("pay.py", PAY.replace('"2090-01-25"', ""))
    coming = duetime(f"schedules next pay {JANUARY}")
    assert MOVED in coming.stdout and "its deployed holidays" in coming.stderr


def test_a_rule_that_has_run_out_is_ended_and_can_be_fired(duetime):
    [row] = [line for line in duetime("schedules list").stdout.splitlines() if "launch" in line]
    assert "ended" in row and "UTC" not in row
    assert "completed" in duetime("schedules fire launch --extra").stdout


def test_a_recurrence_keeps_its_holidays_and_pause_through_a_listing(duetime):
    put = "recurrences put send a --on-holiday previous"
    assert "by the US calendar" in duetime(put, "monthly on 25 at 9", "--holidays", OFFICE).stdout
    for line in ("list", "show send a"):
        assert IN_FULL in duetime(f"recurrences {line}").stdout
    assert MOVED in duetime(f"schedules next send --target a {JANUARY}").stdout
    duetime("recurrences pause send a")
    [listed] = duetime.json("recurrences list")
    duetime("recurrences import send - --db other.db", input=json.dumps(listed))
    assert duetime.json("recurrences list --db other.db") == [listed] and listed["paused"]
    assert "its holidays are gone" in duetime("recurrences put send a daily").stderr


def test_a_rule_of_several_lines_is_read_from_a_cell_and_an_argument(duetime):
    imported = duetime("recurrences import send -", input=f'key,cadence\r\na,"{RULE}"\r\n')
    assert "no tz is given" not in imported.stderr
    duetime("recurrences put send b", RULE)
    duetime("recurrences put send c", RULE.replace("\r\n", "\\n"))
    for key in "abc":
        shown = duetime(f"recurrences show send {key}").stdout
        assert shown.count(" Mon 2") == shown.count("09:00:00 JST") == 5 and "UTC" not in shown


def test_a_stranded_recurrence_can_be_shown_and_removed(duetime):
    duetime("recurrences put send a daily")
    duetime.write("pay.py", PAY.replace('scope="per_recurrence"', 'every="1h"'))
    assert "now has a cadence of its own" in duetime("recurrences show send a").stderr
    assert "Removed a" in duetime("recurrences remove send a").stdout
    assert duetime.json("recurrences list") == []
