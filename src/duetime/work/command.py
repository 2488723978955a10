"""Running a program. The firing reaches it as variables and JSON, never as part of the command."""

import json
import os
import re
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from duetime.errors import Problem
from duetime.model.fire import LiveFire
from duetime.model.secrets import Env
from duetime.model.work import Work, WorkFailed, WorkName
from duetime.work.command_io import converse
from duetime.work.command_line import hide_secrets
from duetime.work.command_output import CommandOutput
from duetime.work.outside import (
    fields_of,
    plain_values,
    resolve,
    unset_variables,
    without_password,
)
from duetime.work.process_groups import describe_exit, start_group

_MADE_UP_NAME = re.compile(r"\w+_[0-9a-f]{8}(_\d+)?")
"""As a crontab names its jobs. They keep those names when it is converted."""
# Systems cap the environment's size. What does not fit is still on standard input.
_ROOM_FOR_INPUTS = 64 * 1024
_INPUT_PREFIX = "DUETIME_INPUT_"


class CommandWork(Work):
    def __init__(
        self,
        name: str,
        argv: Sequence[str],
        *,
        cwd: str | None = None,
        env: Mapping[str, str | Env] | None = None,
        stdin: str | None = None,
        user: str | None = None,
    ) -> None:
        """`stdin` takes the place of the JSON. `user` is the only account that may run this."""
        self.name = WorkName("command", name)
        self.argv = list(argv)
        self.cwd = cwd
        self.env = dict(env or {})
        self.stdin = stdin
        self.user = user

    @classmethod
    def in_shell(cls, name: str, line: str, **options: Any) -> Self:
        """As in cron, the shell is the command's own SHELL or /bin/sh, and never the runner's."""
        work = cls(name, [], **options)
        shell = work.env.get("SHELL")
        shell = (shell.read() if isinstance(shell, Env) else shell) or "/bin/sh"
        work.env["SHELL"] = shell
        work.argv = [shell, "-c", line]
        work.shown_as = hide_secrets(line) if _MADE_UP_NAME.fullmatch(name) else None
        return work

    def refusal(self) -> Problem | None:
        if self.user is not None and not is_current_user(self.user):
            return Problem(
                f"{self.name} is a job for the user {self.user}, and this process is not theirs",
                f"duetime never switches user. Give {self.user}'s jobs a file of their own, "
                f"and a runner started as {self.user}.",
                self.position,
            )
        return unset_variables(self.name, self.env.values(), self.position)

    def run(self, fire: LiveFire, inputs: Mapping[str, object]) -> None:
        if refusal := self.refusal():
            raise WorkFailed(f"{refusal.message}. {refusal.fix}")
        fields = fields_of(fire)
        values = plain_values(inputs)
        own = {name: resolve(value) for name, value in self.env.items()}
        stdin = self.stdin
        if stdin is None:
            stdin = json.dumps({"fire": fields, "input": values}) + "\n"

        output = CommandOutput(own[name] for name, v in self.env.items() if isinstance(v, Env))

        def show_so_far() -> None:
            fire.output = output.text() or None

        stop = threading.Event()
        fire.on_cancel(stop.set)
        try:
            process = self._start(_inherited() | own | _variables(fields, values))
            converse(process, _encoded(stdin), stop, output.add, show_so_far)
        finally:
            fire.on_cancel(None)

        text = output.text(is_final=True)
        fire.output = text or None
        if process.returncode or stop.is_set():
            ending = "was stopped" if stop.is_set() else describe_exit(process.returncode)
            last_line = text.rstrip().rpartition("\n")[2][-200:]
            raise WorkFailed(f"{self.name} {ending}" + (f": {last_line}" if last_line else ""))

    def _start(self, env: dict[str, str]) -> subprocess.Popen[bytes]:
        folder = self._folder()
        try:
            return start_group(
                [_encoded(argument) for argument in self.argv],
                cwd=folder and _encoded(folder),
                env={_encoded(name): _encoded(text) for name, text in env.items()},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            if folder and error.filename == _encoded(folder):
                cause, fix = f"cannot enter the folder {folder!r}", "Create it, or change cwd."
            else:
                cause = f"cannot start {self.argv[0]!r}"
                fix = "Check the program's path, its permissions and PATH."
            raise WorkFailed(f"{self.name} {cause}: {error.strerror}. {fix}") from None

    def _folder(self) -> str | None:
        if self.cwd is None:
            return None
        folder = os.path.expanduser(self.cwd)  # noqa: PTH111 (pathlib's raises for an unknown home)
        # Service accounts and containers often have no home, and cron runs their jobs anyway.
        return None if self.cwd == "~" and not Path(folder).is_dir() else folder


def is_current_user(user: str) -> bool:
    import pwd

    try:
        return pwd.getpwnam(user).pw_uid == os.geteuid()
    except KeyError:
        return False


def _encoded(text: str) -> bytes:
    """In the locale's encoding, or in UTF-8 where that is too narrow."""
    try:
        return os.fsencode(text)
    except UnicodeEncodeError:
        return text.encode(errors="surrogateescape")


def _inherited() -> dict[str, str]:
    env = {name: text for name, text in os.environ.items() if not name.startswith(_INPUT_PREFIX)}
    env.pop("DUETIME_NOTIFY", None)
    if "DUETIME_DB" in env:
        env["DUETIME_DB"] = without_password(env["DUETIME_DB"])
    return env


def _variables(fields: Mapping[str, object], inputs: Mapping[str, object]) -> dict[str, str]:
    variables = {
        f"DUETIME_{'FIRE_ID' if name == 'id' else name.upper()}": _as_text(value)
        for name, value in fields.items()
    }
    room = _ROOM_FOR_INPUTS
    for name, value in inputs.items():
        text = _as_text(value)
        size = len(name) + len(text.encode(errors="replace"))
        if size <= room and "\0" not in text:
            variables[_INPUT_PREFIX + re.sub(r"[^A-Z0-9]", "_", name.upper())] = text
            room -= size
    return variables


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)
