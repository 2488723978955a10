from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duetime import DefinitionError
from duetime.cadence import UTC_ZONE
from duetime.durations import MINUTE, SECOND
from duetime.lua.runtime.dialect import read_cron, scatter_of
from duetime.times import parse_time, to_datetime

RANGES = [(0, 59), (0, 23), (1, 31), (1, 12), (0, 6)]


@pytest.mark.parametrize(
    ("path", "name", "minute", "offset"),
    [(b"a.lua", b"global", 3, 8), (b"example.lua", b"hourly_maintenance", 29809440, 46)],
)
def test_known_offsets(path, name, minute, offset):
    assert scatter_of(path, name).offset(minute * MINUTE, None) == offset * SECOND


@pytest.mark.parametrize(
    ("cron", "cause"),
    [
        ("* * * *", "has 4 fields, not 5"),
        ("0 * * * * *", "has 6 fields, not 5"),
        ("@hourly", "has 1 field, not 5"),
        ("60 * * * *", "minute cannot be 60"),
        ("* * 0 * *", "day of month cannot be 0"),
        ("* * * * 7", "Sunday is 0"),
        ("* * * jan *", "month cannot be 'jan'"),
        ("* * L * *", "cannot be 'L'"),
        ("* * ? * *", r"cannot be '\?'"),
        ("1,,2 * * * *", "cannot be ''"),
        ("* 22-2 * * *", "22-23,0-2"),
        ("*/0 * * * *", "step of 0"),
        ("٣ * * * *", "minute cannot be"),
        ("1," * 600 + "1 * * * *", "at most 1000"),
    ],
)
def test_refuses_what_the_dialect_lacks(cron, cause):
    with pytest.raises(DefinitionError, match=cause):
        read_cron(cron)


def test_a_step_after_one_value_matches_only_that_value():
    rule, [warning] = read_cron("5/15 * * * *")
    assert rule.text == "5 * * * *"
    assert warning.warning and "5-59/15" in warning.fix


@st.composite
def fields(draw, low, high):
    """A field's text, and the values that it matches."""
    texts, values = [], set()
    for _ in range(draw(st.integers(1, 2))):
        a, b = sorted(draw(st.tuples(st.integers(low, high), st.integers(low, high))))
        text, a, b = draw(
            st.sampled_from([("*", low, high), (f"{a}-{b}", a, b), (f"{a:02}", a, a)])
        )
        step = draw(st.sampled_from([None, None, 1, 2, 7, 100]))
        texts.append(f"{text}/{step}" if step else text)
        values.update(range(a, b + 1, step or 1))
    return ",".join(texts), values


@settings(derandomize=True, database=None, deadline=None, max_examples=120)
@given(st.tuples(*(fields(*limits) for limits in RANGES)))
def test_agrees_with_trying_every_day(drawn):
    texts, (minutes, hours, days, months, weekdays) = zip(*drawn, strict=True)
    rule, _ = read_cron(" ".join(texts))
    combine = all if "*" in (texts[2], texts[4]) else any
    start = datetime(2028, 1, 1, tzinfo=UTC)
    dates = [
        date
        for date in (start + timedelta(n) for n in range(366))
        if date.month in months and combine([date.day in days, date.isoweekday() % 7 in weekdays])
    ]
    assert (rule is None) == (not dates)
    for date in dates[:10]:
        first = date.replace(hour=min(hours), minute=min(minutes))
        assert to_datetime(rule.after(parse_time(start) - 1, UTC_ZONE)) == first
        start = date.replace(hour=max(hours), minute=max(minutes), second=1)
