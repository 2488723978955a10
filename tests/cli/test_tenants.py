from pathlib import Path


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
