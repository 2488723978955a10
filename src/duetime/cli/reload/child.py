"""The runner's side: it names each source file as it opens it, and stops if it is orphaned."""

import json
import os
import signal
import site
import socket
import sys
import sysconfig
import threading
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import duetime
from duetime.cli.reload.stamps import SUFFIXES, stamp_of

DESCRIPTOR = "DUETIME_RELOAD_DESCRIPTOR"


def join_supervisor() -> bool:
    """False if this process has none."""
    if (descriptor := os.environ.pop(DESCRIPTOR, None)) is None:
        return False
    supervisor = socket.socket(fileno=int(descriptor))
    supervisor.set_inheritable(False)
    # Bytecode is trusted by its source's size and whole second, which a quick edit may not change.
    sys.dont_write_bytecode = True
    sys.addaudithook(reporter := _Reporter(supervisor))
    for file in imported_files():
        reporter.report(file)
    threading.Thread(target=_stop_when_orphaned, args=[supervisor], daemon=True).start()
    return True


def imported_files() -> list[str]:
    """The project's own. Django imports them before any command begins."""
    files = (
        vars(module).get("__file__")
        for module in list(sys.modules.values())
        if type(module) is ModuleType
    )
    libraries = _libraries()
    return [file for file in files if file and not any(map(Path(file).is_relative_to, libraries))]


def _libraries() -> list[str]:
    return [
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        *duetime.__path__,
    ]


class _Reporter:
    """Unlike `sys.modules`, an audit hook sees late imports, failed ones and schedule files."""

    def __init__(self, supervisor: socket.socket) -> None:
        self._supervisor = supervisor
        self._seen: set[Path] = set()
        self._libraries = _libraries()

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            # An error here would be raised by the open() that is being audited.
            with suppress(OSError, TypeError, ValueError):
                self.report(os.fsdecode(arguments[0]))

    def report(self, name: str) -> None:
        file = Path(source_from_cache(name) if name.endswith(".pyc") else name).absolute()
        if file.suffix.lower() not in SUFFIXES or file in self._seen:
            return
        self._seen.add(file)
        if not any(map(file.is_relative_to, self._libraries)):
            # Stamped before it is read, so that no later change can be missed.
            line = json.dumps([str(file.resolve()), stamp_of(file)])
            self._supervisor.sendall(f"{line}\n".encode())


def _stop_when_orphaned(supervisor: socket.socket) -> None:
    with suppress(OSError):
        supervisor.recv(1)  # It never writes, so this returns when it has died.
    os.kill(os.getpid(), signal.SIGTERM)
