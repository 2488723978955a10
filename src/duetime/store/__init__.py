"""Internal: the records. SQL by table, over two thin dialects."""

from typing import TYPE_CHECKING

from duetime.clock import Clock
from duetime.errors import needs_extra
from duetime.store.location import Location

if TYPE_CHECKING:
    from duetime.store.store import Store

__all__ = ["DEFAULT_POOL_SIZE", "Location", "store_at"]

DEFAULT_POOL_SIZE = 64


def store_at(
    location: Location,
    *,
    clock: Clock | None = None,
    migrate: bool = True,
    pool_size: int = DEFAULT_POOL_SIZE,
) -> "Store":
    """A store that connects when first used. `clock` replaces the database's own."""
    if location.is_postgres:
        with needs_extra("postgres", "PostgreSQL"):
            from duetime.store.postgres.store import PostgresStore

        return PostgresStore(location, clock, migrate, pool_size)
    from duetime.store.sqlite.store import SqliteStore

    return SqliteStore(location, clock, migrate, pool_size)
