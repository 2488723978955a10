"""Finding the driver's connection inside what a caller passes as `connection=`."""

from typing import Any

from duetime.errors import UsageError


def driver_connection(given: Any) -> object:
    """Unwraps SQLAlchemy and Django without importing either. Anything else is returned as is."""
    library = _library_of(given)
    if library == "django":
        given.ensure_connection()
        return given.connection
    if library != "sqlalchemy":
        return given
    if hasattr(given, "run_sync"):
        raise UsageError("an async SQLAlchemy session or connection needs the calls under app.aio")
    if hasattr(given, "get_bind"):
        given = given.connection()
    if not hasattr(given, "in_transaction"):
        raise UsageError(
            f"connection= needs a SQLAlchemy session or connection, not a {type(given).__name__}"
        )
    if not given.in_transaction():
        # As any statement would. Otherwise SQLAlchemy's commit() would find nothing to do.
        given.begin()
    return given.connection.driver_connection


async def awaited_driver_connection(given: Any) -> object:
    """The same for a coroutine, whose connection must then be usable from another thread."""
    if _library_of(given) == "sqlalchemy" and hasattr(given, "run_sync"):
        return await given.run_sync(driver_connection)
    return given


def _library_of(given: object) -> str:
    libraries = {kind.__module__.partition(".")[0] for kind in type(given).__mro__}
    return min(libraries & {"django", "sqlalchemy"}, default="")
