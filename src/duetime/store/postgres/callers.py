"""Our statements on the caller's connection, through each driver.

None uses the connection's factories or JSON codecs. None leaves a prepared statement behind, since
through PgBouncer the next transaction may get another server.
"""

import re
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import psycopg
from psycopg.pq import PipelineStatus, TransactionStatus

from duetime.clock import Clock
from duetime.store.foreign import Driver, DriverConnection
from duetime.store.postgres.session import Answer, PostgresSession
from duetime.store.session import Fetched

_IN_TRANSACTION = (TransactionStatus.INTRANS, TransactionStatus.INERROR)
_PLACEHOLDER = re.compile(r"%%|%\((\w+)\)s")


class CallerSession(PostgresSession):
    """On a plain psycopg 3 connection. The other drivers differ from it as little as they can."""

    _connection: Any

    def __init__(self, given: DriverConnection, clock: Clock | None) -> None:
        super().__init__(given.connection, clock)
        self._wait_for = given.wait_for

    def commits_at_once(self) -> bool:
        if not self._connection.autocommit or self._is_in_transaction():
            return False
        self.rows("SELECT 1")  # In a `with` block, psycopg2 begins now in spite of autocommit.
        return not self._is_in_transaction()

    def _is_in_transaction(self) -> bool:
        return self._connection.info.transaction_status in _IN_TRANSACTION

    def _execute_spelled(self, sql: str, params: Mapping[str, object]) -> Answer:
        with self._until_answered():
            return super()._execute_spelled(sql, params)

    def _until_answered(self) -> Any:
        """In the caller's pipeline, a statement has no row count until an inner block ends."""
        is_off = self._connection.pgconn.pipeline_status == PipelineStatus.OFF
        return nullcontext() if is_off else self._connection.pipeline()


class _AsyncPsycopgSession(CallerSession):
    def _execute_spelled(self, sql: str, params: Mapping[str, object]) -> Fetched:
        async def execute() -> Fetched:
            async with self._until_answered():
                cursor = await self._cursor(psycopg.AsyncCursor).execute(sql, params, prepare=False)
            return Fetched(cursor.rowcount, await cursor.fetchall() if cursor.description else [])

        return self._wait_for(execute())


class _Psycopg2Session(CallerSession):
    def _execute_spelled(self, sql: str, params: Mapping[str, object]) -> Fetched:
        from psycopg2.extensions import cursor as plain_cursor

        with self._connection.cursor(cursor_factory=plain_cursor) as cursor:
            cursor.execute(sql, params)
            return Fetched(cursor.rowcount, cursor.fetchall() if cursor.description else [])


class _AsyncpgSession(CallerSession):
    def commits_at_once(self) -> bool:
        return not self._connection.is_in_transaction()

    def _execute_spelled(self, sql: str, params: Mapping[str, object]) -> Fetched:
        return self._wait_for(self._fetch(*_numbered(sql, params)))

    async def _fetch(self, sql: str, values: list[object]) -> Fetched:
        rows = []
        if sql.startswith("UPDATE") and "RETURNING" not in sql and not values:
            status = await self._connection.execute(sql)  # One round trip, where the rest take two.
        else:
            statement = await self._connection.prepare(sql, name="")
            rows = [tuple(record) for record in await statement.fetch(*values)]
            status = statement.get_statusmsg()
        count = status.rpartition(" ")[2]
        return Fetched(int(count) if count.isdigit() else -1, rows)


def _numbered(sql: str, params: Mapping[str, object]) -> tuple[str, list[object]]:
    """asyncpg's form. Only text is sent apart, and is typed so that no JSON codec gets a list."""
    places: dict[str, int] = {}

    def spell(placeholder: re.Match[str]) -> str:
        if (name := placeholder[1]) is None:
            return "%"
        if (value := params[name]) is None:
            return "NULL"
        if isinstance(value, int | float):
            return f"({value})"
        return f"${places.setdefault(name, len(places) + 1)}::text"

    return _PLACEHOLDER.sub(spell, sql), [params[name] for name in places]


SESSIONS: dict[Driver, type[CallerSession]] = {
    Driver.PSYCOPG: CallerSession,
    Driver.ASYNC_PSYCOPG: _AsyncPsycopgSession,
    Driver.PSYCOPG2: _Psycopg2Session,
    Driver.ASYNCPG: _AsyncpgSession,
}
