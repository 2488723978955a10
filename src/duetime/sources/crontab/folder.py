"""Which files of a folder such as /etc/cron.d count, by the rules of Debian's cron."""

import os
import re
import stat
from pathlib import Path

from duetime.errors import Position, Problem, printable
from duetime.sources.text import list_folder

_NAME = re.compile(r"[A-Za-z0-9_-]+")
_LEFTOVER = re.compile(r"^[.#]|(?:~|\.rpm(?:save|orig|new)|\.(?:dpkg|ucf)-\w+)$")


def crontabs_in(folder: Path) -> tuple[list[Path], list[Problem]]:
    """The files that count, in order of name, and a warning for each of the others."""
    files, warnings = [], []
    for entry in list_folder(folder):
        if objection := _objection_to_name(entry.name) or _objection_to_file(entry):
            cause, fix = objection
            place = Position(printable(str(entry)))
            warnings.append(Problem(f"passed over, since {cause}", fix, place, warning=True))
        else:
            files.append(entry)
    if not files:
        fix = "Check that it is the folder you meant."
        place = Position(str(folder))
        warnings.append(Problem("the folder has no crontab to read", fix, place, warning=True))
    return files, warnings


def _objection_to_name(name: str) -> tuple[str, str] | None:
    if _LEFTOVER.search(name):
        return "it is hidden, or a backup", "cron does the same. Rename it if it should run."
    if not _NAME.fullmatch(name):
        return (
            "its name has more than letters, digits, _ and -",
            "Debian's cron does the same, but cronie reads it. Rename it if it should run.",
        )
    return None


def _objection_to_file(path: Path) -> tuple[str, str] | None:
    try:
        link, file = path.lstat(), path.stat()
    except OSError as error:
        return f"it cannot be opened: {error.strerror}", "If it is a link, check where it leads."
    if not stat.S_ISREG(file.st_mode):
        return "it is not a regular file", "Folders inside this one are not searched."
    # Whoever can write a crontab can run anything as the runner's user.
    if not {link.st_uid, file.st_uid} <= {0, os.geteuid()}:
        return "it belongs to neither root nor this user", "Change its owner with chown."
    if file.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return "its group or others may write to it", "Forbid that with chmod go-w."
    if not os.access(path, os.R_OK):
        return "this user may not read it", "Allow that, if it holds jobs of theirs."
    return None
