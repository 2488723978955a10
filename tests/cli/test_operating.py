import subprocess
import sys
from pathlib import Path

import pytest

from duetime import App
from duetime.operations.readiness.report import assess
from tests.support.fires import eventually

PERIOD = "--from 2026-03-28T00:00:00Z --to 2026-03-31T00:00:00Z"
SHARED_NAMES = """
    from duetime import App
    from timing import CADENCE

    print("imported")
    app = App()

    @app.schedule(CADENCE, run_as_sudo=True, systems=["sessions"], doc="Across\\ntenants \\x1b[2J")
    def sweep(): ...
"""


def write_version(duetime, folder, cadence):
    Path(folder).mkdir()
    duetime.write(f"{folder}/jobs.py", SHARED_NAMES)
    duetime.write(f"{folder}/timing.py", f"CADENCE = {cadence!r}")


def test_report_turns_once_a_killed_runners_lease_has_passed(duetime, jobs):
    context = App()._context
    command = [str(Path(sys.executable).with_name("duetime")), "run", "--lease", "2s"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as runner:
        try:
            eventually(lambda: assess(context).ready, 60)
            assert duetime("report").stdout.startswith("Ready")
        finally:
            runner.kill()
    eventually(lambda: not assess(context).ready)
    found = duetime.json("report", status=1)
    assert found["ready"] is False
    assert found["findings"][0].items() >= {"code": "no_runner", "severity": "error"}.items()
    assert found["findings"][0].keys() >= {"schedule", "message"}


def test_report_lists_elevated_schedules_as_text(duetime):
    write_version(duetime, "new", "every 1h")
    text = duetime("report -s new", status=1).stdout
    assert "error [no_database]" in text
    assert "sessions  Across tenants \\x1b[2J" in text
    assert not Path("duetime.db").exists()


def test_why_names_the_tenants_that_did_not_complete(duetime, jobs):
    duetime("tenants add good")
    duetime("tenants add bad")
    duetime("schedules fire bill --at 2026-01-05T02:30:00Z", status=1)
    line = "schedules why bill --at 2026-01-05T02:30:00Z"
    assert "bad     dead    1         ValueError: no card" in duetime(line).stdout
    assert duetime.json(line)["counts"] == {"completed": 1, "dead": 1}
    assert "for bad: failed" in duetime(f"{line} --target bad").stdout
    assert "no time zone" in duetime("schedules why bill --at 2026-01-05", status=2).stderr


def test_simulate_shows_instants_clock_changes_and_replays(duetime):
    Path("a.crontab").write_text("CRON_TZ=Europe/Berlin\n30 2 * * * true\n")
    line = f"simulate -s a.crontab {PERIOD}"
    text = duetime(line).stdout
    assert "2026-03-29T01:00:00Z" in text
    assert "2026-03-29 02:30 in Europe/Berlin does not exist, so it fires at 03:00" in text
    outage = "--outage 2026-03-28T12:00:00Z..2026-03-30T12:00:00Z"
    (outlook,) = duetime.json(f"{line} {outage}")["schedules"]
    assert outlook["replayed"] + outlook["dropped"] == 2
    assert not Path("duetime.db").exists()


def test_against_keeps_modules_of_the_same_name_apart(duetime):
    write_version(duetime, "old", "every day at 03:00")
    write_version(duetime, "new", "every day at 04:00")
    text = duetime(f"simulate -s new/jobs.py --against old/jobs.py {PERIOD}").stdout
    assert "sweep is changed (cadence): 3 moved" in text
    assert "moved 2026-03-28T03:00:00Z to 2026-03-28T04:00:00Z" in text


@pytest.mark.parametrize(
    ("more", "complaint"),
    [("--outage yesterday", "two dots"), ("--against nowhere.py", "--against is invalid")],
)
def test_simulate_refuses_bad_options(duetime, jobs, more, complaint):
    assert complaint in duetime(f"simulate {PERIOD} {more}", status=2).stderr


def test_report_does_not_pass_over_a_broken_source(duetime):
    duetime.write("broken.sched", "schedule Broken { evry day }")
    assert "evry" in duetime("report -s broken.sched", status=2).stderr


def test_firings_are_listed_by_span_and_key_in_either_order(duetime, jobs):
    duetime("schedules backfill tidy --from 2026-01-01T00:00:00Z --to 2026-01-05T00:00:00Z")

    def days(options):
        return [int(each["at"][8:10]) for each in duetime.json(f"firings list {options}")]

    assert days("--since 2026-01-02T02:20:00Z --until 2026-01-03T02:20:00Z") == [2, 3]
    assert days("--newest-first") == [4, 3, 2, 1]
    assert days("--newest-first --limit 2 --until 2026-01-04T00:00:00Z") == [3, 2]
    assert days("--key none") == []
