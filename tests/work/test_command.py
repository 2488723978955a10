import json
import os
import signal
import subprocess
import sys

import pytest

from duetime.model.secrets import Env
from duetime.model.work import WorkFailed
from duetime.work.command import CommandWork
from tests.support.children import is_running, pid_in
from tests.support.fires import FakeFire, eventually, start_attempt


def shell(script, **options):
    return CommandWork("Job", ["/bin/sh", "-c", script], **options)


def output_of(work, inputs=None, **metadata):
    fire = FakeFire(**metadata)
    work.run(fire, inputs or {})
    return fire.output


def test_the_firing_arrives_as_variables():
    inputs = {"as_of": FakeFire.at, "ids": [1, 2], "note": "$(echo no); 'x'"}
    lines = output_of(shell("env | grep ^DUETIME_"), inputs, target="acme").splitlines()
    assert set(lines) >= {
        "DUETIME_FIRE_ID=0b9f3c1e-firing",
        "DUETIME_AT=2026-03-29T01:00:00Z",
        "DUETIME_LOCAL=2026-03-29T03:00:00+02:00",
        "DUETIME_TARGET=acme",
        "DUETIME_ATTEMPT=1",
        "DUETIME_MANUAL=false",
        "DUETIME_INPUT_AS_OF=2026-03-29T01:00:00Z",
        "DUETIME_INPUT_IDS=[1, 2]",
        "DUETIME_INPUT_NOTE=$(echo no); 'x'",
    }


def test_inputs_that_no_variable_can_hold_still_arrive_on_stdin(tmp_path):
    inputs = {"big": "é" * 500_000, "nul": "a\0b"}
    output_of(shell("cat > seen", cwd=str(tmp_path)), inputs)
    seen = json.loads((tmp_path / "seen").read_text())
    assert seen["input"] == inputs
    assert seen["fire"]["schedule"] == "Nightly"


def test_a_command_need_not_read_its_input():
    assert output_of(shell("echo done"), {"big": "x" * 500_000}) == "done\n"


def test_its_own_stdin_replaces_the_json():
    assert output_of(shell("cat", stdin="hello\n")) == "hello\n"


def test_arguments_meet_no_shell():
    assert output_of(CommandWork("Job", ["echo", "$HOME; *"])) == "$HOME; *\n"


def test_accents_survive_an_ascii_locale(monkeypatch):
    monkeypatch.setattr(
        os, "fsencode", lambda text: text if type(text) is bytes else text.encode("ascii")
    )
    assert output_of(shell("echo é $A; cat", env={"A": "ë"}, stdin="ü")) == "é ë\nü"


def test_a_failure_keeps_a_bounded_clean_tail():
    fire = FakeFire()
    work = shell(r"seq 200000; printf 'a\0b\377\n'; echo disk full >&2; exit 3")
    with pytest.raises(WorkFailed, match="command Job exited with status 3: disk full"):
        work.run(fire, {})
    assert len(fire.output) < 10_300
    assert fire.output.startswith("1\n2\n") and "characters left out ...]\n" in fire.output
    assert fire.output.endswith("200000\na\ufffdb\ufffd\ndisk full\n")


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (CommandWork("Job", ["no-such-program"]), "cannot start 'no-such-program'"),
        (CommandWork("Job", ["true"], cwd="/no/such"), "cannot enter the folder '/no/such'"),
        (shell("kill -9 $$"), "was killed by SIGKILL"),
        (shell("true", env={"A": Env("NEVER_SET")}), "reads NEVER_SET"),
        (shell("true", user="somebody-else"), "a job for the user somebody-else"),
    ],
)
def test_failures_explain_themselves(work, message):
    with pytest.raises(WorkFailed, match=message):
        output_of(work)


def test_secrets_are_passed_but_not_kept(monkeypatch):
    monkeypatch.setenv("VAULT", "hunter22")
    work = shell('echo "$KEY" ${#KEY}', env={"KEY": Env("VAULT")})
    assert output_of(work) == "*** 8\n"


@pytest.mark.parametrize(
    "url", ["postgresql://app:hunter22@db/app", "postgresql://app@db/app?password=hunter22"]
)
def test_the_database_password_stays_with_the_runner(monkeypatch, url):
    monkeypatch.setenv("DUETIME_DB", url)
    assert output_of(shell("echo $DUETIME_DB")) == "postgresql://app@db/app\n"


def test_a_cancel_ends_the_whole_group_even_if_it_ignores_sigterm(tmp_path):
    fire = FakeFire()
    work = shell("trap '' TERM; sleep 600 & echo $! > pid; wait", cwd=str(tmp_path))
    attempt = start_attempt(work, fire)
    grandchild = pid_in(tmp_path / "pid")
    fire.cancel()
    assert "was stopped" in str(attempt.exception(30))
    eventually(lambda: not is_running(grandchild))


def test_a_cancelled_command_may_clean_up(tmp_path):
    fire = FakeFire()
    script = "trap 'echo tidy; exit 0' TERM; sleep 600 & echo $! > pid; wait"
    attempt = start_attempt(shell(script, cwd=str(tmp_path)), fire)
    pid_in(tmp_path / "pid")
    fire.cancel()
    assert isinstance(attempt.exception(30), WorkFailed)
    assert fire.output == "tidy\n"


def test_a_background_process_neither_holds_the_attempt_nor_loses_its_output(tmp_path):
    os.mkfifo(tmp_path / "go")
    script = "(read x < go; echo late; echo $$ > survived) & echo started"
    assert output_of(shell(script, cwd=str(tmp_path))) == "started\n"
    (tmp_path / "go").write_text("\n")
    assert pid_in(tmp_path / "survived")


RUNNER = """
import os, signal, sys
from duetime.work.command import CommandWork
from tests.support.fires import FakeFire, eventually, start_attempt

signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
work = CommandWork("Job", ["sh", "-c", "sleep 600 & read x; echo $! > pid; wait"], cwd=sys.argv[1])
start_attempt(work, FakeFire())
eventually(lambda: os.path.exists(sys.argv[1] + "/pid"))
if os.fork() == 0:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    print("forked", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def runner(tmp_path, pytestconfig):
    """A runner with a command in hand, and a fork of itself that outlives it."""
    with subprocess.Popen(
        [sys.executable, "-c", RUNNER, tmp_path],
        cwd=pytestconfig.rootpath,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        assert process.stdout.readline() == b"forked\n"
        yield process


def test_the_group_dies_with_a_killed_runner(runner, tmp_path):
    grandchild = pid_in(tmp_path / "pid")
    assert is_running(grandchild)
    runner.kill()
    eventually(lambda: not is_running(grandchild))


def test_ctrl_c_on_the_runner_does_not_reach_the_command(runner, tmp_path):
    grandchild = pid_in(tmp_path / "pid")
    os.killpg(runner.pid, signal.SIGINT)
    assert runner.stdout.readline() == b"interrupted\n"
    assert is_running(os.getpgid(grandchild))
    assert os.getsid(grandchild) != runner.pid
