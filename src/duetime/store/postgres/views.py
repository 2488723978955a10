"""A second psycopg object on the socket of a connection, which stays open when the view is gone."""

from typing import Any

import psycopg

from duetime.store.store import refuse_to_end


class _View:
    commit = rollback = close = __enter__ = __aenter__ = refuse_to_end

    def __del__(self) -> None:
        """psycopg would warn that the connection was left open."""


class SyncView(_View, psycopg.Connection[Any]):  # type: ignore[misc]
    pass


class AsyncView(_View, psycopg.AsyncConnection[Any]):  # type: ignore[misc]
    pass


def sync_view_of(connection: psycopg.AsyncConnection[Any]) -> SyncView:
    """Lets a thread use the connection while the coroutine that owns it waits for that thread."""
    pgconn = connection.pgconn
    handlers = pgconn.notice_handler, pgconn.notify_handler
    view = SyncView(pgconn)
    pgconn.notice_handler, pgconn.notify_handler = handlers  # A new view takes them over.
    if pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE:
        for setting in ("autocommit", "isolation_level", "read_only", "deferrable"):
            setattr(view, setting, getattr(connection, setting))
    return view
