"""The store in a SQLite file: WAL, full durability, and one writer at a time."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

from duetime.durations import SECOND, format_duration
from duetime.errors import StoreError, StoreUnavailable, UsageError
from duetime.store import migrations
from duetime.store.base import CURRENT_LOAN, Loan, Store, refuse_to_end
from duetime.store.fair_lock import FairLock
from duetime.store.session import Session
from duetime.store.sqlite_session import SqliteSession
from duetime.store.transaction import Transaction

OLDEST_SQLITE = (3, 35)
LOCK_PATIENCE = 15.0
"""Seconds to wait for the write lock before reporting it."""

_FORK_PATIENCE = 3.0
_BREAK, _BETWEEN_BREAKS = 0.002, 0.080
_NOT_OURS = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
_HOPELESS = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CONSTRAINT)


class SqliteStore(Store):
    durable = True
    """Only a throwaway store turns this off."""

    def _forget_connections(self) -> None:
        self._path = Path(self.location.address)
        self._write_lock = FairLock()
        self._loan_lock = threading.Lock()
        self._writing_since = self._released_at = 0.0
        self._writers: dict[type[sqlite3.Connection], sqlite3.Connection] = {}
        self._readers: list[sqlite3.Connection] = []
        self._readers_out = 0
        self._readers_change = threading.Condition()

    def close(self) -> None:
        with self._closed(patience=0):
            pass

    def _hold_still(self) -> AbstractContextManager[None]:
        # A child that inherits an open file believes that it holds the parent's locks.
        return self._closed(patience=0 if CURRENT_LOAN.get() else _FORK_PATIENCE)

    @contextmanager
    def _closed(self, patience: float) -> Iterator[None]:
        """Close the connections that are idle within `patience`, and let none be opened."""
        with ExitStack() as holds:
            if self._write_lock.acquire(patience):
                holds.callback(self._write_lock.release)
                while self._writers:
                    sqlite3.Connection.close(self._writers.popitem()[1])
            holds.enter_context(self._readers_change)
            self._readers_change.wait_for(lambda: not self._readers_out, patience)
            while self._readers:
                self._readers.pop().close()
            yield

    @contextmanager
    def within(self, connection: object) -> Iterator[Transaction]:
        if not isinstance(connection, sqlite3.Connection):
            raise UsageError(
                f"connection= is not a SQLite connection, but duetime's database is {self.location}"
            )
        session = SqliteSession(connection, self.clock)
        theirs = session.rows("PRAGMA database_list")[0][2]
        if not theirs or Path(theirs).resolve() != self._path.resolve():
            raise UsageError(
                f"connection= leads to {theirs or 'a database in memory'}, but duetime's database"
                f" is {self.location}. Only one database can share a transaction: use App(db=…)."
            )
        if connection.in_transaction and not self._is_checked:
            self._check_through(session)
        else:
            self._checked()
        yield Transaction(session)

    def _check_through(self, theirs: Session) -> None:
        """The caller may hold a lock that a connection of our own would wait for in vain."""
        try:
            # A write first: a transaction that has only read cannot wait for the write lock.
            theirs.run("UPDATE duetime_format SET version = version WHERE false")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
        if (version := migrations.version_of(theirs, self.location)) < migrations.LATEST:
            if not self._migrates:
                raise self._needs_migrating(version)
            migrations.apply(theirs, self.location)

    def _exists(self) -> bool:
        if self._path.is_dir():
            raise StoreError(f"{self.location} is a folder. Name a file, such as duetime.db.")
        return self._path.exists()

    @contextmanager
    def _peek(self) -> Iterator[Session]:
        # A read-only connection would leave new -wal and -shm files behind; an ordinary one would
        # fold an existing log into the file.
        mode = "ro" if Path(f"{self._path}-wal").exists() else "rw"
        with self._errors(), closing(self._connect(mode)) as connection:
            yield SqliteSession(connection, self.clock)

    @contextmanager
    def _read(self) -> Iterator[Session]:
        with self._errors():
            with self._readers_change:
                connection = self._readers.pop() if self._readers else self._connect("rw")
                self._readers_out += 1
            try:
                yield SqliteSession(connection, self.clock)
            finally:
                with self._readers_change:
                    self._readers.append(connection)
                    self._readers_out -= 1
                    self._readers_change.notify_all()

    @contextmanager
    def _write(self) -> Iterator[Session]:
        connection = self._begin(sqlite3.Connection)
        with self._errors():
            try:
                yield SqliteSession(connection, self.clock)
                connection.commit()
            finally:
                self._release(connection)

    def _lend(self, patience: int) -> Loan:
        # Loans wait in a line of their own, so a heartbeat is never behind more than one.
        self._loan_lock.acquire()
        try:
            return _SqliteLoan(self, self._begin(_LentConnection), patience)
        except BaseException:
            self._loan_lock.release()
            raise

    @contextmanager
    def _translating(self, session: Session) -> Iterator[Session]:
        with self._errors():
            yield session

    def _begin(self, kind: type[sqlite3.Connection]) -> sqlite3.Connection:
        if not self._write_lock.acquire(LOCK_PATIENCE):
            raise StoreUnavailable(f"{self.location}: database is locked")
        try:
            with self._errors():
                if kind not in self._writers:
                    self._writers[kind] = self._open_writer(kind)
                self._let_others_in()
                _when_unlocked(self._writers[kind], "BEGIN IMMEDIATE")
                return self._writers[kind]
        except BaseException:
            self._write_lock.release()
            raise

    def _let_others_in(self) -> None:
        """Other processes poll for the lock, so one that writes without a break must take one."""
        now = time.monotonic()
        if now - self._released_at > _BREAK:
            self._writing_since = now
        elif now - self._writing_since > _BETWEEN_BREAKS:
            time.sleep(_BREAK)
            self._writing_since = now

    def _release(self, connection: sqlite3.Connection) -> None:
        try:
            if connection.in_transaction:
                connection.execute("ROLLBACK")
        except sqlite3.Error:
            self._writers.pop(type(connection), None)
            sqlite3.Connection.close(connection)
        finally:
            self._released_at = time.monotonic()
            self._write_lock.release()

    def _open_writer(self, kind: type[sqlite3.Connection]) -> sqlite3.Connection:
        if not self._path.parent.is_dir():
            raise StoreError(f"cannot create {self.location}: its folder does not exist")
        connection = self._connect("rwc", kind)
        _when_unlocked(connection, "PRAGMA journal_mode = WAL")
        connection.execute(f"PRAGMA synchronous = {'FULL' if self.durable else 'OFF'}")
        connection.execute("PRAGMA cache_size = -16000")
        connection.execute("PRAGMA temp_store = MEMORY")
        connection.execute("PRAGMA busy_timeout = 0")
        return connection

    def _connect(
        self, mode: str, kind: type[sqlite3.Connection] = sqlite3.Connection
    ) -> sqlite3.Connection:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise StoreError(f"duetime needs SQLite 3.35, and this is {sqlite3.sqlite_version}")
        return sqlite3.connect(
            f"{self._path.as_uri()}?mode={mode}",
            uri=True,
            factory=kind,
            isolation_level=None,
            check_same_thread=False,
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            if code in _NOT_OURS:
                raise StoreError(
                    f"{self.location} is not a duetime database ({error}), and was left untouched."
                    " Name another file with --db."
                ) from None
            kind = StoreError if code in _HOPELESS else StoreUnavailable
            raise kind(f"{self.location}: {error}") from error


def _when_unlocked(connection: sqlite3.Connection, sql: str) -> None:
    """SQLite's own wait backs off to 100 ms, which lets a busy process starve the others."""
    deadline = time.monotonic() + LOCK_PATIENCE
    while True:
        try:
            connection.execute(sql)
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.001)


class _LentConnection(sqlite3.Connection):
    commit = rollback = close = executescript = __enter__ = refuse_to_end


class _SqliteLoan(Loan):
    """Holds the only write lock, so it is taken back if it is kept too long."""

    store: SqliteStore

    def __init__(self, store: SqliteStore, connection: sqlite3.Connection, patience: int) -> None:
        self.store, self.connection = store, connection
        self.session = SqliteSession(connection, store.clock)
        self._patience = patience
        self._was_taken_back = False
        self._ending = threading.Lock()
        self._limit = threading.Timer(patience / SECOND, self._take_back)
        self._limit.daemon = True
        self._limit.start()

    def end(self, *, commit: bool) -> None:
        self._limit.cancel()
        with self._ending, self.store._errors():
            if self.is_open:
                self.is_open = False
                try:
                    if commit:
                        self.connection.execute("COMMIT")
                finally:
                    self.connection.row_factory = None
                    self.store._release(self.connection)
                    self.store._loan_lock.release()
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
            del self.store._writers[_LentConnection]
            # The work still has this connection. Read-only first, so nothing commits on its own.
            for statement in ("PRAGMA query_only = ON", "ROLLBACK"):
                self._insist(statement)
            self.store._write_lock.release()
            self.store._loan_lock.release()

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
