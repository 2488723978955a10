"""Taking turns at SQLite's one write lock, with other threads and other processes."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from duetime.store.sqlite.fair_lock import FairLock, Turn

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

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Rolls back whatever the block has not committed."""
        self._end_leftover_turns()
        turn = Turn()
        turn.thread = threading.get_ident()
        try:
            try:
                yield self.take(turn)
            finally:
                self.give_back(turn)
        finally:
            self.give_back(turn)  # Ctrl-C may have cut the first call short.

    def take(self, turn: Turn, kind: Kind = sqlite3.Connection) -> sqlite3.Connection:
        """Wait for the write lock, and begin. The turn must be given back even if this raises."""
        if not self.lock.acquire(turn, LOCK_TIMEOUT):
            raise _locked()
        if (connection := self._connections.get(kind)) is None:
            connection = self._connections[kind] = self._connect(kind)
        self._let_others_in()
        when_unlocked(connection, "BEGIN IMMEDIATE")
        return connection

    def give_back(self, turn: Turn) -> None:
        """Rolls back whatever has not been committed."""
        if self.lock.holder is turn:
            for connection in list(self._connections.values()):
                self._roll_back(connection)
            self._released_at = time.monotonic()
        self.lock.release(turn)

    def disown(self, connection: sqlite3.Connection) -> None:
        """The next turn gets a new one."""
        self._connections.pop(type(connection), None)

    def close(self) -> None:
        """Call with the lock held."""
        while self._connections:
            sqlite3.Connection.close(self._connections.popitem()[1])

    def _end_leftover_turns(self) -> None:
        """Ctrl-C can strike just before a block's exit, which then waits for the collector."""
        for turn in self.lock.turns():
            if turn.thread == threading.get_ident():
                if self.lock.holder is turn:
                    self.close()  # If the block does go on, it must fail and not half commit.
                self.lock.release(turn)

    def _roll_back(self, connection: sqlite3.Connection) -> None:
        try:
            sqlite3.Connection.rollback(connection)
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
            sqlite3.Cursor(connection).execute(statement)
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
