"""Importing users' Python, once, and saying where it went wrong."""

import importlib
import importlib.util
import linecache
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.machinery import SourceFileLoader
from itertools import count
from pathlib import Path
from types import ModuleType

from duetime.errors import DefinitionError, Position, Problem, did_you_mean
from duetime.model.problems import placed
from duetime.sources.call_sites import shown_path
from duetime.sources.text import whole_line
from duetime.work.signatures import without_bytecode

_STANDARD_LIBRARY = str(Path(os.__file__).parent)
_OURS = str(Path(__file__).parents[1]) + os.sep
_GUARD_IT = 'Sources are imported. Put a script\'s own steps under if __name__ == "__main__":'

_IS_IMPORTING = ContextVar("duetime_is_importing", default=False)


def refuse_runner_while_importing() -> None:
    """Or a command that only looks at a source, such as `check`, would run its work."""
    if _IS_IMPORTING.get():
        raise DefinitionError("this starts a runner while the source is being loaded", _GUARD_IT)


def import_file(path: Path) -> ModuleType:
    """The module in this file. A failure raises `DefinitionError`, as in all of this module."""
    file = path.resolve()
    with _importing(str(path), Position(str(path))):
        _add_to_path(file.parent)
        module = _already_imported(file) or _import_from_package(file) or _execute(file)
        # Or a sibling that imports it by name would run it, and its declarations, again.
        if _is_free(file):
            sys.modules[file.stem] = module
        return module


def import_reference(
    reference: str, folder: Path, position: Position, wanted: str = "a function that it defines"
) -> object:
    """What "module:name" or "file.py:name" refers to, looked for in `folder` too."""
    home, _, attributes = reference.rpartition(":")
    if not (home and all(part.isidentifier() for part in attributes.split("."))):
        fix = 'Write the module, a colon and the name, as in "billing.jobs:charge".'
        raise DefinitionError(f"{reference!r} does not name something in a module", fix, position)
    beside = folder / (home if home.endswith(".py") else f"{home}.py")
    found: object
    if os.path.isfile(beside):  # noqa: PTH113 (unlike Path's, it never raises)
        found = import_file(Path(shown_path(str(beside))))
    else:
        with _importing(home, position):
            _add_to_path(folder)
            _add_to_path(Path.cwd())
            found = importlib.import_module(home)
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            hint = did_you_mean(attribute, (name for name in dir(found) if name[:2] != "__"))
            fix = hint or f"After the colon, name {wanted}."
            raise DefinitionError(f"{home} has no {attributes}", fix, position)
        found = getattr(found, attribute)
    return found


def _add_to_path(folder: Path) -> None:
    if str(folder) not in sys.path:
        # Behind the standard library, so that a user's calendar.py or email.py breaks nothing.
        standard = [
            index
            for index, entry in enumerate(sys.path)
            if entry == _STANDARD_LIBRARY or str(entry).endswith("lib-dynload")
        ]
        sys.path.insert(max(standard, default=-1) + 1, str(folder))
    importlib.invalidate_caches()


def _already_imported(file: Path) -> ModuleType | None:
    for module in list(sys.modules.values()):
        # Not getattr, which would wake lazy modules.
        origin = vars(module).get("__file__") if type(module) is ModuleType else None
        if origin and origin.endswith(file.name) and Path(origin).resolve() == file:
            return module
    return None


def _import_from_package(file: Path) -> ModuleType | None:
    """Under its dotted name, so that its relative imports work."""
    root = file.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root = root.parent
    parts = file.relative_to(root).with_suffix("").parts
    if len(parts) == 1 or not file.stem.isidentifier():
        return None
    _add_to_path(root)
    if _origin(parts[0]) != root / parts[0] / "__init__.py":
        return None
    return importlib.import_module(".".join(parts).removesuffix(".__init__"))


def _execute(file: Path) -> ModuleType:
    name = file.stem
    if not _is_free(file):
        spares = (f"_duetime_source_{number}" for number in count(1))
        name = next(spare for spare in spares if spare not in sys.modules)
    loader = SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        sys.modules.pop(name, None)
        raise
    return module


def _is_free(file: Path) -> bool:
    name = file.stem
    if name in sys.modules or name in sys.stdlib_module_names or "." in name:
        return False
    return _origin(name) in (None, file)


def _origin(name: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:
        return None
    return Path(spec.origin).resolve() if spec and spec.origin else None


@contextmanager
def _importing(what: str, fallback: Position) -> Iterator[None]:
    token = _IS_IMPORTING.set(True)
    try:
        with without_bytecode():
            yield
    except (Exception, SystemExit) as error:
        raise DefinitionError.of(_problems(error, what, fallback)) from error
    finally:
        _IS_IMPORTING.reset(token)


def _problems(error: BaseException, what: str, fallback: Position) -> list[Problem]:
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        line = (error.text or "").rstrip("\r\n")
        place = Position(shown_path(error.filename), error.lineno, error.offset or 1, 1, line)
        return [Problem(f"{type(error).__name__}: {error.msg}", "", place)]
    place = _deepest_user_line(error) or fallback
    if isinstance(error, DefinitionError):
        return placed(error.problems, place)
    fix = ""
    if isinstance(error, SystemExit):
        fix = _GUARD_IT
    elif isinstance(error, ModuleNotFoundError):
        fix = "Check the spelling, and that it is installed or lies beside the source."
    return [Problem(f"importing {what} raised {type(error).__name__}: {error}", fix, place)]


def _deepest_user_line(error: BaseException) -> Position | None:
    place, step = None, error.__traceback__
    while step:
        file, line = step.tb_frame.f_code.co_filename, step.tb_lineno
        is_library = "site-packages" in file or file.startswith((_STANDARD_LIBRARY, _OURS, "<"))
        if not is_library:
            linecache.checkcache(file)
            place = whole_line(shown_path(file), line, linecache.getline(file, line).rstrip())
        step = step.tb_next
    return place
