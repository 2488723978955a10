"""`fire.transaction()` on PostgreSQL."""

from contextlib import suppress
from typing import Any

import psycopg

from duetime.store.postgres.pool import Pool, PoolFull
from duetime.store.postgres.session import PostgresSession
from duetime.store.postgres.views import AsyncView, SyncView
from duetime.store.store import DEFAULT_TIMEOUT, Store, UserTransaction


class PostgresUserTransaction(UserTransaction):
    session: PostgresSession

    def __init__(self, store: Store, pool: Pool, timeout: int) -> None:
        """It waits for a connection for as long as other work is using them all."""
        self.store, self._pool = store, pool
        while not hasattr(self, "_connection"):
            with suppress(PoolFull):
                self._connection = pool.take(DEFAULT_TIMEOUT)
        self.session = PostgresSession(self._connection, store.clock)
        try:
            self.session.begin(timeout)
        except BaseException:
            self.end(commit=False)
            raise

    def connection(self, *, is_async: bool) -> Any:
        view = (AsyncView if is_async else SyncView)(self._connection.pgconn)
        view.prepare_threshold = None
        return view

    def end(self, *, commit: bool) -> None:
        if not self.is_open:
            return
        self.is_open = False
        try:
            with self.store.errors() if commit else suppress(psycopg.Error):
                self.session.script("COMMIT" if commit else "ROLLBACK")
        finally:
            self._pool.give_back(self._connection)
