"""`duetime db`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from duetime.app import App
from duetime.cli.options import with_database
from duetime.cli.output import note, say
from duetime.errors import StoreError
from duetime.operations.context import AppContext


@click.group()
def db() -> None:
    """Look after the database."""


@db.command()
@with_database
def migrate(app: App) -> None:
    """Create duetime's tables, or bring them up to date."""
    store = app._context.store
    before, after = store.migrate()
    if before == after:
        say(f"{store.location} is up to date, at step {after}")
    elif before:
        say(f"Migrated {store.location} from step {before} to {after}")
    else:
        say(f"Created duetime's tables in {store.location}")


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
