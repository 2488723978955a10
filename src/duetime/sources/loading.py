"""What a source is, and loading each kind into an app exactly once."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from duetime.errors import Advice, DefinitionError, Position, Problem
from duetime.model.registry import Registry
from duetime.sources.call_sites import CallSite, shown_path
from duetime.sources.modules import import_file, import_reference
from duetime.sources.python import Declarations
from duetime.sources.text import list_folder, no_such_source, read_source

_A = TypeVar("_A", bound=Declarations)

LUA_FOLDERS = ("global_logic", "object_logic")
_KINDS = (".py", ".sched", ".crontab")


class _Found(NamedTuple):
    """What sources hold, with their Python imported and nothing else read yet."""

    apps: list[Declarations]
    paths: list[Path]
    problems: list[Problem]


class LoadingDeclarations(Declarations):
    def load(self, source: str | os.PathLike[str]) -> None:
        """Add a .sched, .crontab or .py file, a folder of them, or "module:app".

        A relative path is looked for in the working directory, then beside the calling file.
        """
        # A source that is not there raises at once. Problems inside one are kept in the registry.
        found = _Found([], [], [])
        _find(os.fspath(source), Path(CallSite().filename).parent, found)
        _load(self, found)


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
    elif _kind(path) in _KINDS:
        _find_in_file(path, found)
    else:
        raise DefinitionError(
            "this is not a .py, .sched or .crontab file",
            "Rename it, or give a crontab of any name "
            + Advice("to app.load_crontab.", cli="with --crontab."),
            Position(source),
        )


def _find_in_folder(folder: Path, found: _Found) -> None:
    files = list(_own_files(folder))
    for file in files:
        _find_in_file(file, found)
    if any((folder / name).is_dir() for name in LUA_FOLDERS):
        found.paths.append(folder)
    elif not files:
        cause = "the folder has no .py, .sched or .crontab file of its own"
        fix = "Folders inside it are not searched: name them too."
        found.problems.append(Problem(cause, fix, Position(str(folder)), warning=True))


def _own_files(folder: Path) -> Iterator[Path]:
    for entry in list_folder(folder):
        name, kind = entry.name, entry.suffix.lower()
        is_test = name == "conftest.py" or (name.startswith("test_") and kind == ".py")
        if kind in _KINDS and not (is_test or name.startswith(".") or entry.is_dir()):
            yield entry


def _find_in_file(path: Path, found: _Found) -> None:
    if _kind(path) != ".py":
        found.paths.append(path)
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


def _kind(path: Path) -> str:
    return ".crontab" if path.name == "crontab" else path.suffix.lower()


def _load(app: Declarations, found: _Found) -> None:
    for other in found.apps:
        if other is not app and other not in app._absorbed:
            app._absorbed.append(other)
            app._absorb(other)
    for problem in found.problems:
        app._registry.add_problem(problem)
    for path in found.paths:
        if (real := path.resolve()) in app._loaded:
            continue
        app._loaded.add(real)
        try:
            if path.is_dir():
                app._load_lua(path)
            else:
                app._registry.merge(_read(path), source=real)
        except DefinitionError as error:
            app._keep(error, Position(str(path)))


def _read(path: Path) -> Registry:
    registry = Registry()
    if _kind(path) == ".sched":
        from duetime.sources.sched import declare_sched

        declare_sched(registry, read_source(path), path)
    else:
        from duetime.sources.crontab import load_crontab

        load_crontab(registry, path, system=False)
    return registry
