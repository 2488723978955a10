import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.fires import eventually

pytestmark = pytest.mark.usefixtures("jobs")

AT = "--at 2099-01-01T05:00:00Z"
FRAGILE = "fragile@20990101T050000"


def test_an_instant_runs_once_and_the_new_database_is_announced(duetime, each_db):
    first = duetime("schedules fire tidy")
    assert first.stdout.startswith("tidied\ntidy@")
    assert "Created a new duetime database" in first.stderr
    again = duetime("schedules fire tidy", status=3)
    assert "--extra" in again.stderr
    assert "Created" not in again.stderr
    assert duetime.json("schedules fire tidy --extra")["counts"] == {"completed": 1}


def test_a_failure_that_will_be_retried_still_fails(duetime):
    output = duetime("schedules fire flaky", status=1).output
    assert "a runner will retry" in output
    assert output.count("RuntimeError: not yet") == 1
    (firing,) = duetime.json("firings list --status pending")
    assert duetime.json("firings show", firing["id"])["next_attempt_at"] > firing["started_at"]
    assert "Cancelled" in duetime("firings cancel", firing["id"]).stdout
    assert "already cancelled" in duetime("firings cancel", firing["id"], status=2).stderr


def test_a_dead_letter_is_shown_and_retried(duetime, each_db):
    assert f"firings retry {FRAGILE}" in duetime(f"schedules fire fragile {AT}", status=1).stdout
    for line in (f"firings show {FRAGILE}", "firings list"):
        assert "RuntimeError: broken \\x1b[2J" in duetime(line).stdout
    Path("mended").touch()
    duetime(f"firings retry {FRAGILE}")
    duetime("run --once")
    shown = duetime.json(f"firings show {FRAGILE}")
    assert (shown["status"], shown["attempts"], shown["error"]) == ("completed", 2, None)
    assert [attempt["number"] for attempt in shown["past_attempts"]] == [1]


def test_detach_leaves_the_work_to_a_runner(duetime):
    assert "queued for a runner" in duetime("schedules fire tidy --detach").stdout
    assert duetime("run --once").stdout == "tidied\n"


def test_a_fan_out_ends_with_a_summary(duetime):
    duetime("tenants import -", input="id,tz\na,UTC\nb,Asia/Tokyo\nbad,UTC\n")
    duetime("schedules fire bill --target a")
    output = duetime("schedules fire bill", status=1).stdout
    assert "bill, 3 targets: 1 completed, 1 dead, 1 passed over" in output
    assert "no card" in output
    assert "Queued 0 " in duetime("firings retry --schedule bill --target a").stdout
    assert "Queued 1 " in duetime("firings retry --schedule bill").stdout
    assert [each["status"] for each in duetime.json("firings list --target bad")] == ["pending"]


def test_a_table_has_the_newest_fifty_and_json_has_all(duetime):
    duetime("schedules backfill tidy --from 2020-01-01T00:00:00Z --to 2020-03-01T00:00:00Z")
    everything, table = duetime.json("firings list"), duetime("firings list")
    assert len(everything) == 60
    ids = [line.split()[0] for line in table.stdout.splitlines()[1:]]
    assert ids == [firing["id"] for firing in everything[10:]]
    assert "newest 50" in table.stderr
    assert duetime.json("firings list --limit 2") == everything[-2:]
    assert everything[0]["at"] == everything[0]["due_at"] == "2020-01-01T02:20:00Z"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_hands_the_firing_back(duetime, number):
    duetime.write(
        "slow.sched",
        'command Nap { shell "touch began; sleep 600" } schedule Slow { every day command Nap }',
    )
    command = [sys.executable, "-m", "duetime", "schedules", "fire", "Slow", "-s", "slow.sched"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(Path("began").exists)
            process.send_signal(number)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert [(f["status"], f["attempts"]) for f in duetime.json("firings list")] == [("pending", 0)]
