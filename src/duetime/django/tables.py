"""`manage.py migrate` makes and upgrades duetime's tables, and a test's flush empties them."""

from contextlib import closing, nullcontext
from typing import TextIO

from django.core.management import CommandError
from django.db import transaction

from duetime.django.project import store_of
from duetime.django.settings import Database, is_testing
from duetime.errors import DuetimeError
from duetime.store import migrations


def before_migrate(
    using: str, verbosity: int = 1, stdout: TextIO | None = None, **_: object
) -> None:
    """Before, so that the project's data migrations may use the app."""
    try:
        database = Database.configured()
        if is_testing() and not (database.is_throwaway and using == database.alias):
            return
        with (
            closing(store_of(database, is_borrowed=database.is_throwaway)) as store,
            transaction.atomic(database.alias) if database.is_throwaway else nullcontext(),
        ):
            before, after = store.migrate()
    except DuetimeError as error:
        raise CommandError(f"duetime: {error}") from None
    if verbosity and before != after:
        print(f"  {'Upgraded' if before else 'Created'} duetime's tables.", file=stdout)


def after_flush(using: str, verbosity: int = 1, **more: object) -> None:
    """Django has no signal for it, but sends that of a migration, without a plan.

    Projects send the same to have permissions made, so it must not empty a real database.
    """
    if "plan" in more or using != (database := Database.configured()).alias:
        return
    if database.is_throwaway:
        with store_of(database, is_borrowed=True).transaction() as tx:
            migrations.empty(tx.session)
    elif verbosity and not is_testing():
        print("duetime's records are kept, with any pending timers.")
