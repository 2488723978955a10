"""The short way to send the statements that run all the time, on a connection of our own.

A psycopg cursor costs more than a round trip to a nearby server. These statements take only
numbers and text, and so need none of what it does.
"""

import selectors
from collections.abc import Mapping
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import psycopg
from psycopg.adapt import Transformer
from psycopg.generators import execute
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from duetime.store.session import PARAMETER

_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Answer(NamedTuple):
    """As much of a cursor as a session uses."""

    rowcount: int
    rows: list[tuple[Any, ...]]

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self.rows


class Wire:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection, self._pgconn = connection, connection.pgconn
        self.encoding = connection.info.encoding
        # As psycopg does: a SQL_ASCII database stores any bytes.
        self._encoding = "utf-8" if self.encoding == "ascii" else self.encoding
        self._loader = Transformer(connection)
        self._prepared: dict[bytes, bytes] = {}
        self._numbers = count()  # Ctrl-C may come between preparing a name and noting it.
        self._selector = _Selector()
        self._selector.register(self._pgconn.socket, selectors.EVENT_READ)
        # A pooler makes up the process id that it announces.
        self.is_direct = self.script("SELECT pg_backend_pid()") == [(self._pgconn.backend_pid,)]
        """No pooler is in between, so settings and prepared statements stay with the connection."""

    def is_alive(self) -> bool:
        """An idle connection has nothing to read, unless the server has said goodbye."""
        return not self._selector.select(0)

    def script(self, sql: str) -> list[tuple[Any, ...]]:
        """Statements without parameters, in one round trip. Returns the rows of the last."""
        self._pgconn.send_query(sql.encode())
        return self._answer().rows

    def execute(self, sql: str, params: Mapping[str, object]) -> Answer:
        """The server infers each parameter's type from its place in the statement."""
        text, names = _numbered(sql)
        values = [self._as_text(params[name]) for name in names]
        if self.is_direct:
            self._pgconn.send_query_prepared(
                self._prepared.get(text) or self._prepare(text), values
            )
        else:
            self._pgconn.send_query_params(text, values)
        return self._answer()

    def _prepare(self, text: bytes) -> bytes:
        name = b"duetime_%d" % next(self._numbers)
        self._pgconn.send_prepare(name, text)
        self._answer()
        self._prepared[text] = name
        return name

    def _as_text(self, value: Any) -> bytes | None:
        if value is None:
            return None
        if not isinstance(value, str):
            return b"%d" % value
        if "\0" in value:
            raise psycopg.DataError("PostgreSQL text cannot hold a NUL character")
        return value.encode(self._encoding)

    def _answer(self) -> Answer:
        # psycopg's own wait, which lets Ctrl-C and gevent in.
        results: list[PGresult] = self._connection.wait(execute(self._pgconn))
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                raise self._error(result)
        last = results[-1]
        if not last.ntuples:
            return Answer(last.command_tuples or 0, [])
        self._loader.set_pgresult(last)
        return Answer(last.ntuples, self._loader.load_rows(0, last.ntuples, tuple))

    def _error(self, result: PGresult) -> psycopg.Error:
        error = psycopg.errors.error_from_result(result, self._encoding)
        if isinstance(error, psycopg.errors.InvalidSqlStatementName):
            # Work has deallocated them, on a connection that it was lent. Start afresh.
            self._pgconn.finish()
            return psycopg.OperationalError(str(error))
        return error


@cache
def _numbered(sql: str) -> tuple[bytes, list[str]]:
    """The statement with $1, $2 and so on, and the names that those stand for."""
    names = list(dict.fromkeys(PARAMETER.findall(sql)))
    return PARAMETER.sub(lambda name: f"${names.index(name[1]) + 1}", sql).encode(), names
