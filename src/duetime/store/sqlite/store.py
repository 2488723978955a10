"""The store in a SQLite file: WAL, full durability, and one writer at a time."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import cast
from weakref import WeakSet

from duetime.errors import StoreError, StoreUnavailable, UsageError
from duetime.store import migrations
from duetime.store.caller_transaction import CallerTransaction
from duetime.store.foreign import DriverConnection, WouldBlock
from duetime.store.location import WITH_DB
from duetime.store.sqlite.callers import SESSIONS, CallerSession
from duetime.store.sqlite.fair_lock import Turn
from duetime.store.sqlite.session import SqliteSession
from duetime.store.sqlite.user_transaction import SqliteUserTransaction
from duetime.store.sqlite.writer import Kind, Writer, when_unlocked
from duetime.store.store import USER_TRANSACTION, Store, UserTransaction
from duetime.store.transaction import Transaction

_OLDEST_SQLITE = (3, 35)
_FORK_TIMEOUT = 3.0
_NOT_OURS = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
_HOPELESS = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CONSTRAINT)


class SqliteStore(Store):
    durable = True
    """Only a throwaway store turns this off."""

    def _forget_connections(self) -> None:
        self._path = Path(self.location.address)
        self._known_to_be_ours: WeakSet[object] = WeakSet()
        self._names_of_our_file: set[str] = set()
        self._writer = Writer(self._open_writer)
        self._readers: list[sqlite3.Connection] = []
        self._readers_out = 0
        # Entered directly, since Ctrl-C can strike inside the condition's own __enter__.
        self._readers_lock = threading.RLock()
        self._readers_change = threading.Condition(self._readers_lock)

    def close(self) -> None:
        with self._closed(timeout=0):
            pass

    def translate(self, error: BaseException) -> StoreError | None:
        if not isinstance(error, sqlite3.Error):
            return None
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if code in _NOT_OURS:
            return StoreError(
                f"{self.location} is not a duetime database ({error}), and was left untouched."
                " Name another file" + WITH_DB
            )
        kind = StoreError if code in _HOPELESS else StoreUnavailable
        return kind(f"{self.location}: {error}")

    def _hold_still(self) -> AbstractContextManager[None]:
        # A child that inherits an open file believes that it holds the parent's locks.
        return self._closed(timeout=0 if USER_TRANSACTION.get() else _FORK_TIMEOUT)

    @contextmanager
    def _closed(self, timeout: float) -> Iterator[None]:
        """Close the connections that are idle within `timeout`, and let none be opened."""
        with ExitStack() as holds:
            holds.callback(self._writer.lock.release, turn := Turn())
            if self._writer.lock.acquire(turn, timeout):
                self._writer.close()
            holds.enter_context(self._readers_change)
            self._readers_change.wait_for(lambda: not self._readers_out, timeout)
            while self._readers:
                self._readers.pop().close()
            yield

    def on_callers(self, given: DriverConnection) -> CallerTransaction:
        if given.driver not in SESSIONS:
            raise UsageError(
                f"connection= leads to PostgreSQL, but duetime's database is {self.location}."
                " Only one database can share a transaction: use App(db=…)."
            )
        session = SESSIONS[given.driver](given, self.clock)
        return CallerTransaction(session, session.commits_at_once)

    @contextmanager
    def within(self, given: DriverConnection) -> Iterator[CallerTransaction]:
        tx = self.on_callers(given)
        session = cast(CallerSession, tx.session)
        if given.connection not in self._known_to_be_ours:
            self._require_our_file(session.file())
            with suppress(TypeError):  # A plain sqlite3 connection cannot be remembered.
                self._known_to_be_ours.add(given.connection)
        if not (self._is_checked or given.may_block):
            raise WouldBlock
        if given.connection.in_transaction and not self._is_checked:
            self._check_through(session)
        else:
            self._checked_for_caller()
        yield tx

    def _require_our_file(self, theirs: str) -> None:
        if theirs in self._names_of_our_file:
            return
        if not theirs or Path(theirs).resolve() != self._path.resolve():
            raise UsageError(
                f"connection= leads to {theirs or 'a database in memory'}, but duetime's database"
                f" is {self.location}. Only one database can share a transaction: use App(db=…)."
            )
        self._names_of_our_file.add(theirs)

    def _check_through(self, theirs: CallerSession) -> None:
        """The caller may hold a lock that a connection of our own would wait for in vain."""
        try:
            theirs.begin_writing()  # A transaction that has only read cannot wait for the lock.
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
        if not migrations.step_of(theirs, self.location):  # Later steps can wait.
            if not self._migrates:
                raise self._needs_migrating(0)
            migrations.apply(theirs, self.location)

    def _exists(self) -> bool:
        if self._path.is_dir():
            raise StoreError(f"{self.location} is a folder. Name a file, such as duetime.db.")
        return self._path.exists()

    @contextmanager
    def _peek(self) -> Iterator[Transaction]:
        # A read-only connection would leave new -wal and -shm files behind; an ordinary one would
        # fold an existing log into the file.
        mode = "ro" if Path(f"{self._path}-wal").exists() else "rw"
        with self.errors(), closing(self._connect(mode)) as connection:
            yield Transaction(SqliteSession(connection, self.clock))

    @contextmanager
    def _read(self, timeout: int) -> Iterator[Transaction]:
        with self.errors():
            with self._readers_lock:
                connection = self._readers.pop() if self._readers else self._connect("rw")
                self._readers_out += 1
            try:
                yield Transaction(SqliteSession(connection, self.clock))
            finally:
                with self._readers_lock:
                    self._readers.append(connection)
                    self._readers_out -= 1
                    self._readers_change.notify_all()

    @contextmanager
    def _write(self, timeout: int, for_heartbeat: bool = False) -> Iterator[Transaction]:
        with self.errors(), self._writer.transaction() as connection:
            yield Transaction(SqliteSession(connection, self.clock))
            connection.commit()

    def _begin_user_transaction(self, timeout: int) -> UserTransaction:
        return SqliteUserTransaction(self, self._writer, timeout)

    def _open_writer(self, kind: Kind) -> sqlite3.Connection:
        if not self._path.parent.is_dir():
            raise StoreError(f"cannot create {self.location}: its folder does not exist")
        connection = self._connect("rwc", kind)
        when_unlocked(connection, "PRAGMA journal_mode = WAL")
        for setting in (
            f"synchronous = {'FULL' if self.durable else 'OFF'}",
            "cache_size = -16000",
            "temp_store = MEMORY",
            "busy_timeout = 0",
        ):
            when_unlocked(connection, f"PRAGMA {setting}")
        return connection

    def _connect(self, mode: str, kind: Kind = sqlite3.Connection) -> sqlite3.Connection:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StoreError(f"duetime needs SQLite 3.35, and this is {sqlite3.sqlite_version}")
        return sqlite3.connect(
            f"{self._path.as_uri()}?mode={mode}",
            uri=True,
            factory=kind,
            isolation_level=None,
            check_same_thread=False,
        )
