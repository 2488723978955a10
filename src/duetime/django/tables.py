"""`manage.py migrate` makes and upgrades duetime's tables, and a test's flush empties them."""

from contextlib import closing
from typing import TextIO

from django.core.management import CommandError
from django.db import transaction

from duetime.django.project import store_of
from duetime.django.settings import Database, is_testing
from duetime.errors import DuetimeError
from duetime.store import migrations


def after_migrate(
    using: str, verbosity: int = 1, stdout: TextIO | None = None, **more: object
) -> None:
    """Django sends the same signal after a flush, without a plan."""
    try:
        database = Database.configured()
        if is_testing() and not (database.is_throwaway and using == database.alias):
            return
        with closing(store_of(database, is_borrowed=database.is_throwaway)) as store:
            if not database.is_throwaway:
                before, after = store.migrate()
            else:
                with transaction.atomic(database.alias):
                    before, after = store.migrate()
                    if "plan" not in more:
                        with store.transaction() as tx:
                            migrations.empty(tx.session)
    except DuetimeError as error:
        raise CommandError(f"duetime: {error}") from None
    if verbosity and before != after:
        print(f"  {'Upgraded' if before else 'Created'} duetime's tables.", file=stdout)
