"""A second psycopg object on the socket of a connection, which stays open when the view is gone."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Self

import psycopg

from duetime.store.store import refuse_to_end

Guard = Callable[[], AbstractContextManager[None]]


class _View:
    commit = rollback = close = __enter__ = __aenter__ = refuse_to_end

    def __del__(self) -> None:
        """psycopg would warn that the connection was left open."""


class SyncView(_View, psycopg.Connection[Any]):  # type: ignore[misc]
    pass


class _Guarded(psycopg.BaseConnection[Any]):
    """psycopg goes through `wait` for every exchange with the server, by any kind of cursor."""

    guard: Guard

    @classmethod
    def of(cls, connection: psycopg.Connection[Any], guard: Guard) -> Self:
        view = cls(connection.pgconn)
        view.guard, view.prepare_threshold = guard, None
        return view


class WorkView(SyncView, _Guarded):  # type: ignore[misc]
    def wait(self, *args: Any, **options: Any) -> Any:
        with self.guard():
            return super().wait(*args, **options)


class AsyncWorkView(_View, psycopg.AsyncConnection[Any], _Guarded):  # type: ignore[misc]
    async def wait(self, *args: Any, **options: Any) -> Any:
        with self.guard():
            return await super().wait(*args, **options)


def sync_view_of(connection: psycopg.AsyncConnection[Any]) -> SyncView:
    """For a plain call that is given an async connection, whose owner is waiting for the call."""
    pgconn = connection.pgconn
    handlers = pgconn.notice_handler, pgconn.notify_handler
    view = SyncView(pgconn)
    pgconn.notice_handler, pgconn.notify_handler = handlers  # A new view takes them over.
    if pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE:
        for setting in ("autocommit", "isolation_level", "read_only", "deferrable"):
            setattr(view, setting, getattr(connection, setting))
    return view
