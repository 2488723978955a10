import json
import signal
from pathlib import Path

TWO_MISTAKES = """
    command Go { argv ["true"] }
    schedule A { every day tz "Europe/Berlim" command Go }
    schedule B { every day command Goo }
"""
UNSTAGGERED = 'command Go { argv ["true"] } schedule A { every day scope per_tenant command Go }'


def test_check_reports_every_problem_and_run_refuses_to_start(duetime):
    duetime.write("bad.sched", TWO_MISTAKES)
    for command in ("check", "run"):
        errors = duetime(f"{command} -s bad.sched", status=2).stderr
        assert "bad.sched:2:" in errors
        assert "bad.sched:3:" in errors
    report = duetime.json("check -s bad.sched", status=2)
    assert (report["ok"], [problem["line"] for problem in report["problems"]]) == (False, [2, 3])
    assert not Path("duetime.db").exists()


def test_a_warning_stops_nothing(duetime):
    duetime.write("a.sched", UNSTAGGERED)
    assert duetime("check -s a.sched").stdout == "ok: 1 schedule, 1 warning\n"
    assert "stagger" in duetime("run --for 0.1s -s a.sched").stderr
    assert duetime("run --once --log-level error -s a.sched").stderr == ""


def test_json_logs_name_the_schedule_and_the_firing(duetime, jobs):
    (firing,) = duetime.json("schedules fire tidy --detach")["firings"]
    log = duetime("run --once --log-format json --concurrency 2 --lease 20s --drain 1s").stderr
    lines = [json.loads(line) for line in log.splitlines()]
    assert ("tidy", firing["id"]) in [(line.get("schedule"), line.get("firing")) for line in lines]


def test_sighups_handler_is_put_back_whether_or_not_a_runner_started(duetime, jobs):
    before = signal.getsignal(signal.SIGHUP)
    duetime("run --once")
    assert signal.getsignal(signal.SIGHUP) is before
    duetime("run -s missing.py", status=2)
    assert signal.getsignal(signal.SIGHUP) is before
