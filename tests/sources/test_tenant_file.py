from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duetime import DefinitionError, Target
from duetime.sources.record_file import MOST_PROBLEMS
from duetime.sources.tenant_file import TenantFile

CLEAN = "id,tz\n007,Europe/Berlin\nMüller€,Asia/Tokyo\n"
TENANTS = [Target("007", "Europe/Berlin"), Target("Müller€", "Asia/Tokyo")]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("tenants") / "tenants.txt"

    def read(content):
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(TenantFile(str(file)))

    return read


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(e) for e in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        *(CLEAN.replace(",", delimiter) for delimiter in (";", "\t", "|", " , ")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", ",,\n,,\n")),
        *(title + CLEAN for title in ("Tenant\n", "Our tenants, in March\n\n", "sep=,\n")),
        CLEAN.rstrip(),
        CLEAN.replace("id,tz", "Tenant ID,TIME_ZONE").replace("Europe/Berlin", "EUROPE/berlin"),
        CLEAN.replace("007", '="007"'),
        CLEAN.replace("\nM", "\n\ufeffid,tz\nM"),
        '\ufeff{"ID": "007", "tz": "europe/berlin"}\r\n\r\n{"id": "Müller€", "tz": "Asia/Tokyo"}',
    ],
)
def test_files_as_people_save_them_read_like_clean_ones(read, content):
    assert read(content) == TENANTS


@pytest.mark.parametrize("ending", ["\n", "\r"])
@pytest.mark.parametrize("plain_rows", [0, 1_000])
@pytest.mark.parametrize(
    ("encoding", "id"),
    [
        *(("cp1252", id) for id in ("café", "España", "São Paulo", "Tromsø", "£5")),
        *((encoding, "上海") for encoding in ("utf-8", "utf-16", "utf-16-le", "utf-32")),
    ],
)
def test_one_word_tells_the_encoding_wherever_it_is(read, encoding, id, plain_rows, ending):
    plain = (f"{'tenant ' * 22}{n},UTC" for n in range(plain_rows))
    rows = ["id,tz", *plain, f"{id},Asia/Novosibirsk", ""]
    assert read(ending.join(rows).encode(encoding))[-1].id == id


@pytest.mark.parametrize(
    ("encoding", "id"),
    [("cp1251", "новосибирск"), ("cp1254", "Işıklı Çağdaş Mağaza")],  # noqa: RUF001
)
def test_cyrillic_and_turkish_are_told_from_western_text(read, encoding, id):
    assert read(f"id,tz\n{id},UTC\n".encode(encoding)) == [Target(id, "UTC")]


@pytest.mark.parametrize("id", ["+AGEAYgBj-", "~{<:Ky2;S{#,~}", "<meta charset=cp1251>é"])
def test_utf_8_is_never_taken_for_something_else(read, id):
    assert read(f'id\n"{id}"\n') == [Target(id, "UTC")]


def test_other_columns_become_data(read):
    expected = [Target("7", "UTC", datetime(2026, 1, 1, tzinfo=UTC), {"Plan": "a,\nb"})]
    assert read('Plan,since,id\n"a,\nb",2026-01-01T01:00+01:00,7') == expected
    assert read('{"id": 7, "since": 1767225600, "Plan": "a,\\nb"}') == expected
    assert read('{"id": 7, "since": 1767225600, "data": {"Plan": "a,\\nb"}}') == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Title\n\nid,tz\n\na,Europe/Berlim", r":5: .*\n.*Europe/Berlin"),
        ('id,note\na,"1\n2"\na,3', ":4: the id 'a' is also on line 2"),
        ("id,tz\n,UTC", ":2: the id is missing"),
        ("id,tz\nAcme, Inc,UTC", ":2: the header has 2 columns, and this row has 3"),
        ("id,tz\nTotal: 3", ":2: the header has 2 columns, and this row has 1"),
        ('id,note\na,"open\nb,shut\n', ":2: this is not CSV"),
        ("id\n1.23457E+11", ":2: .*spreadsheet rounded"),
        ("id,since\na,2026-01-01", ":2: .*has no time zone"),
        ("id,tz,TZ\n", ":1: .*two columns named 'tz'"),
        ("acme,UTC", "header with an id column"),
        ('{"id": "a"}\n{"id": ', ":2: this is not JSON"),
        ('{"id": "a"}\n7', ":2: this is not an object"),
        ('{"id": 1.5}', ":1: the id must be text"),
        ('{"id": "a", "tz": 2}', ":1: a time zone is named by text"),
        ('{"id": "a", "x": NaN}', ":1: the data"),
        pytest.param('{"id": ' + "[" * 100_000, ":1: .*too deep", id="deep"),
        pytest.param("id\n" + "a" * 2_000_000, ":2: the line is longer", id="long"),
        ('[\n{"id": "a"}]', "a JSON list"),
        (b"PK\x03\x04", "Save it as CSV"),
        (b"id\na\0", "not text"),
        ("id\na".encode("utf-16")[:-1], "damaged"),
        ("\n", "empty"),
    ],
)
def test_bad_input_is_named_with_its_line(read, content, expected):
    with pytest.raises(DefinitionError, match=expected):
        read(content)


def test_every_bad_line_is_named_up_to_a_limit(read):
    with pytest.raises(DefinitionError, match=f"stopped after {MOST_PROBLEMS}") as caught:
        read("id\n" + "same\n" * 1000)
    lines = [problem.position.line for problem in caught.value.problems[:-1]]
    assert lines == list(range(3, 3 + MOST_PROBLEMS))


PIECES = ["id", "tz", "since", "UTC", "a", "1", "null", '"id"', *',;"\n\r\t{}[]:= \ufeff']


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.sampled_from([b"", b"id,tz\n", b'{"id":']),
    st.binary() | st.lists(st.sampled_from(PIECES)).map(lambda pieces: "".join(pieces).encode()),
)
def test_any_file_is_read_or_refused(read, start, rest):
    with suppress(DefinitionError):
        ids = [tenant.id for tenant in read(start + rest)]
        assert all(ids)
        assert len(set(ids)) == len(ids)
