import json
from pathlib import Path

import pytest

from duetime.cli import output

REPORTS = """
    from duetime import App

    app = App()

    @app.schedule(scope="per_recurrence", min_interval="5m", on_misfire="run_all")
    def send(fire, report: int = 0, note: str = "none"):
        print("sent", fire.target, repr(report), note)
"""


@pytest.fixture
def reports(duetime):
    """A runner has declared the schedule, so no command needs the source to know it."""
    duetime.write("reports.py", REPORTS)
    duetime("run --once -s reports.py")


def keys(duetime, options=""):
    return [each["key"] for each in duetime.json(f"recurrences list {options}")]


def test_put_show_and_replace(duetime, each_db, reports):
    put = 'recurrences put send 007 --tz asia/tokyo --owner me --input {"report":4}'
    added = duetime(put, "daily at 9")
    assert "Added 007 of send\n  Every day at 09:00 (Asia/Tokyo)\n" in added.stdout
    assert not added.stderr
    assert "sent 007 4" in duetime("schedules fire send --target 007 -s reports.py").stdout
    shown = duetime("recurrences show send 007").stdout
    assert shown.count("09:00:00 JST") == 5 and "report: 4" in shown and "completed" in shown
    found = duetime.json("recurrences show send 007")
    assert found["coming"][0] == found["next_at"] and found["firings"] == [found["last"]]

    replaced = duetime("recurrences put send 007 hourly")
    assert "Replaced" in replaced.stdout
    assert "its input is gone" in replaced.stderr and "its owner is gone" in replaced.stderr


def test_pause_resume_and_remove(duetime, each_db, reports):
    for key, owner in ("a", "me"), ("b", "me"), ("c", "you"):
        duetime(f"recurrences put send {key} hourly --owner {owner}")
    assert keys(duetime, "send --owner me") == ["a", "b"]
    assert "Paused a" in duetime("recurrences pause send a").stdout
    assert "already paused" in duetime("recurrences pause send a").stdout
    assert "still paused" in duetime("recurrences put send a daily --owner me").stdout
    assert "paused by " in duetime("recurrences show send a").stdout
    assert "--drop-missed" in duetime("recurrences resume send a", status=2).stderr
    assert "will replay" in duetime("recurrences resume send a --catch-up").stdout
    assert "not paused" in duetime("recurrences resume send a").stdout
    duetime("recurrences remove send c")
    assert "Removed 2 recurrences of me" in duetime("recurrences remove --owner me").stdout
    assert keys(duetime) == []


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        *(
            (f"{verb} send x", "send has no recurrence 'x'")
            for verb in ("show", "pause", "resume", "remove")
        ),
        ("remove --owner x", "'x' owns no recurrences"),
        ("remove send", "either a SCHEDULE and a KEY"),
        ("remove send x --owner x", "either a SCHEDULE and a KEY"),
        ("list sned", "Did you mean send?"),
        ("put send x sometimes", "'sometimes' is not understood"),
        ("put send x hourly --input {", "--input is not JSON"),
        ("put send x hourly --input [1]", "--input is not a JSON object"),
        ('put send x hourly --input {"reprot":1} -s reports.py', "Did you mean report?"),
    ],
)
def test_mistakes_are_explained(duetime, reports, line, complaint):
    assert complaint in duetime(f"recurrences {line}", status=2).stderr


def test_a_long_list_is_one_table_and_its_text_stays_text(duetime, reports, monkeypatch):
    monkeypatch.setattr(output, "_PAGE", 2)
    for key in ("a-long-key", "b", "c\x9b2J"):
        duetime("recurrences put send", key, "hourly", "--input", '{"note": "\\u001b[2J"}')
    lines = duetime("recurrences list").stdout.splitlines()
    assert len(lines) == 4 and len({line.index("hourly") for line in lines[1:]}) == 1
    assert all(line.isprintable() for line in lines)


def test_import_names_each_bad_row_and_writes_nothing(duetime, each_db, reports):
    rows = ["a,hourly,UTC,1", "b,every 1m,UTC,", "c,daily,Mars,", "a,daily,UTC,", "d,daily,UTC,x"]
    duetime.write("r.csv", "\n".join(["key,cadence,tz,report", *rows]))
    errors = duetime("recurrences import send r.csv -s reports.py", status=2).stderr
    assert "r.csv:3: that is too often" in errors and "r.csv:4: " in errors
    assert "r.csv:5: the key 'a' is also on line 2" in errors and "r.csv:6: input report" in errors
    assert keys(duetime) == []


def test_imported_columns_reach_the_work_and_a_listing_imports_again(duetime, each_db, reports):
    rows = "key,cadence,report,note\na,hourly,42,\nb,daily at 9 tz Asia/Tokyo,7,hi\n"
    done = duetime("recurrences import send -", input=rows)
    assert "2 recurrences: 2 new" in done.stdout and "for 1 recurrence," in done.stderr
    assert "became inputs: note, report" in done.stderr
    assert "sent a 42 none" in duetime("schedules fire send --target a -s reports.py").stdout
    listed = duetime.json("recurrences list")
    again = duetime("recurrences import send -", input="\n".join(map(json.dumps, listed)))
    assert "0 new, 2 already known" in again.stdout
    assert [each["input"] for each in duetime.json("recurrences list")] == [
        {"report": "42"},
        {"report": "7", "note": "hi"},
    ]


def test_what_is_refused_creates_no_database(duetime):
    duetime.write("reports.py", REPORTS)
    duetime("recurrences import send - -s reports.py", input="key,cadence\na,never\n", status=2)
    duetime("recurrences pause send a -s reports.py", status=2)
    assert not Path("duetime.db").exists()


def test_schedules_are_shown_without_a_zone_or_instants_of_their_own(duetime, reports):
    duetime("recurrences put send a --tz Asia/Tokyo", "daily at 9")
    listed, shown = duetime("schedules list -s reports.py"), duetime("schedules show send")
    assert "min_interval=5m" in listed.stdout and "min_interval  5m" in shown.stdout
    assert "target" not in listed.stdout + shown.stdout
    assert "no instant" not in duetime("schedules next -s reports.py").stdout
    duetime("recurrences pause send a")
    coming = duetime("schedules next -s reports.py --target a -n 1 --after 2100-01-01T01:00:00Z")
    assert coming.stdout.splitlines() == [
        "send: daily at 9 (Asia/Tokyo, paused)",
        "  2100-01-02T00:00:00Z  Sat 2100-01-02 09:00:00 JST",
    ]


def test_it_says_when_the_schedule_would_not_fire_them(duetime, reports):
    duetime("schedules pause send")
    assert "send is paused" in duetime("recurrences put send a hourly").stderr
    assert "recurrences are kept" in duetime("schedules retire send").stderr
    assert "send is retired" in duetime("recurrences show send a").stderr


def test_removing_a_tenant_tells_of_its_recurrences(duetime, reports):
    duetime("tenants add known")
    for id in ("known", "unknown"):
        duetime(f"recurrences put send {id} hourly --owner tenant:{id}")
        assert f"1 recurrence of tenant:{id}" in duetime(f"tenants remove {id}").stdout
    assert keys(duetime) == []
