"""SIGHUP and sd_notify, with real processes, terminals and sockets."""

import os
import pty
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from duetime import App
from tests.support.fires import eventually

HELD = "@reboot env > began; while [ ! -e release ]; do sleep 0.02; done; echo once >> ended\n"


class Service:
    """A runner, and the socket on which systemd would hear from it."""

    def __init__(self, *flags, address="notify", wrapper=(), **environment):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(address.replace("@", "\0"))
        self.socket.settimeout(30)
        self.heard = []
        with Path("run.log").open("w") as log:
            self.process = subprocess.Popen(
                [*wrapper, sys.executable, "-m", "duetime", "run", "--crontab", "table", *flags],
                env=os.environ | {"NOTIFY_SOCKET": address, **environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def log(self):
        return Path("run.log").read_text()

    def next_with(self, field):
        while True:
            lines = self.socket.recv(4096).decode().split("\n")
            self.heard += lines
            if field in (message := dict(line.split("=", 1) for line in lines)):
                return message

    def reload(self):
        """Returns its status. The signal goes to its whole group, as a shell would send it."""
        before = time.monotonic()
        os.killpg(self.process.pid, signal.SIGHUP)
        assert before <= int(self.next_with("RELOADING")["MONOTONIC_USEC"]) / 1e6 + 1e-6
        return self.next_with("READY")["STATUS"]


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))  # Where a crontab's jobs run.
    Path("table").write_text(HELD)
    started = []
    yield lambda *flags, **options: started.append(Service(*flags, **options)) or started[-1]
    for each in started:
        each.process.kill()
        each.process.wait()
        each.socket.close()


def test_an_edit_takes_hold_with_no_job_interrupted(start):
    service = start(wrapper=["nohup"], WATCHDOG_USEC="20000", WATCHDOG_PID="1")
    assert service.next_with("READY") == {"READY": "1", "STATUS": "Running 1 schedule"}
    inherited = eventually(lambda: Path("began").exists() and Path("began").read_text())
    assert "NOTIFY_SOCKET" not in inherited and "WATCHDOG" not in inherited

    Path("table").write_text(HELD + "61 * * * * echo never\n")
    assert service.reload().startswith("Running 1 schedule. The last reload failed: table:2:")
    assert "old definitions stay in force:\n    table:2:" in service.log

    Path("table").write_text("@reboot touch rebooted\n@yearly echo new\n")
    assert service.reload() == "Running 2 schedules"
    app = App(db="duetime.db")
    eventually(lambda: sum(entry.kind == "revised" for entry in app.ledger()) == 3)
    assert "retired" not in service.log
    Path("release").touch()
    eventually(lambda: "is retired, since a reload removed it" in service.log)
    assert [firing.status for firing in app.firings()] == ["completed"]
    assert "orphaned" not in [finding.code for finding in app.report().findings]
    app._context.store.close()

    service.process.terminate()
    service.next_with("STOPPING")
    assert service.process.wait() == 0
    assert Path("ended").read_text() == "once\n" and not Path("rebooted").exists()
    assert "WATCHDOG=1" not in service.heard and "Python" not in service.log


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has abstract sockets")
def test_with_its_database_away_it_is_ready_feeds_the_watchdog_and_reloads(start, tmp_path):
    away = f"postgresql:///none?host={tmp_path}"
    service = start("--db", away, address=f"@duetime-test-{os.getpid()}", WATCHDOG_USEC="40000")
    assert service.next_with("READY")["STATUS"].startswith("Nothing can fire")
    service.reload()
    assert "reloaded: 1 schedule" in service.log
    assert [service.next_with("WATCHDOG") for _ in range(3)] == [{"WATCHDOG": "1"}] * 3


def test_it_stops_when_its_terminal_closes(start):
    Path("release").touch()
    ours, theirs = pty.openpty()
    program = (
        "import os, sys, duetime; os.login_tty(int(sys.argv[1]));"
        " app = duetime.App(); app.load_crontab('table'); app.run(duration='60s')"
    )
    with subprocess.Popen([sys.executable, "-c", program, str(theirs)], pass_fds=[theirs]) as run:
        os.close(theirs)
        eventually(Path("ended").exists)
        run.send_signal(signal.SIGHUP)
        shown = b""
        while b"reloaded: 1 schedule" not in shown:
            shown += os.read(ours, 4096)
        os.close(ours)
        assert run.wait(30) == 0


@pytest.mark.parametrize("wrapper", [[], ["nohup"]], ids=["plain", "nohup"])
def test_a_sighup_during_the_first_load_is_held_for_a_reload(start, wrapper):
    Path("table").write_text("@yearly true\n")
    Path("jobs.py").write_text(
        "import duetime, signal; app = duetime.App(); signal.raise_signal(signal.SIGHUP)"
    )
    service = start("-s", "jobs.py", wrapper=wrapper)
    service.next_with("RELOADING")
    assert service.next_with("READY")["STATUS"] == "Running 1 schedule"
    service.process.terminate()
    assert service.process.wait() == 0
    assert service.log.count("reloaded: 1 schedule") == 1


def test_it_ends_if_its_terminal_closes_during_the_first_load(start):
    Path("jobs.py").write_text("import time\nprint('loading')\nwhile True: time.sleep(0.01)")
    ours, theirs = pty.openpty()
    program = (
        "import os, sys; os.login_tty(int(sys.argv[1]));"
        " os.execv(sys.executable, [sys.executable, '-m', 'duetime', 'run', '-s', 'jobs.py'])"
    )
    with subprocess.Popen([sys.executable, "-c", program, str(theirs)], pass_fds=[theirs]) as run:
        os.close(theirs)
        try:
            shown = b""
            while b"loading\r\n" not in shown:
                shown += os.read(ours, 4096)
            os.close(ours)
            assert run.wait(30) == -signal.SIGHUP
        finally:
            run.kill()


def test_a_programs_own_handler_stays(sqlite_url):
    app, heard = App(db=sqlite_url), []
    app.schedule("@reboot", name="hang_up")(lambda: os.kill(os.getpid(), signal.SIGHUP))
    before = signal.signal(signal.SIGHUP, lambda number, _: heard.append(number))
    try:
        app.run(once=True)
    finally:
        signal.signal(signal.SIGHUP, before)
        app._context.store.close()
    assert heard == [signal.SIGHUP]
