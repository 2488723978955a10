"""Reading a text file of any size line by line, however it was saved."""

import codecs
import io
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from duetime.errors import DefinitionError, Position
from duetime.sources.text import from_windows, no_such_source, wide_encoding

_LONGEST_LINE = 1024 * 1024

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_lines(path: str) -> Iterator[str]:
    """Each ends in "\\n", but perhaps the last. A path of "-" is standard input."""
    try:
        with ExitStack() as stack:
            stream = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
            if path == "-" or not stream.seekable():
                copy = stack.enter_context(TemporaryFile())
                shutil.copyfileobj(stream, copy)
                stream = copy
            yield from _decoded(stream, path)
    except FileNotFoundError:
        raise no_such_source(Path(path)) from None
    except OSError as error:
        cause = f"cannot read the file: {error.strerror}"
        raise DefinitionError(cause, "Check its path and permissions.", Position(path)) from None
    except UnicodeError:
        cause = "the file's text is damaged"
        raise DefinitionError(cause, "Save it as UTF-8.", Position(path)) from None


def _decoded(stream: BinaryIO, path: str) -> Iterator[str]:
    stream.seek(0)
    start = stream.read(4)
    if start in _WORKBOOKS:
        raise DefinitionError("this is a workbook or an archive", "Save it as CSV.", Position(path))
    encoding = wide_encoding(start) or ("utf-8" if _is_utf8(stream) else "latin-1")
    stream.seek(len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0)
    with io.TextIOWrapper(stream, encoding) as text:
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE + 1), ""), 1):
            if "\0" in line:
                raise DefinitionError("the file is not text", "Save it as UTF-8.", Position(path))
            if len(line) > _LONGEST_LINE:
                cause = f"the line is longer than {_LONGEST_LINE >> 20} MiB"
                raise DefinitionError(cause, "Write one record a line.", Position(path, number))
            # Files that were joined end to end have a byte order mark at each seam.
            yield from_windows(line) if encoding == "latin-1" else line.lstrip("\ufeff")


def _is_utf8(stream: BinaryIO) -> bool:
    stream.seek(0)
    decode = codecs.getincrementaldecoder("utf-8")().decode
    try:
        while block := stream.read(1 << 20):
            if "\0" in decode(block):
                break
        decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True
