"""Watching the processes that work starts."""

from pathlib import Path
from subprocess import run

from tests.support.fires import eventually


def pid_in(file):
    return int(eventually(lambda: file.exists() and file.read_text().strip()))


def is_running(pid):
    """A zombie is not: in a container, nothing may ever reap it."""
    if Path("/proc/self/stat").exists():
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False
    state = run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")
