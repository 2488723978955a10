"""Telling systemd how a foreground runner is, by the protocol of sd_notify(3)."""

import math
import os
import socket
import threading
import time
from typing import Self

from duetime.durations import SECOND
from duetime.engine.log import log
from duetime.engine.runner import Runner
from duetime.errors import printable, worded
from duetime.monitoring.progress import Progress
from duetime.plurals import counted

_VARIABLES = ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")
_STATUS_POLL = _SEND_TIMEOUT = 1.0
_LONGEST_STATUS = 500
"""systemd drops a message that is longer than PIPE_BUF, whatever else is in it."""


class Systemd:
    """Outside its block, or without NOTIFY_SOCKET, it sends nothing."""

    def __init__(self, runner: Runner, *, once: bool) -> None:
        self._runner, self._once = runner, once
        self._progress = Progress(runner)
        self._variables: dict[str, str] = {}
        self._status = self._refusal = ""
        self._has_warned = False
        self._has_ended = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="duetime-systemd", daemon=True)

    def __enter__(self) -> Self:
        """Take the variables, or a command could speak for the service, or be asked to."""
        self._variables = {name: os.environ.pop(name) for name in _VARIABLES if name in os.environ}
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()
        if self._thread.is_alive():
            self._thread.join()
        os.environ.update(self._variables)

    def started(self) -> None:
        """Even with the database away, or systemd would time the start out, again and again."""
        if self._variables.get("NOTIFY_SOCKET"):
            self._send_with_status("READY=1")
            self._thread.start()

    def reloading(self) -> None:
        now = time.clock_gettime_ns(time.CLOCK_MONOTONIC) // 1000
        self._send("RELOADING=1", f"MONOTONIC_USEC={now}")

    def reloaded(self, refusal: str = "") -> None:
        """A reload that was refused ends in READY too, since the service carries on."""
        self._refusal = refusal
        self._send_with_status("READY=1")

    def stopping(self) -> None:
        self._send("STOPPING=1", "STATUS=Stopping")

    def _watch(self) -> None:
        interval, ping_at = self._ping_interval(), time.monotonic()
        while not self._has_ended.is_set():
            stuck = None if self._once else self._progress.stuck_service()
            if interval < math.inf and (now := time.monotonic()) >= ping_at:
                ping_at = now + interval
                if not stuck:
                    self._send("WATCHDOG=1")
            if not self._runner.should_stop.is_set() and self._describe() != self._status:
                self._send_with_status()
            until_ping = ping_at - time.monotonic() if interval < math.inf else math.inf
            self._has_ended.wait(min(until_ping, _STATUS_POLL))

    def _ping_interval(self) -> float:
        """In seconds. Infinite if the watchdog is off, or watches another process."""
        ours, timeout = str(os.getpid()), self._variables.get("WATCHDOG_USEC", "")
        if timeout.isdecimal() and self._variables.get("WATCHDOG_PID", ours) == ours:
            return int(timeout) / SECOND / 2 or math.inf
        return math.inf

    def _describe(self) -> str:
        runner = self._runner
        if error := runner.outage.error:
            return "Nothing can fire: " + worded(error, "page")
        if not self._once and (stuck := self._progress.stuck_service()):
            return f"The {stuck} is stuck"
        running = f"Running {counted(len(runner.context.model.schedules), 'schedule')}"
        return f"{running}. The last reload failed: {self._refusal}" if self._refusal else running

    def _send_with_status(self, *fields: str) -> None:
        self._status = status = self._describe()
        # One line, since the next would be read as another field.
        self._send(*fields, "STATUS=" + printable(status.partition("\n")[0])[:_LONGEST_STATUS])

    def _send(self, *fields: str) -> None:
        if not (name := self._variables.get("NOTIFY_SOCKET")):
            return
        address = "\0" + name[1:] if name.startswith("@") else name
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.settimeout(_SEND_TIMEOUT)
                sender.connect(address)
                sender.send("\n".join(fields).encode(errors="replace"))
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                log.warning("could not notify systemd at %s: %s", printable(name), error)
