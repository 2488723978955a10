"""What a source is, and loading each kind into an app exactly once."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Self, TypeVar, cast

from duetime.errors import Advice, DefinitionError, Position, Problem
from duetime.sources.call_sites import CallSite, shown_path
from duetime.sources.files import KINDS, Files, add_crontab, is_cron_folder, kind_of
from duetime.sources.modules import import_file, import_reference
from duetime.sources.python import Declarations
from duetime.sources.text import no_such_source

_A = TypeVar("_A", bound="LoadingDeclarations")


class _Found(NamedTuple):
    """What sources hold, with their Python imported and nothing else read yet."""

    apps: list[Declarations]
    files: list[Files]
    problems: list[Problem]


class LoadingDeclarations(Declarations, ABC):
    def __init__(self) -> None:
        super().__init__()
        self._files: dict[Files, None] = {}
        """What a reload reads again, as an ordered set."""
        self._lua_folders: set[Path] = set()
        self._absorbed: list[Declarations] = []

    def load(self, source: str | os.PathLike[str]) -> None:
        """Add a .sched, .crontab or .py file, a folder of them, or "module:app".

        A relative path is looked for in the working directory, then beside the calling file.
        """
        # A source that is not there raises at once. Problems inside one are kept in the registry.
        found = _Found([], [], [])
        _find(os.fspath(source), Path(CallSite().filename).parent, found)
        _load(self, found)

    def _load_crontab(self, path: Path, system: bool) -> None:
        if os.path.exists(path) and not (path.is_file() or path.is_dir()):  # noqa: PTH110
            # A pipe, as from <(crontab -l), would be empty the second time. Its jobs stay.
            add_crontab(self._registry, path, system=system)
        else:
            _load(self, _Found([], [Files.at(path, system=bool(system))], []))

    @abstractmethod
    def _load_lua(self, folder: Path) -> None:
        """Load a folder that has global_logic/ or object_logic/."""

    def _absorb(self, other: Self) -> None:
        """Take in the declarations of another app that a source holds."""
        self._registry.merge(other._registry)
        self._files |= other._files
        self._lua_folders |= other._lua_folders


def load_sources(sources: Sequence[str], new_app: Callable[[], _A], first: _A | None = None) -> _A:
    """The `first` app, or the first in the sources, or a new one, holding what all of them declare.

    Whatever is wrong with them is raised when its registry is built.
    """
    found = _Found([first] if first else [], [], [])
    for source in sources:
        try:
            _find(source, Path(), found)
        except DefinitionError as error:
            found.problems.extend(error.problems)
    app = cast(_A, found.apps[0]) if found.apps else new_app()
    _load(app, found)
    return app


def _find(source: str, beside: Path, found: _Found) -> None:
    if not source or "\0" in source:
        raise DefinitionError(f"{source!r} is not a source", "Name a file, a folder or module:app.")
    given = Path(os.path.expanduser(source))  # noqa: PTH111 (unlike Path's, it never raises)
    path = next(filter(os.path.exists, (given, Path(shown_path(str(beside / given))))), None)
    if path is None:
        if ":" not in given.name:
            raise no_such_source(given)
        found.apps.append(_named_app(source))
    elif path.is_dir():
        _find_in_folder(path, found)
    elif kind_of(path) in KINDS:
        _find_in_file(path, found)
    else:
        raise DefinitionError(
            "this is not a .py, .sched or .crontab file",
            "Rename it, or give a crontab of any name "
            + Advice("to app.load_crontab.", cli="with --crontab."),
            Position(source),
        )


def _find_in_folder(folder: Path, found: _Found) -> None:
    files = Files.at(folder, system=True if is_cron_folder(folder) else None)
    for file in files.python_files():
        _find_in_file(file, found)
    found.files.append(files)


def _find_in_file(path: Path, found: _Found) -> None:
    if kind_of(path) != ".py":
        found.files.append(Files.at(path))
        return
    try:
        members = vars(import_file(path)).values()
    except DefinitionError as error:
        found.problems.extend(error.problems)
    else:
        # Not isinstance, which would wake lazy proxies such as Django's settings.
        found.apps.extend(member for member in members if issubclass(type(member), Declarations))


def _named_app(reference: str) -> Declarations:
    wanted = "the variable that holds App()"
    app = import_reference(reference, Path.cwd(), Position(reference), wanted)
    if not isinstance(app, Declarations):
        cause = f"this is a {type(app).__name__}, not a duetime App"
        raise DefinitionError(cause, f"Name {wanted}.", Position(reference))
    return app


def _load(app: LoadingDeclarations, found: _Found) -> None:
    for other in found.apps:
        if other is not app and other not in app._absorbed:
            app._absorbed.append(other)
            app._absorb(cast(LoadingDeclarations, other))
    app._registry.add_problems(found.problems)
    for files in found.files:
        app._files[files] = None
        files.read_into(app._registry)
        if files.has_lua and (real := files.path.resolve()) not in app._lua_folders:
            app._lua_folders.add(real)
            try:
                app._load_lua(files.path)
            except DefinitionError as error:
                app._registry.add_problems(error.problems, Position(str(files.path)))
