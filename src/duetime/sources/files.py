"""Sources that are data, which unlike Python can be read again."""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from duetime.errors import DefinitionError, Position, Problem
from duetime.model.registry import Registry
from duetime.sources.text import list_folder, read_source

LUA_FOLDERS = ("global_logic", "object_logic")
KINDS = (".py", ".sched", ".crontab")


class Files(NamedTuple):
    """A file or a folder that was named as a source."""

    given: Path
    absolute: Path
    """With its links unresolved, so that a reload follows one that a deploy has moved."""
    system: bool | None
    """For crontabs of any name, whether they have a user column. None if names tell the kinds."""

    @classmethod
    def at(cls, path: Path, *, system: bool | None = None) -> Self:
        return cls(path, path.absolute(), system)

    @property
    def path(self) -> Path:
        """As it was given, unless the working directory has changed since."""
        with suppress(OSError):
            if self.given.absolute() == self.absolute:
                return self.given
        return self.absolute

    @property
    def has_lua(self) -> bool:
        return self.system is None and _has_lua(self.path)

    def python_files(self) -> list[Path]:
        if self.system is None and self.path.is_dir():
            return [file for file in _own_files(self.path) if kind_of(file) == ".py"]
        return []

    def read_into(self, registry: Registry) -> None:
        """Its schedule files and crontabs, and their problems."""
        path = self.path
        is_folder, real = os.path.isdir(path), os.path.realpath(path)  # noqa: PTH112 (never raises)
        if self.system is not None:
            # Each call of load_crontab reads its file, which may have been rewritten in between.
            key = real if is_folder else object()
            _take(registry, path, key, partial(add_crontab, system=self.system))
        elif is_folder:
            for file in _take_listing(registry, path):
                _take(registry, file, os.path.realpath(file), _read_file)
        else:
            _take(registry, path, real, _read_file)


def kind_of(path: Path) -> str:
    return ".crontab" if path.name == "crontab" else path.suffix.lower()


def is_cron_folder(folder: Path) -> bool:
    """One such as /etc/cron.d, unless all that it holds is sources of our own kinds."""
    if not folder.absolute().name.endswith("cron.d") or _has_lua(folder):
        return False
    ours = set(_own_files(folder))
    others = (entry for entry in list_folder(folder) if entry not in ours and entry.is_file())
    return not ours or any("." not in entry.name for entry in others)


def add_crontab(registry: Registry, path: Path, *, system: bool) -> None:
    from duetime.sources.crontab.jobs import load_crontab

    load_crontab(registry, path, system)


def _has_lua(folder: Path) -> bool:
    return any(os.path.isdir(folder / name) for name in LUA_FOLDERS)  # noqa: PTH112


def _own_files(folder: Path) -> Iterator[Path]:
    for entry in list_folder(folder):
        name, kind = entry.name, entry.suffix.lower()
        is_test = name == "conftest.py" or (name.startswith("test_") and kind == ".py")
        if kind in KINDS and not (is_test or name.startswith(".") or entry.is_dir()):
            yield entry


def _take_listing(registry: Registry, folder: Path) -> list[Path]:
    """The folder's files that are data. What is wrong with the folder goes to the registry."""
    files: list[Path] = []

    def list_files(own: Registry, folder: Path) -> None:
        files.extend(_own_files(folder))
        if not files and not _has_lua(folder):
            cause = "the folder has no .py, .sched or .crontab file of its own"
            fix = "Folders inside it are not searched: name them too."
            own.add_problem(Problem(cause, fix, Position(str(folder)), warning=True))

    _take(registry, folder, object(), list_files)
    return [file for file in files if kind_of(file) != ".py"]


def _take(
    registry: Registry, path: Path, key: Hashable, read: Callable[[Registry, Path], None]
) -> None:
    if registry.has_source(key):
        return
    own = Registry()
    try:
        read(own, path)
    except DefinitionError as error:
        own.add_problems(error.problems, Position(str(path)))
    registry.merge(own, source=key)


def _read_file(registry: Registry, path: Path) -> None:
    if kind_of(path) == ".crontab":
        add_crontab(registry, path, system=False)
    else:
        from duetime.sources.sched import declare_sched

        declare_sched(registry, read_source(path), path)
