"""The connection that work gets from `fire.transaction()`, which many firings use in turn."""

import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any
from weakref import WeakSet

from duetime.store.store import refuse_to_end


def _alters(method: Callable[..., Any]) -> Any:
    def altering(connection: "WorkConnection", *args: Any, **options: Any) -> Any:
        connection.authorizer.is_altered = True
        return method(connection, *args, **options)

    return altering


class _Authorizer:
    """SQLite consults it about each statement that it prepares."""

    is_altered = False
    """Whether work has left something on the connection that would outlast a transaction."""
    may_commit = False

    def __call__(
        self, action: int, first: object, second: object, schema: object, _: object
    ) -> int:
        if action == sqlite3.SQLITE_TRANSACTION and first == "COMMIT" and not self.may_commit:
            return sqlite3.SQLITE_DENY
        sets_pragma = action == sqlite3.SQLITE_PRAGMA and second is not None
        if sets_pragma or action == sqlite3.SQLITE_ATTACH or schema == "temp":
            self.is_altered = True
        return sqlite3.SQLITE_OK


class WorkConnection(sqlite3.Connection):
    guard: Callable[[], AbstractContextManager[None]]
    """Goes around each statement."""
    authorizer: _Authorizer

    commit = rollback = close = executescript = __enter__ = refuse_to_end
    create_aggregate = _alters(sqlite3.Connection.create_aggregate)
    create_collation = _alters(sqlite3.Connection.create_collation)
    create_function = _alters(sqlite3.Connection.create_function)
    create_window_function = _alters(sqlite3.Connection.create_window_function)
    set_authorizer = _alters(sqlite3.Connection.set_authorizer)
    set_progress_handler = _alters(sqlite3.Connection.set_progress_handler)
    set_trace_callback = _alters(sqlite3.Connection.set_trace_callback)
    setlimit = _alters(sqlite3.Connection.setlimit)

    def lend(self, guard: Callable[[], AbstractContextManager[None]]) -> None:
        self.guard = guard
        if not hasattr(self, "authorizer"):
            self.authorizer, self._cursors = _Authorizer(), WeakSet[sqlite3.Cursor]()
            sqlite3.Connection.set_authorizer(self, self.authorizer)

    def commit_for_work(self) -> None:
        self.authorizer.may_commit = True
        try:
            sqlite3.Connection.commit(self)
        finally:
            self.authorizer.may_commit = False

    def may_be_reading(self) -> bool:
        """A query that the work has kept half read pins a snapshot, from which none can write."""
        return any(cursor.description for cursor in self._cursors)

    def __del__(self) -> None:
        with suppress(sqlite3.Error):  # It may never have opened.
            sqlite3.Connection.close(self)

    def reset(self) -> bool:
        """Returns whether it is as good as new."""
        self.row_factory, self.text_factory = None, str
        return not self.authorizer.is_altered and self.isolation_level is None

    def cursor(self, factory: Any = sqlite3.Cursor) -> Any:
        self._cursors.add(cursor := super().cursor(_guarded(factory)))
        return cursor

    def execute(self, *args: Any) -> Any:
        return self.cursor().execute(*args)

    def executemany(self, *args: Any) -> Any:
        return self.cursor().executemany(*args)


@cache
def _guarded(factory: Any) -> Any:
    class Cursor(factory):  # type: ignore[misc]
        executescript = refuse_to_end

        def execute(self, *args: Any) -> Any:
            with self.connection.guard():
                return super().execute(*args)

        def executemany(self, *args: Any) -> Any:
            with self.connection.guard():
                return super().executemany(*args)

    return Cursor
