"""Our statements on a connection that work is using, and may have set up in any way."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import psycopg
from psycopg.pq import PipelineStatus
from psycopg.sql import quote

from duetime.clock import Clock
from duetime.errors import StoreError
from duetime.store.postgres.pool import Connection
from duetime.store.postgres.session import PostgresSession
from duetime.store.postgres.silence import SHORTEST_WAIT

# DISCARD ALL spelled out, because it cannot share a message with COMMIT. In a message of its own it
# would cost a round trip, and PgBouncer would send it to some other connection.
_RESET = """CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL; DEALLOCATE ALL;
            UNLISTEN *; DISCARD TEMP; DISCARD SEQUENCES; SELECT pg_advisory_unlock_all()"""

_SETTINGS = ("session_authorization", "role", "search_path", "statement_timeout")
"""Those that could break a statement of ours. Changing the first changes the second."""
_SAVE = [f"set_config('duetime.{name}', current_setting('{name}'), true)" for name in _SETTINGS]
_PUT_BACK = "SELECT " + ", ".join(
    f"set_config('{name}', current_setting('duetime.{name}'), true)" for name in _SETTINGS
)


class Baseline(NamedTuple):
    """Statements that return a connection to how it was when it was new."""

    set_aside: str
    """For the moment, and only what could break a statement of ours."""
    reset: str

    @classmethod
    def of(cls, connection: Connection) -> Self:
        """A pooler may have made settings of its own, which a plain reset would lose."""
        made = dict(
            PostgresSession(connection, None, timeout=SHORTEST_WAIT).rows(
                """SELECT name, setting FROM pg_settings WHERE source = 'session'
                   UNION ALL SELECT 'role', current_user WHERE current_user <> session_user"""
            )
        )
        restored = [f"set_config('{name}', {quote(made.get(name))}, true)" for name in _SETTINGS]
        remade = [f"set_config({quote(name)}, {quote(made[name])}, false)" for name in made]
        return cls(f"SELECT {', '.join(_SAVE + restored)}", ", ".join([_RESET, *remade]))


class GuestSession(PostgresSession):
    def __init__(self, connection: Connection, clock: Clock | None, baseline: Baseline) -> None:
        super().__init__(connection, clock)
        self._set_aside, self._reset = (each.replace("%", "%%") for each in baseline)

    def _execute_spelled(self, sql: str, params: Mapping[str, object]) -> Any:
        statements = self._statements(sql)
        try:
            if self._connection.pgconn.pipeline_status != PipelineStatus.OFF:
                with self._connection.pipeline():  # It takes one statement at a time.
                    return [self._cursor().execute(each, params) for each in statements][1]
            # Only a cursor that binds on the client can send several statements in one message.
            cursor = self._cursor(psycopg.ClientCursor).execute("; ".join(statements), params)
        except psycopg.errors.ReadOnlySqlTransaction:  # The server took writes as the block began.
            raise StoreError("the work made fire.transaction() read-only, but it writes") from None
        cursor.nextset()
        return cursor

    def _statements(self, sql: str) -> list[str]:
        return [self._set_aside, sql, _PUT_BACK]


class CommittingSession(GuestSession):
    """Sends the commit along with an UPDATE, which saves a quarter of the round trips."""

    def _statements(self, sql: str) -> list[str]:
        # Only an error keeps the server from going on to the commit.
        must_change = f"WITH changed AS ({sql} RETURNING 1) SELECT 1 / count(*) FROM changed"
        return [*super()._statements(must_change), "COMMIT", self._reset]


def changed_nothing(error: psycopg.Error) -> bool:
    """Whether a `CommittingSession` raised it for that reason. A trigger's error has a context."""
    return isinstance(error, psycopg.errors.DivisionByZero) and not error.diag.context
