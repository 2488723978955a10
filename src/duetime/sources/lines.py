"""Reading a text file of any size line by line, however it was saved."""

import io
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from duetime.errors import DefinitionError, Position, UsageError
from duetime.sources.text import USUAL_ENCODINGS, detect_encoding, reading

_LONGEST_LINE = 1024 * 1024
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# More than for other files, because an import says what it guessed and can be told better.
_ENCODINGS = (*USUAL_ENCODINGS, "cp1251", "cp1254")
_OTHER_ENCODING = "Name its encoding with --encoding, or save it as UTF-8."


class Lines:
    """Each ends in "\\n", but perhaps the last. A path of "-" is standard input."""

    def __init__(self, path: str, encoding: str | None) -> None:
        self._path = path
        self.encoding = encoding
        """If none was given, this is the detected one once reading has begun."""

    def __iter__(self) -> Iterator[str]:
        with reading(self._path), ExitStack() as stack:
            file = sys.stdin.buffer
            if self._path != "-":
                file = stack.enter_context(Path(self._path).open("rb"))
            if self._path == "-" or not file.seekable():
                copy = stack.enter_context(TemporaryFile())
                shutil.copyfileobj(file, copy)
                file = copy
            yield from self._decoded(file)

    def _decoded(self, file: BinaryIO) -> Iterator[str]:
        place, number = Position(self._path), 0
        file.seek(0)
        if file.read(4) in _WORKBOOKS:
            raise DefinitionError("this is a workbook or an archive", "Save it as CSV.", place)
        if self.encoding is None:
            file.seek(0)
            self.encoding = detect_encoding(file.read(), _ENCODINGS)
        file.seek(0)
        try:
            text = io.TextIOWrapper(file, self.encoding)
        except LookupError:
            fix = "Give a name such as utf-8, cp1252 or shift_jis."
            raise UsageError(f"there is no encoding {self.encoding!r}. {fix}") from None
        try:
            while line := text.readline(_LONGEST_LINE + 1):
                number += 1
                if "\0" in line:
                    raise DefinitionError("the file is not text", _OTHER_ENCODING, place)
                if len(line) > _LONGEST_LINE:
                    cause = f"the line is longer than {_LONGEST_LINE >> 20} MiB"
                    place = place._replace(line=number)
                    raise DefinitionError(cause, "Write one record a line.", place)
                # Files that were joined end to end have a byte order mark at each seam.
                yield line.lstrip("\ufeff")
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):  # Decoding runs a block ahead of the lines.
                place = place._replace(line=number + 1 + error.object.count(b"\n", 0, error.start))
            cause = f"the file's text is damaged, or is not {self.encoding}"
            raise DefinitionError(cause, _OTHER_ENCODING, place) from None
