"""SQLite's write lock, lent to users' work for `fire.transaction()`."""

import sqlite3
import threading
import time

from duetime.durations import SECOND, format_duration
from duetime.errors import StoreError
from duetime.store.sqlite.session import SqliteSession
from duetime.store.sqlite.writer import Writer
from duetime.store.store import Store, UserTransaction, refuse_to_end


class _LentConnection(sqlite3.Connection):
    commit = rollback = close = executescript = __enter__ = refuse_to_end


class SqliteLoan(UserTransaction):
    """Holds the only write lock, so it is taken back if it is kept too long."""

    def __init__(self, store: Store, writer: Writer, patience: int) -> None:
        # Loans wait in a line of their own, so a heartbeat is never behind more than one.
        writer.loan_lock.acquire()
        try:
            self.connection = writer.take(_LentConnection, begin=True)
        except BaseException:
            writer.loan_lock.release()
            raise
        self.store, self._writer = store, writer
        self.session = SqliteSession(self.connection, store.clock)
        self._patience = patience
        self._was_taken_back = False
        self._ending = threading.Lock()
        self._limit = threading.Timer(patience / SECOND, self._take_back)
        self._limit.daemon = True
        self._limit.start()

    def end(self, *, commit: bool) -> None:
        self._limit.cancel()
        with self._ending, self.store.errors:
            if self.is_open:
                self.is_open = False
                try:
                    if commit:
                        self.connection.execute("COMMIT")
                finally:
                    self.connection.row_factory = None
                    self._writer.give_back(self.connection)
                    self._writer.loan_lock.release()
            elif self._was_taken_back:
                self._was_taken_back = False
                raise StoreError(
                    "fire.transaction() was rolled back: on SQLite it holds the only write lock,"
                    f" so it must end within {format_duration(self._patience)}."
                    " Do the slow part before the block."
                )

    def _take_back(self) -> None:
        with self._ending:
            if not self.is_open:
                return
            self.is_open, self._was_taken_back = False, True
            self._writer.disown(self.connection)
            # The work still has this connection. Read-only first, so nothing commits on its own.
            for statement in ("PRAGMA query_only = ON", "ROLLBACK"):
                self._insist(statement)
            self._writer.lock.release()
            self._writer.loan_lock.release()

    def _insist(self, statement: str) -> None:
        self.connection.interrupt()
        for _ in range(100):
            try:
                self.connection.execute(statement)
                return
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_INTERRUPT:
                    return
                time.sleep(0.001)
        # An interrupt stays in force while the work keeps a cursor open. Closing ends both.
        sqlite3.Connection.close(self.connection)
