"""psycopg's connection pool, made to say at once why it cannot connect."""

import os
import re
import selectors
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from duetime.durations import SECOND

_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)

# A connection whose other end vanished is given up in about half a minute, not in hours.
_CONNECTION_DEFAULTS = {
    "application_name": "duetime",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
_LASTING_REFUSAL = re.compile(
    r"authentication failed|does not exist|no pg_hba|no password supplied|no such (database|user)"
    r"|invalid \w+( option)? value|invalid port|not permitted to log in|permission denied for"
    r"|does not support SSL|SSL required|certificate|private key|channel binding (is )?required"
    r"|GSSAPI encryption required|authentication method requirement|pg_hba.conf rejects"
    r"|unsupported startup parameter|unrecognized configuration parameter|invalid value for"
    r"|weak sslmode|requirepeer specifies"
)

Connection = psycopg.Connection[Any]


class Refused(psycopg.Error):
    """The server has turned us away, and would do so again."""


class PoolFull(psycopg.OperationalError):
    """Every connection stayed in use for as long as the caller could wait."""


def read_only_server() -> psycopg.Error:
    return psycopg.errors.ReadOnlySqlTransaction("the server is read-only, as a standby is")


class Pool:
    """Opens on first use, and starts afresh when a connection breaks, since the rest may have."""

    def __init__(self, url: str, size: int, configure: Callable[[Connection], None]) -> None:
        self._url, self._size, self._configure = url, size, configure
        self._lock = threading.Lock()
        self._pool: ConnectionPool | None = None
        self._in_use: weakref.WeakKeyDictionary[Connection, ConnectionPool] = (
            weakref.WeakKeyDictionary()
        )

    def take(self, timeout: int) -> Connection:
        """Waits for a connection if all are in use."""
        while True:
            pool = self._opened()
            try:
                connection = pool.getconn(timeout / SECOND)
            except PoolClosed:
                continue
            except PoolTimeout:
                if self._in_use:
                    raise PoolFull("all connections are in use; raise pool_size") from None
                self.close(pool)
                raise
            self._in_use[connection] = pool
            if not _has_hung_up(connection):
                return connection
            self.give_back(connection, is_broken=True)

    def give_back(self, connection: Connection, *, is_broken: bool = False) -> None:
        if (pool := self._in_use.pop(connection, None)) is None:
            connection.close()  # It was written off.
            return
        if is_broken or connection.pgconn.transaction_status != TransactionStatus.IDLE:
            self.close(pool)
        pool.putconn(connection)
        if (current := self._pool) and current.max_size < self._size:
            with suppress(PoolClosed):
                current.resize(1, self._room(current))

    def write_off(self, connection: Connection) -> bool:
        """Free the place of one that may never be given back. False if it has been."""
        if pool := self._in_use.pop(connection, None):
            self.close(pool)
            self.close()  # The next is sized without it.
        return pool is not None

    def close(self, only: ConnectionPool | None = None) -> None:
        """Close the idle connections, and each of the others when it is given back."""
        if pool := only or self._pool:
            pool.close()

    def _opened(self) -> ConnectionPool:
        if (pool := self._pool) and not pool.closed:
            return pool
        options: dict[str, Any] = _CONNECTION_DEFAULTS | conninfo_to_dict(self._url)
        _try_to_connect(options)
        with self._lock:
            if self._pool is None or self._pool.closed:
                self._pool = ConnectionPool(
                    kwargs=options | {"autocommit": True, "prepare_threshold": None},
                    min_size=1,
                    max_size=self._room(None),
                    configure=self._configure,
                    name="pool-duetime",
                    num_workers=1,
                    open=True,
                )
                weakref.finalize(self, _close_in_owner, weakref.ref(self._pool), os.getpid())
            return self._pool

    def _room(self, pool: ConnectionPool | None) -> int:
        """Connections of earlier pools that are still in use count towards the size."""
        earlier = sum(each is not pool for each in list(self._in_use.values()))
        return max(1, self._size - earlier)


def _try_to_connect(options: dict[str, Any]) -> None:
    """The pool connects in the background, where it would keep trying and hide the cause."""
    try:
        psycopg.connect(**options).close()
    except psycopg.OperationalError as error:
        if _LASTING_REFUSAL.search(str(error)):
            raise Refused(str(error)) from None
        raise


def _has_hung_up(connection: Connection) -> bool:
    """An idle connection has nothing to read, unless the server has said goodbye."""
    with _Selector() as selector:
        selector.register(connection.fileno(), selectors.EVENT_READ)
        return bool(selector.select(0))


def _close_in_owner(reference: Callable[[], ConnectionPool | None], owner: int) -> None:
    """A forked child must leave its parent's connections open."""
    if owner == os.getpid() and (pool := reference()):
        with suppress(RuntimeError):  # The collector may call this on the pool's own thread.
            pool.close()
