"""The store in PostgreSQL. Through a pooler such as PgBouncer, nothing outlasts a transaction."""

import os
import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from duetime.durations import HOUR
from duetime.errors import StoreError, StoreUnavailable, UsageError
from duetime.store.postgres.session import PostgresSession
from duetime.store.postgres.wire import Wire
from duetime.store.session import Session
from duetime.store.store import Block, Store, Translation, UserTransaction, refuse_to_end
from duetime.store.transaction import Transaction

_MOST_IDLE = 32

# A connection whose other end vanished is given up in about half a minute, not in hours.
_CONNECTION_DEFAULTS = {
    "application_name": "duetime",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}

# A queue's statistics are always out of date, and every statement here is written for an index.
_DISTRUSTED = ("enable_seqscan", "enable_bitmapscan", "jit")
_TRUST_INDEXES = "".join(f"SET LOCAL {setting} = off;" for setting in _DISTRUSTED)
_PLAN_AS_USUAL = "".join(f"SET LOCAL {setting} TO DEFAULT;" for setting in _DISTRUSTED)

_REFUSED = re.compile(
    r"authentication failed|does not exist|no pg_hba|no password supplied|no such (database|user)"
    r"|invalid \w+( option)? value|invalid port"
)
_PASSING = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.ReadOnlySqlTransaction,
)


class _PostgresErrors(Translation):
    def of(self, error: BaseException) -> StoreError | None:
        if not isinstance(error, psycopg.Error):
            return None
        # A connection that breaks in mid-answer can leave one of these two, with no code.
        is_bare = type(error) in (psycopg.DatabaseError, psycopg.InternalError)
        kind = StoreUnavailable if is_bare or isinstance(error, _PASSING) else StoreError
        first_line = self._location.scrub(str(error)).strip().partition("\n")[0]
        return kind(f"{self._location}: {first_line}")


class PostgresStore(Store):
    _translation = _PostgresErrors

    def _forget_connections(self) -> None:
        self._idle: list[_Connection] = []
        self._known_to_be_ours: weakref.WeakSet[object] = weakref.WeakSet()
        # A connection and its wire refer to each other, so both would wait for the collector.
        weakref.finalize(self, _close_idle, self._idle, os.getpid())

    def close(self) -> None:
        _close_idle(self._idle, os.getpid())

    @contextmanager
    def within(self, connection: object) -> Iterator[Transaction]:
        usable = connection
        if isinstance(connection, psycopg.AsyncConnection):
            usable = _sync_view(connection)
        if not isinstance(usable, psycopg.Connection):
            raise UsageError(
                "connection= is not a psycopg 3 connection, but duetime's database is"
                f" {self.location}"
            )
        session = PostgresSession(usable, self.clock)
        if connection not in self._known_to_be_ours:
            with self._checked()._read() as ours:
                if _identity(session) != _identity(ours.session):
                    raise UsageError(
                        f"connection= leads to another database or schema than {self.location}."
                        " Only one database can share a transaction: use App(db=…)."
                    )
            self._known_to_be_ours.add(connection)
        yield Transaction(session)

    @contextmanager
    def _read(self) -> Iterator[Transaction]:
        connection = self._take()
        try:
            with self.errors:
                yield Transaction(PostgresSession(connection, self.clock, connection.wire))
        finally:
            self._give_back(connection)

    _write_once = _read

    def _write(self) -> Block:
        return self._transaction(self.patience)

    def _browse(self) -> Block:
        return self._transaction(HOUR, "SET TRANSACTION READ ONLY;")

    @contextmanager
    def _transaction(self, patience: int, settings: str = "") -> Iterator[Transaction]:
        connection = self._take()
        wire = connection.wire
        try:
            with self.errors:
                session = PostgresSession(connection, self.clock, wire)
                session.begin(wire, patience, settings + ("" if wire.is_direct else _TRUST_INDEXES))
                yield Transaction(session)
                wire.script("COMMIT")
        finally:
            self._give_back(connection)

    def _lend(self, patience: int) -> UserTransaction:
        loan = _PostgresLoan(self, self._take())
        try:
            with self.errors:
                loan.session.begin(loan.connection.wire, patience, _PLAN_AS_USUAL)
        except BaseException:
            loan.end(commit=False)
            raise
        return loan

    def _take(self) -> "_Connection":
        try:
            while not (connection := self._idle.pop()).wire.is_alive():
                connection.pgconn.finish()
        except IndexError:
            return self._connect()
        return connection

    def _connect(self) -> "_Connection":
        try:
            with self.errors:
                given = conninfo_to_dict(self.location.address)
                options: dict[str, Any] = _CONNECTION_DEFAULTS | given
                connection = _Connection.connect(autocommit=True, prepare_threshold=None, **options)
                connection.wire = Wire(connection)
                if connection.wire.is_direct:
                    connection.wire.script(_TRUST_INDEXES.replace("LOCAL", "SESSION"))
                return connection
        except StoreUnavailable as error:
            if _REFUSED.search(str(error.__context__)):
                raise StoreError(str(error)) from None
            raise

    def _give_back(self, connection: "_Connection") -> None:
        status = connection.pgconn.transaction_status
        if status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
            with suppress(psycopg.Error):
                connection.execute("ROLLBACK")
        is_clean = connection.pgconn.transaction_status == TransactionStatus.IDLE
        if is_clean and len(self._idle) < _MOST_IDLE:
            self._idle.append(connection)
        else:
            connection.pgconn.finish()


def _close_idle(idle: list["_Connection"], owner: int) -> None:
    """A forked child must leave its parent's connections open."""
    with suppress(IndexError):
        while owner == os.getpid():
            idle.pop().pgconn.finish()


def _identity(session: Session) -> object:
    """A copy of a database has the same random identity, so the name is part of it."""
    return session.has_table("duetime_facts") and session.rows(
        "SELECT value, current_database() FROM duetime_facts WHERE name = 'identity'"
    )


class _View:
    """A second face on another connection's socket, which it must never close."""

    def __del__(self) -> None:
        pass


class _SyncView(_View, psycopg.Connection[Any]):  # type: ignore[misc]
    pass


class _AsyncView(_View, psycopg.AsyncConnection[Any]):  # type: ignore[misc]
    commit = rollback = close = __aenter__ = refuse_to_end


def _sync_view(connection: psycopg.AsyncConnection[Any]) -> psycopg.Connection[Any]:
    """Lets a worker thread use the connection while the coroutine that owns it awaits us."""
    view = _SyncView(connection.pgconn)
    # Each new face takes over the socket's notices. They belong to the owner.
    owner: Any = weakref.ref(connection)
    connection.pgconn.notice_handler = lambda result: connection._notice_handler(owner, result)
    connection.pgconn.notify_handler = lambda notify: connection._notify_handler(owner, notify)
    for setting in ("_autocommit", "_isolation_level", "_read_only", "_deferrable"):
        setattr(view, setting, getattr(connection, setting))
    return view


class _Connection(_View, psycopg.Connection[Any]):  # type: ignore[misc]
    commit = rollback = close = __enter__ = refuse_to_end

    wire: Wire

    @cached_property
    def as_async(self) -> psycopg.AsyncConnection[Any]:
        view = _AsyncView(self.pgconn)
        view.prepare_threshold = None
        return view


class _PostgresLoan(UserTransaction):
    store: PostgresStore
    session: PostgresSession

    def __init__(self, store: PostgresStore, connection: _Connection) -> None:
        self.store, self.connection = store, connection
        self.session = PostgresSession(connection, store.clock)
        connection.row_factory = tuple_row

    def async_connection(self) -> Any:
        self.connection.as_async.row_factory = tuple_row
        return self.connection.as_async

    def end(self, *, commit: bool) -> None:
        if not self.is_open:
            return
        self.is_open = False
        try:
            if commit:
                with self.store.errors:
                    self.session.run("COMMIT")
        finally:
            if self.connection.info.encoding != self.connection.wire.encoding:
                self.connection.pgconn.finish()  # The work changed it, and the wire cannot follow.
            self.store._give_back(self.connection)
