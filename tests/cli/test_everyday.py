"""`status`, `logs`, and the command lines behind made-up names."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from duetime import App, Env
from duetime.testing import Simulation
from tests.support.fires import eventually


def test_status_puts_failing_work_first_and_says_what_waits(duetime, app, db, each_db):
    def fail():
        raise RuntimeError("no card")

    app.limit("psp", rate="1/h")
    app.schedule("every day at 01:00", name="audit")(lambda: None)
    app.schedule("every day at 01:00", name="bill")(fail)
    app.schedule(after="bill", name="sum")(lambda: None)
    app.schedule("0,1 1 * * *", name="pay", limit="psp", on_overlap="allow")(lambda: None)
    remind = app.use_case(name="remind")(fail)
    with Simulation(app, start="2026-01-01T00:59:00Z", db=db) as sim:
        app.schedule_after("1m", remind)
        sim.advance("3m")
        found = app.overview()
        assert found.live and list(found.failing_use_cases) == ["remind"]
        assert [(each.name, each.last, each.waiting) for each in found.schedules] == [
            ("bill", "dead", None),
            ("pay", "completed", "waiting for the limit psp (1/h)"),
            ("sum", None, "waiting for bill: its firing is a dead letter"),
            ("audit", "completed", None),
        ]
        assert found.schedules[-1].next_at.isoformat() == "2026-01-02T01:00:00+00:00"
        app.pause("audit")
    text = duetime("status").stdout
    assert text.startswith("No runner is live")
    assert "  failing since 2026-01-01T01:00:00Z: RuntimeError: no card\n" in text
    assert "audit  completed  2026-01-01T01:00:00Z  paused\n" in text
    assert duetime.json("status")["schedules"][0]["failing"]["firing"] == "bill@20260101T010000"
    for name in ("bill", "timer:remind"):
        assert duetime("logs", name).stdout.endswith("RuntimeError: no card\n")
    assert "keep_logs" in duetime("logs audit").stderr
    assert duetime.json("logs sum") is None
    assert "Did you mean" in duetime("logs bil", status=2).stderr


def test_logs_and_a_strict_report_tell_of_one_tenants_failure(duetime, jobs):
    for tenant in ("good", "bad"):
        duetime(f"tenants add {tenant} --since 2020-01-01T00:00:00Z")
    duetime("schedules fire bill", status=1)
    assert "no card" in duetime("logs bill --target bad").stdout
    assert duetime.json("logs bill --target good")["status"] == "completed"
    app = App()
    app.schedule("every day at 03:00", name="bill")(lambda: None)
    with app.running():
        duetime.write("empty.py", "import duetime\napp = duetime.App()")
        assert "Some work failed" in duetime("report -s empty.py").stdout
        duetime("report --strict -s empty.py", status=1)
    app._context.store.close()


def test_logs_follows_a_command_from_another_process(app, db, tmp_path, monkeypatch):
    monkeypatch.setenv("VAULT", "sesame-hunter22")
    script = (
        'printf "one\\nsesame-"; until [ -e go ]; do sleep 0.05; done; echo hunter22 two; exit 3'
    )
    app.command("Job", shell=script, cwd=str(tmp_path), env={"KEY": Env("VAULT")})
    app.schedule("@reboot", name="job", command="Job")
    command = [sys.executable, "-m", "duetime", "logs", "job", "--follow", "--db", db]
    with app.running(drain=0):
        eventually(lambda: list(app.firings(status="running")))
        with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as follower:
            try:
                assert follower.stdout.readline() == "one\n"
                (firing,) = app.firings()
                assert firing.output == "one\n"
            finally:
                (tmp_path / "go").touch()
            rest, notes = follower.communicate(timeout=30)
    assert rest == "*** two\n"
    assert "exited with status 3" in notes


def test_a_made_up_name_comes_with_its_command_and_never_its_secret(duetime, db, each_db):
    duetime.write("jobs.crontab", "@reboot TOKEN=hunter22 echo hello; exit 7\n@daily true\n")
    shown = "TOKEN=*** echo hello; exit 7"
    assert shown in duetime("run --once -s jobs.crontab").stderr
    (firing,) = duetime.json("firings list")
    name = firing["schedule"]
    for line in (
        *("status", "report", f"logs {name}", "firings list", f"firings show {firing['id']}"),
        *(f"schedules show {name}", f"schedules why {name}", "schedules list -s jobs.crontab"),
    ):
        status = int(line == "report")
        assert shown in duetime(line, status=status).output, line
        assert shown in json.dumps(duetime.json(line, status=status)), line
    assert shown in duetime("schedules next -s jobs.crontab").stdout
    with closing(App(db=db)._context.store) as store, store.read() as tx:
        assert "hunter22" not in str(tx.session.rows("SELECT * FROM duetime_facts"))


def test_status_creates_no_database(duetime):
    assert "no duetime database" in duetime("status").stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", ["why", "fire"])
def test_a_command_of_schedules_is_hinted_at(duetime, name):
    assert f"`duetime schedules {name}`" in duetime(name, status=2).stderr
