"""Feeding a command and reading from it until it ends, or is told to."""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from duetime.work.process_groups import Process, kill_group, release_group, signal_group

_SECONDS_TO_CLEAN_UP = 2.0
_GLANCE = 0.05
"""Seconds between looks at whether the command has ended, or must."""
_SECONDS_BETWEEN_REPORTS = 0.5
_CHUNK = 1 << 16
_LARGEST_PIPE = 1 << 20


def converse(
    process: Process,
    stdin: bytes,
    stop: threading.Event,
    on_output: Callable[[bytes], None],
    report: Callable[[], None],
) -> None:
    """Returns once the process has ended. Meanwhile it calls `report` now and then."""
    pipes = _Pipes(process, stdin, on_output)
    reported_at = time.monotonic()
    try:
        while process.poll() is None and not stop.is_set():
            pipes.pump()
            if time.monotonic() - reported_at >= _SECONDS_BETWEEN_REPORTS:
                report()
                reported_at = time.monotonic()
        if stop.is_set():
            signal_group(process, signal.SIGTERM)
            deadline = time.monotonic() + _SECONDS_TO_CLEAN_UP
            while (pipes.reading or process.poll() is None) and time.monotonic() < deadline:
                pipes.pump()
    finally:
        if stop.is_set() or process.poll() is None:
            kill_group(process)
        else:
            release_group(process)
        pipes.finish()


class _Pipes:
    def __init__(self, process: Process, stdin: bytes, on_output: Callable[[bytes], None]) -> None:
        assert process.stdin and process.stdout
        self._process = process
        self._in, self._out = process.stdin, process.stdout
        self._unsent = memoryview(stdin)
        self._on_output = on_output
        self._selector = selectors.PollSelector()
        for pipe, event in ((self._in, selectors.EVENT_WRITE), (self._out, selectors.EVENT_READ)):
            os.set_blocking(pipe.fileno(), False)
            self._selector.register(pipe, event)

    @property
    def reading(self) -> bool:
        return not self._out.closed

    def pump(self) -> None:
        """Move what can be moved, waiting only briefly."""
        if not self._selector.get_map():
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_GLANCE)
            return
        for key, _ in self._selector.select(_GLANCE):
            if key.fileobj is self._in:
                self._write()
            else:
                self._read()

    def finish(self) -> None:
        """Take what is already written. Something left in the background may write for ever."""
        self._in.close()
        for _ in range(_LARGEST_PIPE // _CHUNK):
            if not (self.reading and self._read()):
                break
        if self.reading:
            # Closing the pipe would kill that process with SIGPIPE at its next line.
            threading.Thread(
                target=_discard, args=(self._out,), name="duetime-leftover-output", daemon=True
            ).start()

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._in.fileno(), self._unsent[:_CHUNK]) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unsent = self._unsent[:0]
        if not self._unsent:
            self._close(self._in)

    def _read(self) -> bool:
        try:
            chunk = os.read(self._out.fileno(), _CHUNK)
        except BlockingIOError:
            return False
        self._on_output(chunk)
        if not chunk:
            self._close(self._out)
        return bool(chunk)

    def _close(self, pipe: IO[bytes]) -> None:
        self._selector.unregister(pipe)
        pipe.close()


def _discard(pipe: IO[bytes]) -> None:
    os.set_blocking(pipe.fileno(), True)
    with pipe:
        while pipe.read(_CHUNK):
            pass
