"""A connection of the benchmark's own, to see what a contestant has really committed."""

import sqlite3
import time
from collections.abc import Callable
from typing import Any

_FULL = 2


class Probe:
    def __init__(self, db: str) -> None:
        self.is_postgres = is_postgres(db)
        self.connection: Any
        if self.is_postgres:
            import psycopg

            self.connection = psycopg.connect(db, autocommit=True)
        else:
            self.connection = sqlite3.connect(db, isolation_level=None, timeout=60)

    def run(self, sql: str) -> None:
        self.connection.execute(sql).close()

    def value(self, sql: str) -> Any:
        return self.connection.execute(sql).fetchall()[0][0]

    def count(self, rows: str) -> int:
        """`rows` is what follows FROM."""
        return int(self.value(f"SELECT count(*) FROM {rows}"))

    def require(self, rows: str, expected: int) -> None:
        if (found := self.count(rows)) != expected:
            raise AssertionError(f"{found:,} rows of {rows}, not {expected:,}")

    def wait_for(self, rows: str, expected: int, pause: float = 0.002) -> None:
        while self.count(rows) != expected:
            time.sleep(pause)

    def analyze(self) -> None:
        """After a bulk load. Autovacuum would otherwise do it, in some runs and not in others."""
        if self.is_postgres:
            self.run("ANALYZE")

    def close(self) -> None:
        self.connection.close()


def is_postgres(db: str) -> bool:
    return db.startswith("postgresql://")


def make_durable(connection: Any, *_: object) -> None:
    """For a SQLite connection."""
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")


def require_full_sync(value_of: Callable[[str], object]) -> None:
    """`value_of` runs a statement on the contestant's own SQLite connection."""
    if (level := value_of("PRAGMA synchronous")) != _FULL:
        raise AssertionError(f"synchronous is {level}, not FULL")
