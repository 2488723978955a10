"""Taking turns at SQLite's one write lock, with other threads and other processes."""

import sqlite3
import threading
import time
from collections.abc import Callable

from duetime.store.sqlite.fair_lock import FairLock

LOCK_TIMEOUT = 15.0
"""Seconds to wait for the write lock before reporting it."""

_BREAK, _BETWEEN_BREAKS = 0.002, 0.080

Kind = type[sqlite3.Connection]


class Writer:
    """Keeps a connection of each kind, and lets one thread at a time use any of them."""

    def __init__(self, connect: Callable[[Kind], sqlite3.Connection]) -> None:
        self.lock = FairLock()
        self.user_lock = threading.Lock()
        self._connect = connect
        self._connections: dict[Kind, sqlite3.Connection] = {}
        self._writing_since = self._released_at = 0.0

    def take(self, kind: Kind = sqlite3.Connection) -> sqlite3.Connection:
        """Wait for the write lock, and begin a transaction."""
        if not self.lock.acquire(LOCK_TIMEOUT):
            raise _locked()
        connection = self._connections.get(kind)
        try:
            if connection is None:
                connection = self._connections[kind] = self._connect(kind)
            elif connection.in_transaction:  # Ctrl-C cut the last turn short.
                connection.execute("ROLLBACK")
            self._let_others_in()
            when_unlocked(connection, "BEGIN IMMEDIATE")
            return connection
        except BaseException:
            self.give_back(connection)
            raise

    def give_back(self, connection: sqlite3.Connection | None) -> None:
        """Rolls back whatever has not been committed."""
        try:
            if connection:
                self._roll_back(connection)
        finally:
            self._released_at = time.monotonic()
            self.lock.release()

    def disown(self, connection: sqlite3.Connection) -> None:
        """The next turn gets a new one."""
        self._connections.pop(type(connection), None)

    def close(self) -> None:
        """Call with the lock held."""
        while self._connections:
            sqlite3.Connection.close(self._connections.popitem()[1])

    def _roll_back(self, connection: sqlite3.Connection) -> None:
        try:
            if connection.in_transaction:
                connection.execute("ROLLBACK")
        except sqlite3.Error:
            self.disown(connection)
            sqlite3.Connection.close(connection)

    def _let_others_in(self) -> None:
        """Other processes poll for the lock, so one that leaves it too seldom takes a break."""
        now = time.monotonic()
        earned = (now - self._released_at) * _BETWEEN_BREAKS / _BREAK
        self._writing_since = min(now, self._writing_since + earned)
        if now - self._writing_since > _BETWEEN_BREAKS:
            time.sleep(_BREAK)
            self._writing_since = now


def when_unlocked(connection: sqlite3.Connection, statement: str) -> None:
    """SQLite's own wait backs off to 100 ms, which lets a busy process starve the others."""
    deadline = time.monotonic() + LOCK_TIMEOUT
    while True:
        try:
            connection.execute(statement)
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.001)


def _locked() -> sqlite3.OperationalError:
    """The same as when it is another process that holds the lock."""
    error = sqlite3.OperationalError("database is locked")
    error.sqlite_errorcode = sqlite3.SQLITE_BUSY
    return error
