"""Our statements on the caller's connection, through each driver."""

import os
import sqlite3
import threading
from collections.abc import Mapping
from typing import Any

from duetime.clock import Clock
from duetime.store.foreign import Driver, DriverConnection
from duetime.store.session import Fetched
from duetime.store.sqlite.session import SqliteSession, spell


class CallerSession(SqliteSession):
    """On a sqlite3 connection, which several threads may be using."""

    _connection: Any

    def __init__(self, given: DriverConnection, clock: Clock | None) -> None:
        super().__init__(given.connection, clock)
        self._wait_for = given.wait_for

    def file(self) -> str:
        """Empty for a database in memory."""
        return os.fsdecode(self.rows("PRAGMA database_list")[0][2])  # A text_factory gives bytes.

    def begin_writing(self) -> None:
        """Change nothing, but have sqlite3 open the transaction as it does for any write."""
        self.run("UPDATE duetime_format SET version = version WHERE false")

    def commits_at_once(self) -> bool:
        if not self._connection.in_transaction:
            self.begin_writing()
        return not self._connection.in_transaction

    def _execute(self, sql: str, params: Mapping[str, object]) -> sqlite3.Cursor | Fetched:
        cursor: sqlite3.Cursor = self._connection.cursor()
        cursor.row_factory = None
        # Since Python 3.12, threads that run the same text share a cached statement and its rows.
        return cursor.execute(f"{spell(sql)} /* {threading.get_ident()} */", params)


class _AiosqliteSession(CallerSession):
    def _execute(self, sql: str, params: Mapping[str, object]) -> Fetched:
        async def execute() -> Fetched:
            async with self._connection.cursor() as cursor:
                cursor.row_factory = None
                await cursor.execute(spell(sql), params)
                rows = await cursor.fetchall() if cursor.description else []
                return Fetched(cursor.rowcount, rows)

        return self._wait_for(execute())


SESSIONS: dict[Driver, type[CallerSession]] = {
    Driver.SQLITE3: CallerSession,
    Driver.AIOSQLITE: _AiosqliteSession,
}
