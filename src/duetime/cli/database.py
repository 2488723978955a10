"""`duetime db`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import click

from duetime.cli.options import with_database
from duetime.cli.output import note, say
from duetime.errors import StoreError

if TYPE_CHECKING:
    from duetime.app import App
    from duetime.operations.site import Site


@click.group()
def db() -> None:
    """Look after the database."""


@db.command()
@with_database
def migrate(app: "App") -> None:
    """Create duetime's tables, or bring them up to date."""
    store = app._site.store
    before, after = store.migrate()
    if before == after:
        say(f"{store.location} is up to date, at format {after}")
    elif before:
        say(f"Migrated {store.location} from format {before} to {after}")
    else:
        say(f"Created duetime's tables in {store.location}, at format {after}")


@contextmanager
def announcing_creation(site: "Site") -> Iterator[None]:
    """A new database is often a mistyped --db, which no runner will ever look at."""
    existed = has_database(site)
    try:
        yield
    finally:
        with suppress(StoreError):
            if not existed and has_database(site):
                note(f"Created a new duetime database in {site.store.location}")


def note_if_missing(site: "Site") -> None:
    """Explains an empty answer."""
    if not has_database(site):
        note(f"There is no duetime database in {site.store.location} yet.")


def has_database(site: "Site") -> bool:
    with site.store.peek() as tx:
        return tx is not None
