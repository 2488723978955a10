"""Reading sources from the disk, however an editor saved them."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from duetime.errors import DefinitionError, Position, did_you_mean

LARGEST_SOURCE = 8 * 1024 * 1024

# Each further code page is one more way to misread a file that has only a few accents.
USUAL_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    "cp1252",
)


def detect_encoding(data: bytes, among: Iterable[str] = USUAL_ENCODINGS) -> str:
    import chardet  # Slow to load, and a program that reads no file does not need it.

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=among, compat_names=False
    )
    # chardet names none for text with many control codes, such as a terminal's colours.
    return found["encoding"] or "utf-8"


def read_source(path: str | os.PathLike[str]) -> str:
    """The file's text, with no byte order mark and with "\\n" for every line break."""
    place = Position(os.fspath(path))
    with reading(place.file), Path(path).open("rb") as stream:
        data = stream.read(LARGEST_SOURCE + 1)
    if len(data) > LARGEST_SOURCE:
        cause = f"the file is larger than {LARGEST_SOURCE >> 20} MiB"
        raise DefinitionError(cause, "Split it into several.", place)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), detect_encoding(data)).read()
    except UnicodeError:
        raise DefinitionError("the file's text is damaged", "Save it as UTF-8.", place) from None
    if "\0" in text:
        raise DefinitionError("the file is not text", "Save it as plain text, in UTF-8.", place)
    return text.lstrip("\ufeff")


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Explain a failure to open or read the file."""
    try:
        yield
    except FileNotFoundError:
        raise no_such_source(Path(path)) from None
    except OSError as error:
        cause, fix = f"cannot read the file: {error.strerror}", "Check its path and permissions."
        if isinstance(error, IsADirectoryError):
            cause, fix = "this is a folder, not a file", "Name a file in it."
        raise DefinitionError(cause, fix, Position(path)) from None


def list_folder(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        cause = f"cannot read the folder: {error.strerror}"
        raise DefinitionError(cause, "Check its permissions.", Position(str(folder))) from None


def whole_line(file: str, number: int, text: str) -> Position:
    """A place that points at all of a line but its indent."""
    code = text.strip()
    return Position(file, number, text.find(code) + 1 if code else 0, len(code), text)


def no_such_source(path: Path) -> DefinitionError:
    try:
        hint = did_you_mean(path.name, (entry.name for entry in path.parent.iterdir()))
    except OSError:
        hint = ""
    fix = hint or "Check the path, and the working directory."
    return DefinitionError("there is no such file or folder", fix, Position(str(path)))
