from collections import namedtuple

import pytest

from duetime import DefinitionError, Holidays
from duetime.sources.recurrence_file import RecurrenceFile

Read = namedtuple("Read", "key cadence zone input owner holidays on_holiday paused")


@pytest.fixture
def read(tmp_path):
    def read(content):
        (file := tmp_path / "r.txt").write_text(content)
        return list(RecurrenceFile(str(file), None, Read))

    return read


@pytest.mark.parametrize(
    "content",
    [
        'key,cadence,tz,owner,input\n007,"0 9 * * 1,3",Asia/Tokyo,me,"{""n"": ""1""}"',
        'Reports\n\nID;Cron;Time Zone;Owner;Input\n="007";0 9 * * 1,3;Asia/Tokyo;me;{"n": "1"}',
        "key|cadence|tz|owner|n|blank|paused\n007|0 9 * * 1,3|Asia/Tokyo|me|1||FALSE",
        '{"key": "007", "cadence": "0 9 * * 1,3", "tz": "Asia/Tokyo", "owner": "me", "n": "1"}',
    ],
)
def test_every_form_reads_alike(read, content):
    assert read(content) == [
        ("007", "0 9 * * 1,3", "Asia/Tokyo", {"n": "1"}, "me", None, None, False)
    ]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("key,when\na,daily", "a key column and a cadence column"),
        ("key,cadence\n,daily", ":2: the key is missing"),
        ("key,cadence\na,", ":2: the cadence is missing"),
        ("key,cadence\na,0 9 * * 1,3", ":2: the header has 2 columns, and this row has 3"),
        ("key,cadence,input\na,daily,{'n': 1}", ":2: the input is not JSON"),
        ("key,cadence,input\na,daily,7", ":2: the input is not a JSON object"),
        ('key,cadence,input,n\na,daily,{"n": 1},2', ":2: 'n' is given both"),
        ("key,cadence,region\na,daily,Asia/Tokyo", ":2: there is no tz column"),
        ("key,cadence,paused\na,daily,maybe", ":2: paused cannot be 'maybe'"),
        ('key,cadence,holidays\na,daily,{"shut": []}', ":2: holidays has no part 'shut'"),
        ('key,cadence,holidays\na,daily,{"closed": [1]}', ":2: closed: 1 is not a date"),
        ('{"key": 1, "cadence": "daily", "holidays": ["US"]}', ":1: holidays is not a JSON object"),
        ('{"key": 1, "cadence": "daily"}\n{"key": "1"}', ":2: the key '1' is also on line 1"),
    ],
)
def test_bad_rows_are_named(read, content, complaint):
    with pytest.raises(DefinitionError, match=complaint):
        read(content)


def test_holidays_are_a_code_or_an_object_and_a_row_may_be_paused(read):
    rows = 'a;daily;us;next;TRUE\nb;daily;{"closed": ["2026-12-24"]};;no'
    assert [each[5:] for each in read(f"Key;Cadence;Holidays;On Holiday;Paused\n{rows}")] == [
        (Holidays("US"), "next", True),
        (Holidays(closed=["2026-12-24"]), None, False),
    ]
