"""Where in users' Python a declaration was made."""

import ast
import linecache
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from duetime.errors import Position

_Span = tuple[int | None, int | None, int | None, int | None]
"""First line, last line, and the byte columns on each."""


class _Code(NamedTuple):
    code: CodeType
    file: str
    spans: list[_Span]


# A frame's f_lineno scans its whole code, which is quadratic over a module of declarations.
# Keyed by id for the same reason: hashing code reads all of it.
_recent: dict[int, _Code] = {}


class CallSite(Mapping[str, Position]):
    """The place of the user's call under "", and of each of its keywords under its name.

    Make it directly in the method that the user called. Keywords are found only on demand.
    """

    def __init__(self) -> None:
        frame = sys._getframe(2)
        code = _recent.get(id(frame.f_code)) or _survey(frame.f_code)
        self.filename = code.code.co_filename
        self._file = code.file
        self._span = code.spans[frame.f_lasti // 2]
        self._own = self._position(self._span)

    def __getitem__(self, key: str) -> Position:
        span = self._keywords().get(key) if key else None
        return self._position(span) if span else self._own

    def _position(self, span: _Span) -> Position:
        line, last_line, column, end = span
        text = linecache.getline(self.filename, line or 0).rstrip()
        start = _characters(text, column or 0)
        stop = _characters(text, end) if end and line == last_line else len(text)
        return Position(self._file, line or 0, start + 1, stop - start, text)

    def __iter__(self) -> Iterator[str]:
        return iter(["", *self._keywords()])

    def __len__(self) -> int:
        return 1 + len(self._keywords())

    def __bool__(self) -> bool:
        return True

    def _keywords(self) -> dict[str, _Span]:
        lines = linecache.getlines(self.filename)
        return _calls(self.filename, id(lines)).get((self._span[1], self._span[3]), {})


def shown_path(filename: str) -> str:
    """Relative to the working directory, if it lies inside it."""
    try:
        return str(Path(filename).relative_to(Path.cwd()))
    except (ValueError, OSError):
        return filename


def _survey(code: CodeType) -> _Code:
    if len(_recent) >= 64:
        _recent.clear()
    linecache.checkcache(code.co_filename)
    found = _recent[id(code)] = _Code(code, shown_path(code.co_filename), [*code.co_positions()])
    return found


def _characters(text: str, size: int) -> int:
    """How many characters the first `size` bytes of `text` hold."""
    return size if text.isascii() else len(text.encode()[:size].decode(errors="ignore"))


@lru_cache(maxsize=8)
def _calls(filename: str, version: int) -> dict[tuple[int | None, int | None], dict[str, _Span]]:
    """The keywords of each call in a file, by where the call ends."""

    def span(first: ast.expr | ast.keyword, last: ast.expr) -> _Span:
        return first.lineno, last.end_lineno, first.col_offset, last.end_col_offset

    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):
        return {}
    calls = {}
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        spans = {}
        if call.args:
            for key in ("cron", "rrule", "every", "at", "business_day"):
                spans[key] = span(call.args[0], call.args[0])
        for keyword in call.keywords:
            if keyword.arg:
                spans[keyword.arg] = span(keyword, keyword.value)
            if isinstance(table := keyword.value, ast.Dict):
                for name, value in zip(table.keys, table.values, strict=True):
                    if isinstance(name, ast.Constant):
                        spans[f"{keyword.arg}.{name.value!s}"] = span(name, value)
        calls[call.end_lineno, call.end_col_offset] = spans
    return calls
