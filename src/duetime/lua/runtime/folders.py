"""The Lua files under source folders, read once, so that later edits wait for a reload."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from duetime.errors import DefinitionError, Position, Problem
from duetime.model.problems import declared_twice
from duetime.sources.call_sites import shown_path
from duetime.sources.text import list_folder, read_source

GLOBAL_LOGIC = "global_logic/"
OBJECT_LOGIC = "object_logic/"
PACKAGES = "packages/"

_DEEPEST = 32


class LuaFile(NamedTuple):
    shown: str
    """Its path as the user would type it."""
    text: str


class Snapshot(NamedTuple):
    files: dict[str, LuaFile]
    """By path from the source folder, such as global_logic/cleanup.lua."""
    problems: list[Problem]


def read_folders(roots: Iterable[Path]) -> Snapshot:
    files: dict[str, LuaFile] = {}
    problems: list[Problem] = []
    for root in roots:
        tops = [root / top for top in (GLOBAL_LOGIC, OBJECT_LOGIC, PACKAGES)]
        if not any(map(os.path.isdir, tops[:2])):
            cause = "the folder no longer has global_logic/ or object_logic/"
            problems.append(Problem(cause, "Put them back.", Position(shown_path(str(root)))))
        for top in filter(os.path.isdir, tops):
            for path in _walk(top, [root.resolve(), top.resolve()], (), problems):
                name, shown = path.relative_to(root).as_posix(), shown_path(str(path))
                try:
                    file = LuaFile(shown, read_source(shown))
                except DefinitionError as error:
                    problems += error.problems
                    continue
                if (first := files.setdefault(name, file)) is not file:
                    problems.append(declared_twice(name, Position(first.shown), Position(shown)))
    return Snapshot(dict(sorted(files.items())), problems)


def _walk(
    folder: Path, bounds: list[Path], above: tuple[Path, ...], problems: list[Problem]
) -> Iterator[Path]:
    real, place = folder.resolve(), Position(str(folder))
    if real in above:
        return  # A link to a folder that holds it.
    if len(above) > _DEEPEST:
        problems.append(Problem(f"folders nest at most {_DEEPEST} deep", "Move it up.", place))
        return
    try:
        entries = list_folder(folder)
    except DefinitionError as error:
        problems += error.problems
        return
    for entry in entries:
        is_module = entry.suffix.lower() == ".lua" and entry.is_file()
        if entry.name.startswith(".") or not (is_module or entry.is_dir()):
            continue
        if not any(map(entry.resolve().is_relative_to, bounds)):
            cause, fix = "this link leaves the source folder, so it is not read", "Copy it in."
            problems.append(Problem(cause, fix, Position(str(entry)), warning=True))
        elif not entry.name.isprintable():
            cause = f"the name {entry.name!r} has an unprintable character"
            problems.append(Problem(cause, "Rename it.", place))
        elif is_module:
            yield entry
        else:
            yield from _walk(entry, bounds, (*above, real), problems)
