"""The store in PostgreSQL. Through a pooler such as PgBouncer, nothing outlasts a transaction."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
from psycopg.pq import TransactionStatus

from duetime.durations import HOUR, MILLISECOND, MINUTE
from duetime.errors import StoreError, StoreUnavailable, UsageError
from duetime.store.caller_transaction import CallerTransaction
from duetime.store.foreign import DriverConnection, WouldBlock
from duetime.store.postgres.callers import SESSIONS
from duetime.store.postgres.pool import Connection, Pool, read_only_server
from duetime.store.postgres.reach import Reach, explaining_refusals
from duetime.store.postgres.session import PostgresSession
from duetime.store.postgres.silence import SHORTEST_WAIT, answered_within
from duetime.store.postgres.user_transaction import PostgresUserTransaction
from duetime.store.session import Session
from duetime.store.store import DEFAULT_TIMEOUT, Store, UserTransaction
from duetime.store.transaction import Transaction

# A queue's statistics are always out of date, and every statement of ours is written for an index.
_TRUST_INDEXES = "".join(
    f"SET LOCAL {setting} = off;" for setting in ("enable_seqscan", "enable_bitmapscan", "jit")
)
_BROWSING_TIMEOUT = 2 * MINUTE
_IN_TRANSACTION = (TransactionStatus.INTRANS, TransactionStatus.INERROR)
_PASSING = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.ReadOnlySqlTransaction,
)


class PostgresStore(Store):
    def _forget_connections(self) -> None:
        # Three pools, so that neither busy work nor a blocked call can starve the heartbeat.
        url, general = self.location.address, max(2, self.pool_size // 4)
        self._heartbeat = Pool(url, 1, _configure)
        self._general = Pool(url, general, _configure)
        self._work = Pool(url, self.pool_size - general - 1, lambda _: None)
        self._reach: Reach | None = None
        self._known_to_be_ours: weakref.WeakSet[object] = weakref.WeakSet()

    def close(self) -> None:
        for pool in (self._heartbeat, self._general, self._work):
            pool.close()

    def translate(self, error: BaseException) -> StoreError | None:
        if not isinstance(error, psycopg.Error):
            return None
        # A connection that breaks in mid-answer can leave one of these two, with no code.
        is_bare = type(error) in (psycopg.DatabaseError, psycopg.InternalError)
        kind = StoreUnavailable if is_bare or isinstance(error, _PASSING) else StoreError
        first_line = self.location.scrub(str(error)).strip().partition("\n")[0]
        return kind(f"{self.location}: {first_line}")

    def on_callers(self, given: DriverConnection) -> CallerTransaction:
        if given.driver not in SESSIONS:
            raise UsageError(
                f"connection= leads to SQLite, but duetime's database is {self.location}."
                " Only one database can share a transaction: use App(db=…)."
            )
        session = SESSIONS[given.driver](given, self.clock)
        return CallerTransaction(session, session.commits_at_once)

    @contextmanager
    def within(self, given: DriverConnection) -> Iterator[CallerTransaction]:
        tx = self.on_callers(given)
        if given.connection not in self._known_to_be_ours:
            self._require_our_tables(tx.session, given.may_block)
            with suppress(TypeError):  # The proxies of asyncpg's pool cannot be remembered.
                self._known_to_be_ours.add(given.connection)
        with explaining_refusals(self.location):
            yield tx

    def _require_our_tables(self, theirs: Session, may_block: bool) -> None:
        if self._reach and Reach.of(theirs) == self._reach:
            return
        if not may_block:
            raise WouldBlock
        # This is the first caller, or the server may have restarted since we looked.
        with self._checked_for_caller()._read(DEFAULT_TIMEOUT) as ours:
            reach = self._reach = Reach.of(ours.session)
        reach.require_same(Reach.of(theirs), self.location)

    @contextmanager
    def _read(self, timeout: int) -> Iterator[Transaction]:
        with self._connection(self._general, timeout) as connection:
            yield Transaction(self._session(connection, timeout))

    @contextmanager
    def _write_once(self) -> Iterator[Transaction]:
        with self._connection(self._general, DEFAULT_TIMEOUT) as connection:
            if _is_direct(connection):
                yield Transaction(self._session(connection, DEFAULT_TIMEOUT))
            else:  # Only a transaction can have our settings.
                with self._transaction(connection, DEFAULT_TIMEOUT) as tx:
                    yield tx

    @contextmanager
    def _write(self, timeout: int, for_heartbeat: bool = False) -> Iterator[Transaction]:
        pool = self._heartbeat if for_heartbeat else self._general
        with self._connection(pool, timeout) as db, self._transaction(db, timeout) as tx:
            yield tx

    @contextmanager
    def _transaction(self, connection: Connection, timeout: int) -> Iterator[Transaction]:
        session = self._session(connection, timeout)
        settings = _limit_lock_waits(timeout) + ("" if _is_direct(connection) else _TRUST_INDEXES)
        if not session.begin(timeout, settings):
            raise read_only_server()
        yield Transaction(session)
        session.script("COMMIT")

    @contextmanager
    def _browse(self) -> Iterator[Transaction]:
        with self._connection(self._general, DEFAULT_TIMEOUT) as connection:
            session = PostgresSession(connection, self.clock, timeout=_BROWSING_TIMEOUT)
            session.begin(HOUR, f"SET TRANSACTION READ ONLY; {_TRUST_INDEXES}")
            yield Transaction(session)
            session.script("COMMIT")

    def _begin_user_transaction(self, timeout: int) -> UserTransaction:
        return PostgresUserTransaction(self, self._work, timeout)

    def _session(self, connection: Connection, timeout: int) -> PostgresSession:
        return PostgresSession(connection, self.clock, timeout=timeout, prepare=True)

    @contextmanager
    def _connection(self, pool: Pool, timeout: int) -> Iterator[Connection]:
        with self.errors():
            connection = pool.take(timeout)
            try:
                yield connection
            except BaseException as error:
                if connection.pgconn.transaction_status in _IN_TRANSACTION:
                    with suppress(psycopg.Error), answered_within(connection, timeout):
                        connection.rollback()
                # The others lead to the same place, and each would cost another wait to find out.
                if connection.broken or isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
                    self.close()
                raise
            finally:
                pool.give_back(connection)


def _limit_lock_waits(timeout: int) -> str:
    """The server gives up first. If we did, it would go on waiting, with the locks that it has."""
    return f"SET LOCAL lock_timeout = {max(timeout, SHORTEST_WAIT) * 3 // 4 // MILLISECOND};"


def _configure(connection: Connection) -> None:
    """Settings and prepared statements stay with a connection only if no pooler is in between."""
    session = PostgresSession(connection, None, timeout=SHORTEST_WAIT)
    # A pooler makes up the process id that it announces.
    if session.script("SELECT pg_backend_pid()") == (connection.info.backend_pid,):
        settings = _TRUST_INDEXES + _limit_lock_waits(DEFAULT_TIMEOUT)
        session.script(
            f"{settings.replace('LOCAL', 'SESSION')}"
            " SET default_transaction_isolation = 'read committed'"
        )
        connection.prepare_threshold = 2


def _is_direct(connection: Connection) -> bool:
    return connection.prepare_threshold is not None
