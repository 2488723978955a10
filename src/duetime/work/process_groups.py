"""Child processes that end with their runner, however it ends.

A killed process cannot clean up, so a keeper does: a shell that reads the list of live groups from
a pipe, and kills them when the pipe closes. Linux's PDEATHSIG would not do. It follows the thread
that started the child, and reaches no grandchild.
"""

import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from duetime import forks

Process = subprocess.Popen[bytes]

# Each line replaces the last, so a line cut short by the runner's death is simply not read.
_KEEPER_SCRIPT = """# duetime keeper
trap '' HUP INT TERM
live=
while read -r line; do live=$line; done
for group in $live; do kill -s KILL -- "-$group"; done
"""


def start_group(argv: Sequence[str | bytes], **options: Any) -> Process:
    """Start a process in a session of its own, where no Ctrl-C on the terminal reaches it."""
    _keeper.announce()
    process = subprocess.Popen(argv, start_new_session=True, bufsize=0, **options)
    try:
        _keeper.watch(process.pid)
    except OSError:
        kill_group(process)
        raise
    return process


def signal_group(process: Process, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


def kill_group(process: Process) -> None:
    signal_group(process, signal.SIGKILL)
    process.wait()
    release_group(process)


def release_group(process: Process) -> None:
    """Stop watching a finished process, whose number the system may soon give to another."""
    _keeper.forget(process.pid)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        return f"was killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"was killed by signal {-status}"


class _Keeper:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._groups: set[int] = set()
        self._process: Process | None = None

    def watch(self, group: int) -> None:
        with self._lock:
            self._groups.add(group)
            self.announce()

    def forget(self, group: int) -> None:
        with self._lock, suppress(OSError):
            self._groups.discard(group)
            self.announce()

    def announce(self) -> None:
        """Tell the keeper which groups are live, first starting one if none is running."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._let_go()
                self._process = subprocess.Popen(
                    ["/bin/sh", "-c", _KEEPER_SCRIPT],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    bufsize=0,
                    cwd="/",
                    env={},
                    start_new_session=True,
                )
            assert self._process.stdin
            self._process.stdin.write(" ".join(map(str, self._groups)).encode() + b"\n")

    def disown(self) -> None:
        """In a forked child. Its copy of the pipe would hide the parent's death from the keeper."""
        self._lock = threading.RLock()
        self._groups = set()
        self._let_go()

    def _let_go(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
            self._process.poll()
        self._process = None


_keeper = _Keeper()
forks.reset_in_child(_keeper.disown)
