from pathlib import Path

import pytest


def test_add_update_and_remove(duetime, each_db):
    assert duetime("tenants add 007 --tz asia/tokyo").stdout == "Added 007 (Asia/Tokyo)\n"
    assert "Updated" in duetime("tenants add 007 --since 2026-01-01T00:00:00Z --data [1]").stdout
    assert duetime.json("tenants list") == [
        {"id": "007", "tz": "UTC", "since": "2026-01-01T00:00:00Z", "data": [1]}
    ]
    duetime("tenants remove 007")
    assert duetime.json("tenants list") == []


def test_import_is_all_or_nothing(duetime, each_db):
    duetime("tenants add a")
    duetime.write("t.csv", "id,tz\na,Asia/Tokyo\nb,Mars/Base\nc,UTC\na,UTC\n")
    errors = duetime("tenants import t.csv", status=2).stderr
    assert all(text in errors for text in ("t.csv:3:", "t.csv:5:", "nothing was imported"))
    assert [(t["id"], t["tz"]) for t in duetime.json("tenants list")] == [("a", "UTC")]
    duetime.write("t.csv", "id,tz,plan\na,Asia/Tokyo,pro\nb,,free\n")
    done = duetime("tenants import t.csv")
    assert "2 tenants: 1 new, 1 already known" in done.stdout
    assert "no tz is given for 1 tenant" in done.stderr
    assert '{"plan":"pro"}' in duetime("tenants list").stdout


def test_a_refused_import_creates_no_database(duetime):
    duetime("tenants import -", input="id,tz\na,Nowhere\n", status=2)
    assert not Path("duetime.db").exists()


@pytest.mark.parametrize(
    ("saved_as", "option", "said"),
    [
        ("utf-8", "", ""),
        ("utf-8-sig", "", ""),
        ("utf-8-sig", "--encoding UTF8", ""),
        ("cp1251", "", "read as cp1251. If that is wrong, name the right one with --encoding."),
        ("cp866", "--encoding IBM866", "read as cp866.\n"),
    ],
)
def test_import_says_which_encoding_it_used_unless_utf_8(duetime, saved_as, option, said):
    content = "\n".join(["id,tz", "новосибирск,Asia/Novosibirsk"]).encode(saved_as)
    notes = duetime(f"tenants import - {option}", input=content).stderr
    assert said in notes
    assert ("read as" in notes) == bool(said)
    assert "новосибирск" in duetime("tenants list").stdout


def test_import_says_nothing_of_plain_ascii(duetime):
    assert "read as" not in duetime("tenants import -", input="id,tz\na,UTC\n").stderr


@pytest.mark.parametrize(
    ("encoding", "complaint"),
    [
        ("klingon", "there is no encoding 'klingon'"),
        ("hex", "there is no encoding 'hex'"),
        ("utf-8", ":3002: the file's text is damaged, or is not utf-8"),
        ("utf-16", "is not utf-16"),
    ],
)
def test_import_refuses_an_encoding_that_is_unknown_or_does_not_fit(duetime, encoding, complaint):
    content = "\n".join(["id", *map(str, range(3000)), "café", "last"]).encode("cp1252")
    done = duetime(f"tenants import - --encoding {encoding}", input=content, status=2)
    assert complaint in done.stderr
    assert not duetime("tenants list").stdout
