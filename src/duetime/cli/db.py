"""`duetime db`."""

import click

from duetime.app import App
from duetime.cli.options import with_database
from duetime.cli.output import say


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
