"""The caller's own connection: finding the driver's inside it, and keeping a batch whole on it."""

from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from duetime.errors import UsageError
from duetime.store.session import Fetched, Session

_WRAPPERS = {"aiosqlite", "django", "sqlalchemy"}


class AwaitedConnection(NamedTuple):
    """An aiosqlite connection, for a thread to use while the caller's task waits for it."""

    connection: Any
    wait_for: Callable[[Coroutine[Any, Any, Fetched]], Fetched]
    """Runs a coroutine on the caller's loop."""

    @property
    def in_transaction(self) -> bool:
        return bool(self.connection.in_transaction)


def driver_connection(given: Any) -> object:
    """Unwraps SQLAlchemy and Django without importing either. Anything else is returned as is."""
    match library_of(given):
        case "django" if hasattr(given, "ensure_connection"):
            given.ensure_connection()
            return given.connection
        case "sqlalchemy" if not hasattr(given := _unscoped(given), "run_sync"):
            return _inside_sqlalchemy(given)
        case "sqlalchemy" | "aiosqlite":
            raise UsageError("an async session or connection needs the calls under app.aio")
    return given


async def awaited_driver_connection(given: Any) -> object:
    """Unwraps only what must be unwrapped in the caller's own task."""
    match library_of(given):
        case "django":
            # Another thread would be given another connection, outside the caller's transaction.
            if (connection := getattr(given, "connection", None)) is None:
                raise UsageError(
                    "Django has no transactions in a coroutine. Make the call on app, not app.aio,"
                    " in a function that you run with sync_to_async."
                )
            return connection
        case "sqlalchemy" if hasattr(given := _unscoped(given), "run_sync"):
            return await given.run_sync(_inside_sqlalchemy)
    return given


def library_of(given: object) -> str:
    """The library that wraps a driver's connection here, or "" if none does."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(given).__mro__}
    return min(libraries & _WRAPPERS, default="")


def begin_writing(db: Session) -> None:
    """Change nothing, but have sqlite3 open the caller's transaction as it does for any write."""
    db.run("UPDATE duetime_format SET version = version WHERE false")


@contextmanager
def all_or_nothing(connection: Any, db: Session) -> Iterator[None]:
    """Several statements as one, whether or not the connection is in a transaction."""
    begin, keep = "SAVEPOINT duetime_batch", "RELEASE duetime_batch"
    undo = ["ROLLBACK TO duetime_batch", keep]
    if not db.is_postgres:
        begin_writing(db)  # In autocommit, SQLite makes a transaction of the savepoint.
    elif connection.autocommit and connection.info.transaction_status.name == "IDLE":
        begin, keep, undo = "BEGIN", "COMMIT", ["ROLLBACK"]
    db.run(begin)
    try:
        yield
        db.run(keep)
    except BaseException:
        with suppress(Exception):  # The failure may have ended the transaction already.
            for statement in undo:
                db.run(statement)
        raise


def _unscoped(given: Any) -> Any:
    """A scoped session stands for the one that belongs to this thread or task."""
    return given() if hasattr(given, "session_factory") else given


def _inside_sqlalchemy(given: Any) -> object:
    if hasattr(given, "get_bind"):
        given = given.connection()
    if not hasattr(given, "in_transaction"):
        raise UsageError(
            f"connection= needs a SQLAlchemy session or connection, and not {type(given).__name__}"
        )
    if not given.in_transaction():
        # As any statement would. Otherwise SQLAlchemy's commit() would find nothing to do.
        given.begin()
    return given.connection.driver_connection
