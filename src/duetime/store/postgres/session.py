"""PostgreSQL's spelling of the statements."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from duetime.clock import Clock
from duetime.durations import DAY, MILLISECOND
from duetime.model.spread import stable_hash
from duetime.store.session import IN_LIST, ROWS, Session, declared_columns

_PARAMETER = re.compile(r"(?<![:\w]):(\w+)")
_NOW = "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint"
_LOCK_SPACE = 0x64756574  # "duet", to keep clear of the application's advisory locks.


class PostgresSession(Session):
    is_postgres = True

    def __init__(
        self, connection: psycopg.Connection[Any], clock: Clock | None, *, prepare: bool = False
    ) -> None:
        """With `prepare`, the server keeps the plans of the statements that are repeated."""
        super().__init__(clock)
        self._connection = connection
        self._prepare = None if prepare else False

    def begin(self, timeout: int, settings: str = "") -> None:
        """Settings are local to the transaction, which is all that PgBouncer keeps together."""
        idle_limit = min(timeout, DAY) // MILLISECOND
        (now,) = self.script(
            f"BEGIN ISOLATION LEVEL READ COMMITTED; {settings}"
            f" SET LOCAL idle_in_transaction_session_timeout = {idle_limit}; SELECT {_NOW}"
        )
        if not self._clock:
            self._now = now

    def script(self, sql: str) -> Any:
        """Statements without parameters, in one round trip. Returns the first row, if any."""
        cursor = self._cursor().execute(sql, prepare=False)
        while cursor.rownumber is None:
            if not cursor.nextset():
                return None
        return cursor.fetchone()

    def lock(self, name: str, *, shared: bool = False) -> None:
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        self.rows(f"SELECT {function}({_LOCK_SPACE}, :key::integer)", key=stable_hash(name))

    def has_table(self, name: str) -> bool:
        # Unlike to_regclass, this sees a table made while we waited for the migration lock.
        query = "SELECT 1 FROM pg_tables WHERE tablename = :name AND schemaname = ANY({})"
        return bool(self.rows(query.format("current_schemas(false)"), name=name))

    def _execute(self, sql: str, params: Mapping[str, object]) -> psycopg.Cursor[Any]:
        # Flags and enums are stored as plain numbers.
        plain = {
            name: int(each) if isinstance(each, int) else each for name, each in params.items()
        }
        return self._cursor().execute(_spell(sql), plain, prepare=self._prepare)

    def _cursor(self) -> psycopg.Cursor[Any]:
        # Not connection.cursor(): the connection may be the user's, with factories of its own.
        return psycopg.Cursor(self._connection, row_factory=tuple_row)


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
