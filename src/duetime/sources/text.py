"""Reading sources from the disk, however an editor saved them."""

import codecs
import os
import stat
from pathlib import Path

from duetime.errors import DefinitionError, Position, did_you_mean

LARGEST_SOURCE = 8 * 1024 * 1024

# UTF-32 first: its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WINDOWS_1252 = {
    byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0xA0)
}


def read_source(path: str | os.PathLike[str]) -> str:
    """The file's text, with no byte order mark and with "\\n" for every line break."""
    file = Path(path)
    place = Position(os.fspath(path))
    try:
        if stat.S_ISDIR(file.stat().st_mode):
            raise DefinitionError("this is a folder, not a file", "Name a file in it.", place)
        with file.open("rb") as stream:
            data = stream.read(LARGEST_SOURCE + 1)
    except FileNotFoundError:
        raise no_such_source(file) from None
    except OSError as error:
        cause = f"cannot read the file: {error.strerror}"
        raise DefinitionError(cause, "Check its path and its permissions.", place) from None
    if len(data) > LARGEST_SOURCE:
        cause = f"the file is larger than {LARGEST_SOURCE >> 20} MiB"
        raise DefinitionError(cause, "Split it into several.", place)
    try:
        text = _decode(data)
    except UnicodeDecodeError:
        raise DefinitionError("the file's text is damaged", "Save it as UTF-8.", place) from None
    if "\0" in text:
        raise DefinitionError("the file is not text", "Save it as plain text, in UTF-8.", place)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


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


def wide_encoding(start: bytes) -> str | None:
    """Which UTF-16 or UTF-32 a file with these first bytes is in, if any."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    # UTF-16 with no mark: every source starts with an ASCII character.
    if start[:2].count(0) == 1:
        return "utf-16-le" if start[0] else "utf-16-be"
    return None


def from_windows(latin_1: str) -> str:
    """With the signs that Windows keeps where Latin-1 has control codes."""
    return latin_1.translate(_WINDOWS_1252)


def _decode(data: bytes) -> str:
    if encoding := wide_encoding(data):
        return data.decode(encoding)
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode()
    except UnicodeDecodeError:
        return from_windows(data.decode("latin-1"))
