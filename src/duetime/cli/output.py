"""Printing: for people on a terminal, plain in a pipe, or as JSON.

Whatever passes through here is text. It is never markup, and cannot control a terminal.
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from unicodedata import combining, east_asian_width

from click import style

from duetime.errors import printable, worded
from duetime.times import format_time

_PAGE = 1_000


def say(text: str = "", end: str = "\n") -> None:
    """Lines of the answer, on standard output."""
    print(_lines(text), end=end)


def note(text: str) -> None:
    """Lines beside the answer, on standard error."""
    print(_lines(text), file=sys.stderr)


def print_json(value: object) -> None:
    """Dataclasses become objects and datetimes UTC text. An iterator streams out as a list."""
    from duetime.operations.json_forms import jsonable

    if not isinstance(value, Iterator):
        print(json.dumps(value, indent=2, default=jsonable))
        return
    encode, opening = json.JSONEncoder(default=jsonable).encode, "[\n  "
    for item in value:
        sys.stdout.write(opening + encode(item))
        opening = ",\n  "
    print("[]" if opening.startswith("[") else "\n]")


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], *, optional: Sequence[str] = ()
) -> None:
    """No word is ever cut. A narrow terminal gives up the `optional` columns, the last first."""
    cells = [list(map(cell, row)) for row in rows]
    if sys.stdout.isatty():
        from duetime.cli.terminal import draw_table

        draw_table(headers, cells, optional)
        return
    cells.insert(0, [header.upper() for header in headers])
    _print_aligned(cells, [0] * len(headers))


def print_long_table(
    headers: Sequence[str], rows: Iterator[Sequence[object]], *, optional: Sequence[str] = ()
) -> None:
    """A page at a time. A terminal repeats the headers; in a pipe, a column may widen midway."""
    widths, head = [0] * len(headers), [[header.upper() for header in headers]]
    while page := list(islice(rows, _PAGE)):
        if sys.stdout.isatty():
            print_table(headers, page, optional=optional)
        else:
            widths = _print_aligned(head + [list(map(cell, row)) for row in page], widths)
            head = []


def print_noted_table(
    headers: Sequence[str], rows: Sequence[tuple[Sequence[object], Sequence[str]]]
) -> None:
    """Each row has notes beneath it, which may take the whole width."""
    cells = [[header.upper() for header in headers], *(list(map(cell, row)) for row, _ in rows)]
    heading, *lines = _aligned(cells, _widths(cells, [0] * len(headers)))
    print(heading)
    for line, (_, notes) in zip(lines, rows, strict=True):
        print(line, *(f"  {cell(note)}" for note in notes), sep="\n")


def print_commands(lines: Mapping[str, str | None]) -> None:
    """Under a table, what each made-up name in it stands for. A column would have no room."""
    if known := [(cell(name), f"$ {cell(line)}") for name, line in lines.items() if line]:
        say()
        print_fields(known)


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    """Labelled values, one under another. Those that are None or empty are left out."""
    shown = [(label, value) for label, value in fields if value not in (None, "")]
    width = max((len(label) for label, _ in shown), default=0)
    for label, value in shown:
        text = _lines(value.rstrip("\n")) if isinstance(value, str) else cell(value)
        name = style(label.ljust(width), bold=True) if sys.stdout.isatty() else label.ljust(width)
        print(name, text.replace("\n", "\n" + " " * (width + 2)), sep="  ")


@contextmanager
def progress(what: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yields a function to call with how many are done, and of how many. Only a terminal shows."""
    if sys.stderr.isatty():
        from duetime.cli.terminal import progress_bar

        with progress_bar(printable(what)) as advance:
            yield advance
    else:
        yield lambda done, total: None


def cell(value: object) -> str:
    """A value on one line."""
    if value is None or value == "":
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime):
        return format_time(value.replace(microsecond=0))
    return printable(worded(value, "cli"))


def _print_aligned(cells: list[list[str]], least: list[int]) -> list[int]:
    """Returns the widths that it used."""
    widths = _widths(cells, least)
    for line in _aligned(cells, widths):
        print(line)
    return widths


def _widths(cells: list[list[str]], least: list[int]) -> list[int]:
    columns = zip(least, *cells, strict=True)
    return [max(width, *map(_width, column)) for width, *column in columns]


def _aligned(cells: list[list[str]], widths: list[int]) -> Iterator[str]:
    for row in cells:
        padded = (t + " " * (width - _width(t)) for t, width in zip(row, widths, strict=True))
        yield "  ".join(padded).rstrip()


def _lines(text: str) -> str:
    lines = worded(text, "cli").replace("\r\n", "\n").split("\n")
    return "\n".join(printable(line.expandtabs()) for line in lines)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (east_asian_width(char) in "WF") for char in text if not combining(char))
