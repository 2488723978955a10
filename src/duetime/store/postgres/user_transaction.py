"""`fire.transaction()` on PostgreSQL."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus

from duetime.durations import SECOND, format_duration
from duetime.errors import StoreError, StoreUnavailable
from duetime.store.postgres.guest import Baseline, CommittingSession, GuestSession, changed_nothing
from duetime.store.postgres.pool import Connection, Pool, PoolFull, read_only_server
from duetime.store.postgres.session import IS_WRITABLE, PostgresSession, limit_idling
from duetime.store.postgres.silence import answered_within, hang_up
from duetime.store.postgres.views import AsyncWorkView, WorkView
from duetime.store.session import Session
from duetime.store.store import DEFAULT_TIMEOUT, Store, UserTransaction

_BASELINES: WeakKeyDictionary[Connection, Baseline] = WeakKeyDictionary()
_SERVER_TROUBLE = (errors.DiskFull, errors.IoError)
_CONFLICTS = (errors.SerializationFailure, errors.DeadlockDetected)


class PostgresUserTransaction(UserTransaction):
    session: PostgresSession

    def __init__(self, store: Store, pool: Pool, timeout: int) -> None:
        """It waits for a connection for as long as other work is using them all."""
        self.store, self._pool, self._timeout = store, pool, timeout
        while not hasattr(self, "_connection"):
            with suppress(PoolFull):
                self._connection = pool.take(DEFAULT_TIMEOUT)
        self._own = PostgresSession(self._connection, None, timeout=timeout // 2)
        try:
            if self._connection not in _BASELINES:
                _BASELINES[self._connection] = Baseline.of(self._connection)
            self._baseline = _BASELINES[self._connection]
            # The work's own transaction is the second, so that it can still choose its isolation.
            self._backend, is_writable = self._own.script(
                f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_backend_pid(), {IS_WRITABLE};"
                f" COMMIT AND CHAIN; {limit_idling(timeout)}"
            )
            if not is_writable:
                raise read_only_server()
        except BaseException:
            store.close()
            pool.give_back(self._connection)
            raise
        self._used_at, self._is_committing, self._is_reset = time.monotonic(), False, False
        self._view = WorkView.of(self._connection, self._guard)
        self.session = GuestSession(self._view, store.clock, self._baseline)

    def connection(self, *, is_async: bool) -> Any:
        return AsyncWorkView.of(self._connection, self._guard) if is_async else self._view

    def commit_with(self, last_write: Callable[[Session], int]) -> bool:
        self._is_committing = True
        try:
            last_write(CommittingSession(self._view, self.store.clock, self._baseline))
        except psycopg.Error as error:
            if changed_nothing(error):
                return False
            if isinstance(error, _CONFLICTS):
                self.trouble = StoreUnavailable(self.store.translate(error))
            # Anything else comes from the work, such as from a constraint that it deferred.
            raise self.trouble or StoreError(self.store.translate(error)) from None
        self._is_reset = True
        return True

    def close(self) -> None:
        self.is_open = False
        try:
            if not self._is_reset:
                with suppress(psycopg.Error):
                    self._is_reset = bool(self._own.script(f"ROLLBACK; {self._baseline.reset}"))
            if self._connection.broken and self.trouble:
                self.store.close()
        finally:
            self._pool.give_back(self._connection, is_broken=not self._is_reset)

    def take_back(self) -> None:
        self.failure = StoreError("fire.transaction() was rolled back: the work was hung")
        if self.is_open and self._pool.write_off(self._connection):
            hang_up(self._connection)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Goes around each exchange with the server, the work's and ours."""
        self.require_open()
        pgconn = self._connection.pgconn
        has_idled = time.monotonic() - self._used_at > 0.9 * self._timeout / SECOND
        try:
            with answered_within(self._connection, self._timeout, self._server_is_busy):
                yield
        except psycopg.Error as error:
            if self._connection.broken and has_idled:
                self.failure = StoreError(
                    "fire.transaction() was rolled back: it sat idle for longer than the lease,"
                    f" {format_duration(self._timeout)}. Do the slow part before the block."
                )
                raise self.failure from None
            if self._connection.broken or isinstance(error, _SERVER_TROUBLE):
                self.trouble = self.trouble or StoreUnavailable(self.store.translate(error))
            raise
        finally:
            self._used_at = time.monotonic()
        if pgconn.transaction_status == TransactionStatus.IDLE and not self._is_committing:
            self.failure = StoreError(
                "the work ended the transaction of fire.transaction() with a statement of its own."
                " Leave the block to commit, or raise to roll back."
            )
            raise self.failure

    def _server_is_busy(self) -> bool:
        """The work's statements may take any time, so ask by another connection if this one is."""
        query = """SELECT 1 FROM pg_stat_activity
                   WHERE pid = :pid AND (wait_event IS DISTINCT FROM 'ClientRead'
                       OR state_change > clock_timestamp() - make_interval(secs => :seconds))"""
        seconds = self._timeout / SECOND / 2  # `executemany` is one exchange, with gaps in it.
        try:
            with self.store.read(self._timeout // 2) as tx:
                return bool(tx.session.rows(query, pid=self._backend, seconds=seconds))
        except StoreError:
            return True  # There is no telling, and nothing else could be done meanwhile.
