"""SQLite's spelling of the statements."""

import re
import sqlite3
from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec

from duetime.clock import SYSTEM_CLOCK, Clock
from duetime.store.session import IN_LIST, ROWS, Fetched, RowT, Session, declared_columns


class SqliteSession(Session):
    is_postgres = False

    def __init__(self, connection: sqlite3.Connection, clock: Clock | None) -> None:
        super().__init__(clock or SYSTEM_CLOCK)
        self._connection = connection

    def load(self, shape: type[RowT], sql: str, **params: object) -> list[RowT]:
        # All the rows come as one JSON value, because sqlite3 gives up the GIL for each row, and
        # beside a busy thread waits 5 ms to get it back.
        as_json, decoder = _as_json(shape, sql)
        rows: list[RowT] = decoder.decode(self.value(as_json, **params))
        return rows

    def lock(self, name: str, *, shared: bool = False) -> None:
        """A writer already holds the only lock there is."""

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = :name", name=name))

    def _execute(self, sql: str, params: Mapping[str, object]) -> sqlite3.Cursor | Fetched:
        cursor = self._connection.cursor()
        cursor.row_factory = None  # Work may have set one.
        return cursor.execute(spell(sql), params)


@cache
def spell(sql: str) -> str:
    sql = IN_LIST.sub(r"IN (SELECT value FROM json_each(\2))", sql)
    sql = ROWS.sub(_spell_rows, sql)
    sql = re.sub(r"FOR UPDATE( SKIP LOCKED)?", "", sql)
    return sql.replace("NOW()", ":now_").strip()


def _spell_rows(form: re.Match[str]) -> str:
    columns = (
        f"json_extract(value, '$[{n}]') AS {name}" for n, name, _ in declared_columns(form[2])
    )
    # OFFSET keeps the subquery apart. Merged, it would write each row's JSON out for every column.
    rows = f"SELECT value FROM json_each({form[1]}) LIMIT -1 OFFSET 0"
    return f"(SELECT {', '.join(columns)} FROM ({rows}))"


@cache
def _as_json(shape: type[msgspec.Struct], sql: str) -> tuple[str, msgspec.json.Decoder[Any]]:
    names = ", ".join(f"c{n}" for n, _ in enumerate(shape.__struct_fields__))
    query = f"WITH q({names}) AS ({sql}) SELECT json_group_array(json_array({names})) FROM q"
    return query, msgspec.json.Decoder(list[shape])  # type: ignore[valid-type]
