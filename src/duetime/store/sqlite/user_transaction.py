"""`fire.transaction()` on SQLite."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import cast

from duetime.durations import format_duration
from duetime.errors import StoreError, StoreUnavailable
from duetime.store.deadlines import Deadline
from duetime.store.session import Session
from duetime.store.sqlite.fair_lock import Turn
from duetime.store.sqlite.session import SqliteSession
from duetime.store.sqlite.work_connection import WorkConnection
from duetime.store.sqlite.writer import Writer
from duetime.store.store import Store, UserTransaction, refuse_to_end

_DISK_TROUBLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)

_LAST: ContextVar["SqliteUserTransaction"] = ContextVar("duetime.sqlite")
"""Outlasts its block, to tell work that kept the connection from the work that has it now."""


class SqliteUserTransaction(UserTransaction):
    """Holds the only write lock, so it is taken back if it is kept too long."""

    def __init__(self, store: Store, writer: Writer, timeout: int) -> None:
        self.store, self._writer, self._timeout, self._turn = store, writer, timeout, Turn()
        # These wait in a line of their own, so that a heartbeat is never behind more than one.
        writer.user_lock.acquire()
        try:
            self._connection = cast(WorkConnection, writer.take(self._turn, WorkConnection))
        except BaseException:
            self._release()
            raise
        self._connection.lend(self._guard)
        self.session = SqliteSession(self._connection, store.clock)
        self._deadline = Deadline(timeout, self._on_overrun)
        self._deadline.start()

    def connection(self, *, is_async: bool) -> sqlite3.Connection:
        _LAST.set(self)
        return self._connection

    def commit_with(self, last_write: Callable[[Session], int]) -> bool:
        self._deadline.cancel()
        with self.store.errors():
            if not last_write(self.session):
                return False
            with self._guard():
                self._connection.commit_for_work()
        return True

    def close(self) -> None:
        self._deadline.cancel()
        self.is_open = False
        if self.failure and self._deadline.is_missed:
            raise self.failure  # It says more than the interrupted statement does.
        try:
            if self._connection.may_be_reading():
                self._writer.disown(self._connection)
            elif not self._connection.reset():
                self._writer.close()
        finally:
            self._release()

    def take_back(self) -> None:
        """Its own deadline does that."""

    @contextmanager
    def _guard(self) -> Iterator[None]:
        if (last := _LAST.get(self))._connection is self._connection:
            last.require_open()
        self.require_open()
        if not self._connection.in_transaction:
            self.failure = StoreError(
                "fire.transaction() was rolled back part-way, and the work went on. SQLite does"
                " that for ON CONFLICT ROLLBACK and RAISE(ROLLBACK): let their errors leave the"
                " block, or use ABORT."
            )
            raise self.failure
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _DISK_TROUBLE:
                self.trouble = StoreUnavailable(self.store.translate(error))
            elif code == sqlite3.SQLITE_AUTH:
                refuse_to_end()
            raise

    def _release(self) -> None:
        self._writer.give_back(self._turn)
        self._writer.user_lock.release()

    def _on_overrun(self) -> None:
        self.failure = StoreError(
            "fire.transaction() was rolled back: on SQLite it holds the only write lock, so it must"
            f" end within {format_duration(self._timeout)}. Do the slow part before the block."
        )
        self._writer.disown(self._connection)
        try:
            # A statement may be past the guard. Read-only first, so it cannot commit on its own.
            for statement in ("PRAGMA query_only = ON", "ROLLBACK"):
                self._insist(statement)
        finally:
            self._release()

    def _insist(self, statement: str) -> None:
        self._connection.interrupt()
        for _ in range(100):
            try:
                sqlite3.Cursor(self._connection).execute(statement)
                return
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_INTERRUPT:
                    return
                time.sleep(0.001)
        # An interrupt stays in force while the work keeps a cursor open. Closing ends both.
        sqlite3.Connection.close(self._connection)
