"""`fire.transaction()` on PostgreSQL."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus

from duetime.durations import SECOND, format_duration
from duetime.errors import StoreError, StoreUnavailable
from duetime.store.postgres.pool import Pool, PoolFull, read_only_server
from duetime.store.postgres.session import IS_WRITABLE, PostgresSession, limit_idling
from duetime.store.postgres.silence import answered_within
from duetime.store.postgres.views import AsyncWorkView, WorkView
from duetime.store.session import Session
from duetime.store.store import DEFAULT_TIMEOUT, Store, UserTransaction

# DISCARD ALL spelled out, because it cannot share a message with COMMIT. In a message of its own it
# would cost a round trip, and PgBouncer would send it to some other connection.
_RESET = """CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL; DEALLOCATE ALL;
            UNLISTEN *; SELECT pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES"""

_SETTINGS = ("session_authorization", "role", "search_path", "statement_timeout")
"""Those that could break a statement of ours. Changing the first changes the second."""
_SET_ASIDE = "SELECT " + ", ".join(
    [f"set_config('duetime.{name}', current_setting('{name}'), true)" for name in _SETTINGS]
    + [f"set_config('{name}', NULL, true)" for name in _SETTINGS]
)
_PUT_BACK = "SELECT " + ", ".join(
    f"set_config('{name}', current_setting('duetime.{name}'), true)" for name in _SETTINGS
)

_SERVER_TROUBLE = (errors.DiskFull, errors.IoError)
_CONFLICTS = (errors.SerializationFailure, errors.DeadlockDetected)


class _GuestSession(PostgresSession):
    """Runs our statements under the connection's defaults, whatever the work has set."""

    def _execute_spelled(self, sql: str, params: Mapping[str, object]) -> psycopg.Cursor[Any]:
        # Only a cursor that binds on the client can send three statements in one round trip.
        cursor = self._cursor(psycopg.ClientCursor)
        try:
            cursor.execute(self._message(sql), params).nextset()
        except errors.ReadOnlySqlTransaction:  # The server took writes when the block began.
            raise StoreError("the work made fire.transaction() read-only, but it writes") from None
        return cursor

    def _message(self, sql: str) -> str:
        return f"{_SET_ASIDE}; {sql}; {_PUT_BACK}"


class _CommittingSession(_GuestSession):
    """Sends the commit along with an UPDATE, which saves a quarter of the round trips."""

    def _message(self, sql: str) -> str:
        # Only an error keeps the server from going on to the commit.
        must_change = f"WITH changed AS ({sql} RETURNING 1) SELECT 1 / count(*) FROM changed"
        return f"{super()._message(must_change)}; COMMIT; {_RESET}"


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
        self.session = _GuestSession(self._view, store.clock)

    def connection(self, *, is_async: bool) -> Any:
        return AsyncWorkView.of(self._connection, self._guard) if is_async else self._view

    def commit_with(self, last_write: Callable[[Session], int]) -> bool:
        self._is_committing = True
        try:
            last_write(_CommittingSession(self._view, self.store.clock))
        except psycopg.Error as error:
            if isinstance(error, errors.DivisionByZero) and not error.diag.context:
                return False
            if isinstance(error, _CONFLICTS):
                self.trouble = StoreUnavailable(self.store.translate(error))
            # Anything else comes from the work, such as from a constraint that it deferred.
            raise self.trouble or StoreError(self.store.translate(error)) from None
        self._is_reset, self.trouble = True, None
        return True

    def close(self) -> None:
        self.is_open = False
        try:
            if not self._is_reset:
                with suppress(psycopg.Error):
                    self._is_reset = bool(self._own.script(f"ROLLBACK; {_RESET}"))
            if self._connection.broken and self.trouble:
                self.store.close()
        finally:
            self._pool.give_back(self._connection, is_broken=not self._is_reset)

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
                   WHERE pid = :pid AND wait_event_type IS DISTINCT FROM 'Client'"""
        try:
            with self.store.read(self._timeout // 2) as tx:
                return bool(tx.session.rows(query, pid=self._backend))
        except StoreError:
            return True  # There is no telling, and nothing else could be done meanwhile.
