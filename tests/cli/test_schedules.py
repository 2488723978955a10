import socket
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("jobs")

MARCH = "--after 2026-03-28T00:00:00Z --count 2"


def by_name(duetime, line="schedules list"):
    return {each["name"]: each for each in duetime.json(line)}


def test_reading_creates_and_writes_nothing(duetime):
    def files():
        return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}

    for _ in ("with no database", "with one"):
        before = files()
        for line in ("check", "schedules list", "schedules next", "firings list", "ledger"):
            duetime(line)
        assert files() == before
        duetime("run --once")


def test_list_gives_cadence_scope_and_policies(duetime):
    expected = {
        "cadence": "every day at 02:30",
        "tz": "target",
        "scope": "per_tenant",
        "stagger": "30m",
        "on_misfire": "run_all",
        "on_overlap": "queue",
        "work": "use_case bill",
        "paused": None,
    }
    assert by_name(duetime)["bill"].items() >= expected.items()
    tidy = duetime("schedules list").stdout.splitlines()[1]
    assert all(text in tidy for text in ("Europe/Berlin", "unknown", "[red]Tidy[/red] up"))


def test_list_works_while_the_database_is_away(duetime):
    with socket.socket() as nobody_listening:
        nobody_listening.bind(("127.0.0.1", 0))
        url = f"postgresql://app:hunter2@127.0.0.1:{nobody_listening.getsockname()[1]}/app"
        listed = duetime(f"schedules list --db {url}")
        refused = duetime(f"firings list --db {url}", status=1)
    assert "unknown" in listed.stdout
    assert "hunter2" not in listed.output + refused.output


def test_pause_shows_who_and_why_until_resumed(duetime, each_db):
    assert "Created a new" in duetime("schedules pause tidy --reason", "disk full").stderr
    assert "already paused" in duetime("schedules pause tidy").stdout
    assert [name for name, each in by_name(duetime).items() if each["paused"]] == ["tidy"]
    assert "paused (disk full)" in duetime("schedules list").stdout
    assert "disk full" in duetime("schedules show tidy").stdout
    assert "disk full" in duetime("schedules fire tidy", status=3).stderr
    duetime("schedules resume tidy")
    assert by_name(duetime)["tidy"]["paused"] is False
    assert [entry["kind"] for entry in duetime.json("ledger")] == ["paused", "resumed"]
    assert "disk full" in duetime("ledger --schedule tidy").stdout


def test_run_all_must_be_told_what_becomes_of_a_pause(duetime):
    duetime("schedules pause bill")
    assert "--catch-up" in duetime("schedules resume bill", status=2).stderr
    assert "Resumed" in duetime("schedules resume bill --drop-missed").stdout


def test_stored_schedules_are_listed_until_retired(duetime, each_db):
    duetime("run --once")
    duetime.write("other.sched", 'command C { argv ["true"] } schedule S { every 1h command C }')
    listed = by_name(duetime, "schedules list -s other.sched")
    assert (listed["S"]["declared"], listed["S"]["deployed"]) == (True, False)
    assert (listed["tidy"]["declared"], listed["tidy"]["deployed"]) == (False, True)
    assert "tidy (not in this source)" in duetime("schedules list -s other.sched").stdout
    assert "nothing to rewind" in duetime("schedules rewind tidy").stdout
    duetime("schedules retire tidy -s other.sched")
    assert "tidy" not in by_name(duetime, "schedules list -s other.sched")


def test_next_follows_the_wall_clock_across_a_change(duetime):
    instants = ["2026-03-28T02:20:00Z", "2026-03-29T01:20:00Z"]
    assert duetime.json(f"schedules next tidy {MARCH}") == {"tidy": instants}
    assert "Sun 2026-03-29 03:20:00 CEST" in duetime(f"schedules next tidy {MARCH}").stdout
    assert {len(instants) for instants in duetime.json("schedules next").values()} == {5}


def test_next_reads_tz_target_in_utc_or_in_the_targets_zone(duetime):
    assert "shown in UTC" in duetime("schedules next bill").stderr
    assert duetime.json(f"schedules next bill {MARCH}")["bill"][0] == "2026-03-28T02:30:00Z"
    duetime("tenants add acme --tz Asia/Tokyo")
    assert duetime.json(f"schedules next --target acme {MARCH}")["bill"][0].endswith("17:30:00Z")
    assert "has no tenant" in duetime("schedules next --target nobody", status=2).stderr


def test_backfill_queues_only_what_has_no_firing(duetime):
    duetime("schedules fire tidy --at 2020-01-02T02:20:00Z")
    done = duetime("schedules backfill tidy --from 2020-01-01T00:00:00Z --to 2020-01-04T00:00:00Z")
    assert "Queued 2 instants" in done.stdout
    assert "1 already had" in done.stdout
    assert duetime("run --once").stdout.count("tidied") == 2
