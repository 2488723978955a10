"""Saying that the database is missing, or has just been made."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from duetime.cli.output import note
from duetime.errors import StoreError
from duetime.operations.context import AppContext


@contextmanager
def announcing_creation(context: AppContext) -> Iterator[None]:
    """A new database is often a mistyped --db, which no runner will ever look at."""
    existed = has_database(context)
    try:
        yield
    finally:
        with suppress(StoreError):
            if not existed and has_database(context):
                note(f"Created a new duetime database in {context.store.location}")


def note_if_missing(context: AppContext) -> None:
    """Explains an empty answer."""
    if not has_database(context):
        note(f"There is no duetime database in {context.store.location} yet.")


def has_database(context: AppContext) -> bool:
    with context.store.peek() as tx:
        return tx is not None
