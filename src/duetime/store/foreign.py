"""Finding the driver's connection in whatever the caller passes, without importing any library."""

import sys
from collections.abc import Callable, Coroutine
from enum import Enum
from typing import Any, NamedTuple

from duetime.errors import UsageError
from duetime.store.session import Fetched

WaitFor = Callable[[Coroutine[Any, Any, Fetched]], Fetched]


class Driver(Enum):
    """The module and the class of each kind of connection that we can use."""

    SQLITE3 = "sqlite3", "Connection"
    AIOSQLITE = "aiosqlite", "Connection"
    PSYCOPG = "psycopg", "Connection"
    ASYNC_PSYCOPG = "psycopg", "AsyncConnection"
    PSYCOPG2 = "psycopg2.extensions", "connection"
    ASYNCPG = "asyncpg", "Connection"  # The proxies of its pool count as instances too.

    @classmethod
    def of(cls, connection: object) -> "Driver | None":
        for driver in cls:
            module, name = driver.value
            if isinstance(connection, getattr(sys.modules.get(module), name, ())):
                return driver
        return None


AWAITED = (Driver.AIOSQLITE, Driver.ASYNC_PSYCOPG, Driver.ASYNCPG)


def _not_awaited(statement: Coroutine[Any, Any, Fetched]) -> Fetched:
    statement.close()
    raise _needs_awaiting()


class DriverConnection(NamedTuple):
    driver: Driver
    connection: Any
    wait_for: WaitFor = _not_awaited
    """For an awaited driver: runs a statement on the caller's loop, and blocks until it ends."""
    may_block: bool = True
    """If not, a store that must first use a connection of its own raises WouldBlock."""


class WouldBlock(Exception):
    """Nothing has been written. Make the call again on a thread."""


def driver_connection(given: Any) -> DriverConnection:
    """Unwraps SQLAlchemy and Django, and refuses what plain code cannot use."""
    if isinstance(given, DriverConnection):
        return given
    match _wrapper_of(given):
        case "django" if hasattr(given, "ensure_connection"):
            given.ensure_connection()
            given = given.connection
        case "sqlalchemy":
            if hasattr(given := _unscoped(given), "run_sync"):
                raise _needs_awaiting()
            return _inside_sqlalchemy(given)
    if (driver := _driver_of(given)) is Driver.ASYNC_PSYCOPG:
        from duetime.store.postgres.views import sync_view_of

        return DriverConnection(Driver.PSYCOPG, sync_view_of(given))
    if driver in AWAITED:
        raise _needs_awaiting()
    return DriverConnection(driver, given)


async def awaited_driver_connection(given: Any) -> object:
    """Unwraps only what must be unwrapped in the caller's own task."""
    match _wrapper_of(given):
        case "django":
            # Another thread would be given another connection, outside the caller's transaction.
            if (connection := getattr(given, "connection", None)) is None:
                raise UsageError(
                    "Django has no transactions in a coroutine. Make the plain call, not its twin"
                    " under aio, in a function that you run with sync_to_async."
                )
            return connection
        case "sqlalchemy" if run_sync := run_sync_of(given):
            return (await run_sync(_inside_sqlalchemy)).connection
        case "sqlalchemy":
            return _unscoped(given)
    return given


def run_sync_of(given: object) -> Any:
    """That method of an async session or connection of SQLAlchemy's. None for anything else."""
    is_sqlalchemy = _wrapper_of(given) == "sqlalchemy"
    return getattr(_unscoped(given), "run_sync", None) if is_sqlalchemy else None


def _wrapper_of(given: object) -> str | None:
    libraries = {kind.__module__.partition(".")[0] for kind in type(given).__mro__}
    return min(libraries & {"django", "sqlalchemy"}, default=None)


def _driver_of(connection: object) -> Driver:
    if driver := Driver.of(connection):
        return driver
    kind = type(connection)
    raise UsageError(
        "connection= needs the connection or session that holds your transaction, and not a"
        f" {kind.__module__}.{kind.__qualname__}. If that is an engine or a pool, pass what you"
        " took from it. The drivers are sqlite3, aiosqlite, psycopg, psycopg2 and asyncpg."
    )


def _unscoped(given: Any) -> Any:
    """A scoped session stands for the one that belongs to this thread or task."""
    return given() if hasattr(given, "session_factory") else given


def _inside_sqlalchemy(given: Any) -> DriverConnection:
    if hasattr(given, "get_bind"):
        given = given.connection()
    if not hasattr(given, "exec_driver_sql"):
        return DriverConnection(_driver_of(given), given)
    if not given.in_transaction():
        # As any statement would. Otherwise SQLAlchemy's commit() would find nothing to do.
        given.begin()
    pooled = given.connection
    driver = _driver_of(connection := pooled.driver_connection)
    if driver is Driver.ASYNCPG and not connection.is_in_transaction():
        # SQLAlchemy sends asyncpg its BEGIN only with the first statement that it runs itself.
        given.exec_driver_sql("SELECT 1")
    # An awaited driver gets here from plain code only inside `run_sync`, where this can wait.
    return DriverConnection(
        driver, connection, lambda statement: pooled.dbapi_connection.run_async(lambda _: statement)
    )


def _needs_awaiting() -> UsageError:
    return UsageError(
        "connection= is an async connection or session, but the call is a plain one."
        " Await its twin under app.aio or fire.aio."
    )
