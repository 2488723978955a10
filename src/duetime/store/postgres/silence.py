"""Giving up on a connection that is open but does not answer.

TCP's own checks are not enough: a proxy, or a server that has frozen, still acknowledges packets.
"""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from duetime.durations import SECOND, format_duration
from duetime.store.deadlines import Deadline

SHORTEST_WAIT = 3 * SECOND
"""Under a very short lease, a server that is merely busy would be given up."""


@contextmanager
def answered_within(
    connection: psycopg.BaseConnection[Any],
    timeout: int,
    is_busy: Callable[[], bool] | None = None,
) -> Iterator[None]:
    """Break the connection if the block outlasts `timeout`, unless the server `is_busy` with it."""
    timeout = max(timeout, SHORTEST_WAIT)
    deadline = Deadline(timeout, lambda: hang_up(connection), is_busy)
    try:
        deadline.start()
        yield
    except psycopg.Error:
        if deadline.is_missed:
            raise psycopg.OperationalError(f"no answer within {format_duration(timeout)}") from None
        raise
    finally:
        deadline.cancel()


def hang_up(connection: psycopg.BaseConnection[Any]) -> None:
    """Unlike closing, this is safe while another thread waits on the socket, and wakes it."""
    with (
        suppress(OSError, psycopg.Error),
        socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as duplicate,
    ):
        duplicate.shutdown(socket.SHUT_RDWR)
