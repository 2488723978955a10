"""`fire.transaction()` on SQLite."""

import sqlite3
import threading
import time

from duetime.durations import SECOND, format_duration
from duetime.errors import StoreError
from duetime.store.sqlite.session import SqliteSession
from duetime.store.sqlite.writer import Writer
from duetime.store.store import Store, UserTransaction, refuse_to_end


class _UserConnection(sqlite3.Connection):
    commit = rollback = close = executescript = __enter__ = refuse_to_end


class SqliteUserTransaction(UserTransaction):
    """Holds the only write lock, so it is taken back if it is kept too long."""

    def __init__(self, store: Store, writer: Writer, timeout: int) -> None:
        # These wait in a line of their own, so that a heartbeat is never behind more than one.
        writer.user_lock.acquire()
        try:
            self._connection = writer.take(_UserConnection)
        except BaseException:
            writer.user_lock.release()
            raise
        self.store, self._writer = store, writer
        self.session = SqliteSession(self._connection, store.clock)
        self._timeout = timeout
        self._was_taken_back = False
        self._ending = threading.Lock()
        self._limit = threading.Timer(timeout / SECOND, self._take_back)
        self._limit.daemon = True
        self._limit.start()

    def connection(self, *, is_async: bool) -> sqlite3.Connection:
        return self._connection

    def end(self, *, commit: bool) -> None:
        self._limit.cancel()
        with self._ending, self.store.errors():
            if self.is_open:
                self.is_open = False
                try:
                    if commit:
                        self._connection.execute("COMMIT")
                finally:
                    self._connection.row_factory = None
                    self._writer.give_back(self._connection)
                    self._writer.user_lock.release()
            elif self._was_taken_back:
                self._was_taken_back = False
                raise StoreError(
                    "fire.transaction() was rolled back: on SQLite it holds the only write lock,"
                    f" so it must end within {format_duration(self._timeout)}."
                    " Do the slow part before the block."
                )

    def _take_back(self) -> None:
        with self._ending:
            if not self.is_open:
                return
            self.is_open, self._was_taken_back = False, True
            self._writer.disown(self._connection)
            # The work still has this connection. Read-only first, so nothing commits on its own.
            for statement in ("PRAGMA query_only = ON", "ROLLBACK"):
                self._insist(statement)
            self._writer.lock.release()
            self._writer.user_lock.release()

    def _insist(self, statement: str) -> None:
        self._connection.interrupt()
        for _ in range(100):
            try:
                self._connection.execute(statement)
                return
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_INTERRUPT:
                    return
                time.sleep(0.001)
        # An interrupt stays in force while the work keeps a cursor open. Closing ends both.
        sqlite3.Connection.close(self._connection)
