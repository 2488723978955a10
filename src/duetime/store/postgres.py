"""The store in PostgreSQL. Through a pooler such as PgBouncer, nothing outlasts a transaction."""

import re
import selectors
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
from duetime.store.base import Loan, Store, refuse_to_end
from duetime.store.postgres_session import PostgresSession
from duetime.store.session import Session
from duetime.store.transaction import Transaction

_MOST_IDLE = 32
_ONLY_WHEN_ASKED = 1 << 62
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)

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


class PostgresStore(Store):
    def _forget_connections(self) -> None:
        self._idle: list[_Connection] = []
        self._known_to_be_ours: weakref.WeakSet[object] = weakref.WeakSet()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().pgconn.finish()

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
                if _identity(session) != _identity(ours):
                    raise UsageError(
                        f"connection= leads to another database or schema than {self.location}."
                        " Only one database can share a transaction: use App(db=…)."
                    )
            self._known_to_be_ours.add(connection)
        yield Transaction(session)

    @contextmanager
    def _read(self) -> Iterator[PostgresSession]:
        connection = self._take()
        try:
            with self._errors():
                yield PostgresSession(connection, self.clock, prepares=connection.is_direct)
        finally:
            self._give_back(connection)

    _write_once = _read

    @contextmanager
    def _write(self) -> Iterator[Session]:
        with self._read() as session:
            session.begin(self.patience, "" if session.prepares else _TRUST_INDEXES)
            yield session
            session.run("COMMIT")

    @contextmanager
    def _browse(self) -> Iterator[Session]:
        with self._read() as session:
            session.begin(HOUR, f"SET TRANSACTION READ ONLY; {_TRUST_INDEXES}")
            yield session
            session.run("COMMIT")  # A rollback makes psycopg forget its prepared statements.

    def _lend(self, patience: int) -> Loan:
        loan = _PostgresLoan(self, self._take())
        try:
            with self._errors():
                loan.session.begin(patience, _PLAN_AS_USUAL)
        except BaseException:
            loan.end(commit=False)
            raise
        return loan

    @contextmanager
    def _translating(self, session: Session) -> Iterator[Session]:
        with self._errors():
            yield session

    def _take(self) -> "_Connection":
        with suppress(IndexError):
            while not (connection := self._idle.pop()).is_alive():
                connection.pgconn.finish()
            return connection
        try:
            options: dict[str, Any] = _CONNECTION_DEFAULTS | conninfo_to_dict(self.location.address)
            connection = _Connection.connect(autocommit=True, prepare_threshold=None, **options)
            connection.settle_in()
            return connection
        except psycopg.Error as error:
            hopeless = not _may_pass(error) or _REFUSED.search(str(error))
            raise (StoreError if hopeless else StoreUnavailable)(self._explain(error)) from None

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

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            kind = StoreUnavailable if _may_pass(error) else StoreError
            raise kind(self._explain(error)) from None

    def _explain(self, error: psycopg.Error) -> str:
        first_line = self.location.scrub(str(error)).strip().partition("\n")[0]
        return f"{self.location}: {first_line}"


def _may_pass(error: psycopg.Error) -> bool:
    # A connection that breaks in mid-answer can leave one of these two, with no code.
    is_bare = type(error) in (psycopg.DatabaseError, psycopg.InternalError)
    return is_bare or isinstance(error, _PASSING)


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

    is_direct = False
    """No pooler is in between, so settings and prepared statements stay with this connection."""

    def settle_in(self) -> None:
        # A pooler makes up the process id that it announces.
        (pid,) = self.execute("SELECT pg_backend_pid()").fetchall()[0]
        if pid == self.pgconn.backend_pid:
            self.execute(_TRUST_INDEXES.replace("LOCAL", "SESSION"))
            self.is_direct, self.prepare_threshold = True, _ONLY_WHEN_ASKED

    @cached_property
    def as_async(self) -> psycopg.AsyncConnection[Any]:
        view = _AsyncView(self.pgconn)
        view.prepare_threshold = None
        return view

    def is_alive(self) -> bool:
        """An idle connection has nothing to read, unless the server has said goodbye."""
        with _Selector() as selector:
            selector.register(self.pgconn.socket, selectors.EVENT_READ)
            return not selector.select(0)


class _PostgresLoan(Loan):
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
                with self.store._errors():
                    self.session.run("COMMIT")
        finally:
            self.store._give_back(self.connection)
