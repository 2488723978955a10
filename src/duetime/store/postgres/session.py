"""PostgreSQL's spelling of the statements."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.rows import tuple_row

from duetime.clock import Clock
from duetime.durations import DAY, MILLISECOND
from duetime.errors import StoreError
from duetime.model.spread import stable_hash
from duetime.store.postgres.silence import answered_within
from duetime.store.session import IN_LIST, ROWS, Fetched, Session, declared_columns

Answer = psycopg.Cursor[Any] | Fetched

IS_WRITABLE = "current_setting('transaction_read_only') = 'off'"

_PARAMETER = re.compile(r"(?<![:\w]):(\w+)")
_NOW = "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint"
_LOCK_SPACE = 0x64756574  # "duet", to keep clear of the application's advisory locks.


class PostgresSession(Session):
    is_postgres = True

    def __init__(
        self,
        connection: psycopg.Connection[Any],
        clock: Clock | None,
        *,
        timeout: int | None = None,
        prepare: bool = False,
    ) -> None:
        """Each answer must come within `timeout`. With `prepare`, repeated plans are kept."""
        super().__init__(clock)
        self._connection, self._timeout = connection, timeout
        self._prepare = None if prepare else False

    def begin(self, idle_limit: int, settings: str) -> bool:
        """Returns whether the server takes writes.

        Settings are local to the transaction, which is all that PgBouncer keeps together.
        """
        now, is_writable = self.script(
            f"BEGIN ISOLATION LEVEL READ COMMITTED; {settings} {limit_idling(idle_limit)};"
            f" SELECT {_NOW}, {IS_WRITABLE}"
        )
        if not self._clock:
            self._now = now
        return bool(is_writable)

    def script(self, sql: str) -> Any:
        """Statements without parameters, in one round trip. Returns the first row, if any."""
        cursor = self._send(self._cursor(), sql, None, prepare=False)
        while cursor.rownumber is None:
            if not cursor.nextset():
                return None
        return cursor.fetchone()

    def storable(self, text: str | None) -> str | None:
        if text is None or text.isascii():
            return text
        info = self._connection.info
        ours, servers = (info.parameter_status(f"{end}_encoding") for end in ("client", "server"))
        codec = info.encoding if ours == servers or servers in ("UTF8", "SQL_ASCII") else "ascii"
        return text if ours == "SQL_ASCII" else text.encode(codec, "backslashreplace").decode(codec)

    def lock(self, name: str, *, shared: bool = False) -> None:
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        self.rows(f"SELECT {function}({_LOCK_SPACE}, :key::integer)", key=stable_hash(name))

    def has_table(self, name: str) -> bool:
        # Unlike to_regclass, this sees a table made while we waited for the migration lock.
        query = "SELECT 1 FROM pg_tables WHERE tablename = :name AND schemaname = ANY({})"
        return bool(self.rows(query.format("current_schemas(false)"), name=name))

    def _execute(self, sql: str, params: Mapping[str, object]) -> Answer:
        # Flags and enums are stored as plain numbers.
        plain = {
            name: int(each) if isinstance(each, int) else each for name, each in params.items()
        }
        try:
            return self._execute_spelled(_spell(sql), plain)
        except UnicodeEncodeError as error:
            encoding = self._connection.info.parameter_status("client_encoding")
            raise StoreError(
                f"the database's encoding, {encoding}, cannot hold {error.object[error.start]!r}."
                " Leave it out, or use a UTF8 database."
            ) from None

    def _execute_spelled(self, sql: str, params: Mapping[str, object]) -> Answer:
        return self._send(self._cursor(), sql, params, prepare=self._prepare)

    def _send(
        self, cursor: psycopg.Cursor[Any], sql: str, params: Any, *, prepare: bool | None
    ) -> psycopg.Cursor[Any]:
        if self._timeout is None:
            return cursor.execute(sql, params, prepare=prepare)
        with answered_within(self._connection, self._timeout):
            return cursor.execute(sql, params, prepare=prepare)

    def _cursor(self, kind: type = psycopg.Cursor) -> Any:
        # Not connection.cursor(): the connection may be the user's, with factories of its own.
        cursor = kind(self._connection, row_factory=tuple_row)
        if self._connection.pgconn.parameter_status(b"client_encoding") == b"SQL_ASCII":
            for name in ("text", "name"):
                cursor.adapters.register_loader(name, _Utf8Loader)
        return cursor


class _Utf8Loader(Loader):
    """psycopg writes text to a SQL_ASCII database as UTF-8, but reads it back as bytes."""

    def load(self, data: Buffer) -> str:
        return bytes(data).decode(errors="replace")


def limit_idling(limit: int) -> str:
    """Has the server end the transaction, and free its locks, if we fall silent."""
    return f"SET LOCAL idle_in_transaction_session_timeout = {min(limit, DAY) // MILLISECOND}"


@cache
def _spell(sql: str) -> str:
    sql = IN_LIST.sub(_spell_list, sql)
    sql = ROWS.sub(_spell_rows, sql)
    sql = re.sub(r"INDEXED BY \w+", "", sql).replace("NOW()", f"coalesce(:now_::bigint, {_NOW})")
    return _PARAMETER.sub(r"%(\1)s", sql.replace("%", "%%"))


def _spell_list(form: re.Match[str]) -> str:
    cast = "::bigint" if form[1] == "INTS" else ""
    return f"= ANY(ARRAY(SELECT jsonb_array_elements_text({form[2]}::jsonb){cast}))"


def _spell_rows(form: re.Match[str]) -> str:
    columns = (f"(value ->> {n})::{kind} AS {name}" for n, name, kind in declared_columns(form[2]))
    return f"(SELECT {', '.join(columns)} FROM jsonb_array_elements({form[1]}::jsonb))"
