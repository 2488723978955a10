"""Settings from the environment, and from `[tool.duetime]` in the nearest pyproject.toml."""

import os
import sys
from pathlib import Path
from typing import Any

from duetime.errors import UsageError, did_you_mean
from duetime.store import DEFAULT_POOL_SIZE

_KEYS = {
    "db": (str, "text"),
    "source": (str, "text or a list of texts"),
    "migrate": (bool, "true or false"),
    "pool_size": (int, "a whole number"),
}
_OFF = ("0", "false", "no", "off")


def configured_database() -> tuple[str, Path]:
    """A path or URL, and the folder that a relative path starts from."""
    if from_environment := os.environ.get("DUETIME_DB"):
        return from_environment, Path()
    folder, table = _project_table()
    return (table["db"], folder) if "db" in table else ("duetime.db", Path())


def configured_sources() -> list[str]:
    if from_environment := os.environ.get("DUETIME_SOURCE"):
        return _split_sources(from_environment)
    folder, table = _project_table()
    sources = table.get("source", [])
    sources = [sources] if isinstance(sources, str) else sources
    return [_source_in(folder, source) for source in sources]


def configured_to_migrate() -> bool:
    if from_environment := os.environ.get("DUETIME_MIGRATE"):
        return from_environment.lower() not in _OFF
    return bool(_project_table()[1].get("migrate", True))


def configured_pool_size() -> int:
    if text := os.environ.get("DUETIME_POOL_SIZE", "").strip():
        return checked_pool_size(int(text) if text.isdecimal() else text, "DUETIME_POOL_SIZE")
    size = _project_table()[1].get("pool_size", DEFAULT_POOL_SIZE)
    return checked_pool_size(size, "pool_size in [tool.duetime]")


def checked_pool_size(size: object, place: str) -> int:
    if type(size) is not int or not 4 <= size <= 10_000:
        raise UsageError(f"{place} must be a whole number from 4 to 10,000, not {size!r:.50}")
    return size


def _split_sources(text: str) -> list[str]:
    """On commas, and on the PATH separator unless it is the colon of module:app."""
    sources = []
    for part in filter(None, map(str.strip, text.split(","))):
        paths = part.split(os.pathsep)
        sources += paths if Path(paths[-1]).exists() else [part]
    return list(filter(None, sources))


def _source_in(folder: Path, source: str) -> str:
    """A project's source, as it is named from here. For module:app, its folder joins the path."""
    path = folder / source
    if ":" not in source or path.exists():
        return os.path.relpath(path)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return source


def _project_table() -> tuple[Path, dict[str, Any]]:
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (file := folder / "pyproject.toml").is_file():
            return folder, _read_table(file)
    return here, {}


def _read_table(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        if "duetime" not in text:
            return {}
        import tomllib

        table: dict[str, Any] = dict(tomllib.loads(text).get("tool", {}).get("duetime", {}))
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"{file} cannot be read: {error}") from None
    for key, value in table.items():
        if key not in _KEYS:
            advice = did_you_mean(key, _KEYS) or f"The keys are {', '.join(_KEYS)}."
            raise UsageError(f"{file}: [tool.duetime] has no key {key!r}. {advice}")
        values = value if key == "source" and isinstance(value, list) else [value]
        kind, in_words = _KEYS[key]
        if not all(type(each) is kind for each in values):
            raise UsageError(f"{file}: {key} in [tool.duetime] must be {in_words}")
    return table
