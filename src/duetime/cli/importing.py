"""What `tenants import` and `recurrences import` share."""

import codecs
from collections.abc import Callable, Iterator
from typing import TypeVar

import click

from duetime.cli.database import announcing_creation
from duetime.cli.output import note, progress, say
from duetime.operations.context import AppContext
from duetime.plurals import counted
from duetime.sources.record_file import RecordFile

_T = TypeVar("_T")

encoding_option = click.option(
    "--encoding", metavar="NAME", help="Such as cp1251.  [default: detected]"
)


def import_file(
    context: AppContext,
    source: RecordFile[_T],
    noun: str,
    write: Callable[[Iterator[_T], Callable[[int], None]], int],
) -> None:
    """`write` takes the records and a progress callback, and returns how many are new."""
    is_guessed, written = not source.lines.encoding, 0
    with announcing_creation(context), progress("Importing") as advance:

        def read() -> Iterator[_T]:
            for record in source:
                if source.count % 1000 == 0:
                    advance(0, source.count)
                yield record

        def on_written(count: int) -> None:
            nonlocal written
            written += count
            advance(written, source.count)

        added = write(read(), on_written)
    used = codecs.lookup(source.lines.encoding or "utf-8").name
    if used not in ("ascii", "utf-8", "utf-8-sig"):
        advice = " If that is wrong, name the right one with --encoding." if is_guessed else ""
        note(f"The file was read as {used}.{advice}")
    if source.without_zone:
        note(f"warning: no tz is given for {counted(source.without_zone, noun)}, so UTC is used")
    say(f"Imported {counted(written, noun)}: {added:,} new, {written - added:,} already known")
