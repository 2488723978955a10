"""Whether the caller's connection reaches the same tables as our own connections do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from duetime.errors import UsageError
from duetime.store.location import Location
from duetime.store.session import Session

_UNDEFINED_TABLE, _INSUFFICIENT_PRIVILEGE = "42P01", "42501"


class Reach(NamedTuple):
    database: str
    """With the time at which its server started, which tells it from a copy of the same name."""
    table: str | None
    """The id of the firings' table that the search path leads to."""

    @classmethod
    def of(cls, session: Session) -> Self:
        """It needs no privilege, so it cannot fail and spoil the caller's transaction."""
        [row] = session.rows(
            """SELECT current_database() || ' ' || extract(epoch FROM pg_postmaster_start_time()),
                      to_regclass('duetime_firings')::oid::text"""
        )
        return cls(*row)

    def require_same(self, theirs: Self, location: Location) -> None:
        if theirs.database != self.database:
            raise UsageError(
                f"connection= leads to another database than {location}."
                " Only one database can share a transaction: use App(db=…)."
            )
        if theirs.table != self.table:
            raise _off_the_path(location)


@contextmanager
def explaining_refusals(location: Location) -> Iterator[None]:
    """The caller may change its role or search path at any time. Other errors stay the driver's."""
    try:
        yield
    except Exception as error:
        code = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
        if code == _UNDEFINED_TABLE:
            raise _off_the_path(location) from error
        if code == _INSUFFICIENT_PRIVILEGE:
            cause = str(error).partition("\n")[0]
            raise UsageError(
                f"connection= has a role that may not use duetime's tables in {location}: {cause}."
                " Grant it SELECT, INSERT and UPDATE on them, or RESET ROLE before the call."
            ) from error
        raise


def _off_the_path(location: Location) -> UsageError:
    return UsageError(
        f"connection= does not reach duetime's tables in {location}. Put their schema on its"
        " search_path, ahead of any other with such tables, and grant its role USAGE on the schema."
    )
