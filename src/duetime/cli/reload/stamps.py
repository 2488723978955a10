"""Telling whether a source has changed."""

from pathlib import Path

SUFFIXES = (".py", ".sched", ".crontab", ".lua")


def stamp_of(path: Path) -> str:
    """It changes when a file does, or when a folder gains or loses a source file."""
    try:
        if path.name.endswith("cron.d") and path.is_dir():  # Its files have no suffix.
            files = (each for each in path.iterdir() if "." not in each.name or _is_source(each))
            return "/".join(sorted(f"{file.name} {stamp_of(file)}" for file in files))
        if path.is_dir():
            return "/".join(sorted(entry.name for entry in path.iterdir() if _is_source(entry)))
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_mtime_ns} {status.st_size}"


def _is_source(file: Path) -> bool:
    """Editors' locks and backups are hidden, or have suffixes of their own."""
    return file.suffix.lower() in SUFFIXES and not file.name.startswith(".")
