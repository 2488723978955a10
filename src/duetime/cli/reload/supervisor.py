"""The parent's side: it starts a runner, watches what that has read, and replaces it."""

import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from types import FrameType

from watchfiles import watch

from duetime.app.hangups import Hangups
from duetime.cli.output import note
from duetime.cli.reload.child import DESCRIPTOR
from duetime.cli.reload.stamps import stamp_of
from duetime.sources.call_sites import shown_path
from duetime.sources.files import LUA_FOLDERS

_TICK_MS = 100


class Supervisor:
    def __init__(self, sources: Sequence[str]) -> None:
        self._sources = sources
        self._runner: _Runner | None = None
        self._is_signalled = self._has_hangup = False
        self._hangups = Hangups()

    def run(self) -> int:
        """Until a signal, or until a runner ends well by itself. Returns the exit status."""
        signal.signal(signal.SIGINT, self._on_signal)
        signal.signal(signal.SIGTERM, self._on_signal)
        signal.signal(signal.SIGHUP, self._on_hangup)
        while not self._is_signalled:
            stamps = {path: stamp_of(path) for path in _named_by(self._sources)}
            with closing(_Runner(stamps)) as self._runner:
                if cause := self._wait_for_a_change(self._runner):
                    note(f"duetime: {cause}; restarting")
            if not cause:
                return self._runner.exit_status
        return 0

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        is_first, self._is_signalled = not self._is_signalled, True
        # A runner that is stopping for a restart would take the first signal for a second one.
        if self._runner and not (is_first and self._runner.is_stopping):
            self._runner.stop(number)

    def _on_hangup(self, number: int, frame: FrameType | None) -> None:
        if not self._hangups.means_stop():
            self._has_hangup = True
        elif not self._is_signalled:  # A terminal that closes may send two.
            self._on_signal(signal.SIGTERM, frame)

    def _wait_for_a_change(self, runner: "_Runner") -> str | None:
        """The cause for a restart, or None if there is to be none."""
        for may_have_changed in _ticks(runner):
            if self._is_signalled or runner.process.poll() == 0:
                break
            has_hangup, self._has_hangup = self._has_hangup, False
            status = runner.process.returncode
            # A runner that is still starting has no handler yet, and dies of the signal.
            if status == -signal.SIGHUP or (has_hangup and status is not None):
                return "SIGHUP found no runner to reload"
            if has_hangup:
                runner.process.send_signal(signal.SIGHUP)
            if runner.process.returncode is not None and not runner.has_failed:
                runner.note_failure()
                note("duetime: the runner has stopped; waiting for a change")
            if may_have_changed:
                for path, stamp in runner.stamps.items():
                    if stamp_of(path) != stamp:
                        return f"{path if path.is_dir() else shown_path(str(path))} has changed"
        return None


class _Runner:
    """One child, and the stamps of the files that it has read."""

    def __init__(self, stamps: dict[Path, str]) -> None:
        self.stamps = stamps
        self.is_stopping = self.has_failed = False
        self._unread = b""
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        with theirs:
            # In a session of its own, or Ctrl-C would reach it twice: directly, and through us.
            self.process = subprocess.Popen(
                [sys.executable, *sys.orig_argv[1:]],
                env=os.environ | {DESCRIPTOR: str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    @property
    def exit_status(self) -> int:
        status = 0 if self.has_failed else self.process.returncode
        return status if status >= 0 else 128 - status

    def folders(self) -> set[Path]:
        """Those that hold what it has read so far. An editor may replace a file, so not files."""
        return {path if path.is_dir() else path.parent for path in self.stamps}

    def note_failure(self) -> None:
        """The cure may be a new file, such as a module that could not be imported."""
        self.has_failed = True
        self.listen()
        for folder in {*self.folders(), Path.cwd()}:
            self.stamps.setdefault(folder, stamp_of(folder))

    def stop(self, number: int = signal.SIGTERM) -> None:
        self.is_stopping = True
        self.process.send_signal(number)

    def close(self) -> None:
        """Stop it, and wait while it drains."""
        if not self.is_stopping:
            self.stop()
        while self.process.poll() is None:
            self.listen()  # Or work that imports much could fill the socket, and never finish.
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_TICK_MS / 1000)
        self._socket.close()

    def listen(self) -> None:
        """Learn of the files that it has opened since the last time."""
        with suppress(BlockingIOError):
            while received := self._socket.recv(1 << 16):
                self._unread += received
        *lines, self._unread = self._unread.split(b"\n")
        for name, stamp in map(json.loads, lines):
            self.stamps.setdefault(Path(name), stamp)


def _ticks(runner: _Runner) -> Iterator[bool]:
    """Several a second. Each says whether it is worth comparing the stamps."""
    while True:
        known = len(runner.stamps)
        folders = [folder for folder in runner.folders() if folder.is_dir()]
        # Not recursive, since a project may hold a virtual environment or a great deal of data.
        events = watch(
            *folders or [Path.cwd()],
            recursive=False,
            watch_filter=None,
            debounce=2 * _TICK_MS,
            rust_timeout=_TICK_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        with suppress(FileNotFoundError), closing(events):  # A folder has just been removed.
            for count, changes in enumerate(events):
                # The first tick makes up for the time before the watch began.
                yield bool(changes) or not count
                runner.listen()
                if len(runner.stamps) != known:
                    break


def _named_by(sources: Sequence[str]) -> Iterator[Path]:
    """The sources themselves, which need not exist yet, and the folders of their Lua."""
    for source in sources:
        path = Path(os.path.expanduser(source)).resolve()  # noqa: PTH111 (it never raises)
        yield path
        for lua in LUA_FOLDERS:
            yield from (Path(folder) for folder, _, _ in os.walk(path / lua))
