"""Making a blocking call for a coroutine, perhaps inside a transaction that the coroutine holds."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from duetime.store.foreign import awaited_driver_connection, library_of
from duetime.store.store import USER_TRANSACTION, UserTransaction

_T = TypeVar("_T")
_SECONDS_BETWEEN_TRIES = 0.002
_TURNS: WeakKeyDictionary[UserTransaction, asyncio.Lock] = WeakKeyDictionary()


async def off_the_loop(call: Callable[[], _T]) -> _T:
    """For a call on duetime's own connections, or on that of `fire.transaction()`."""
    if (loan := USER_TRANSACTION.get()) is None:
        return await asyncio.to_thread(call)
    async with _TURNS.setdefault(loan, asyncio.Lock()):
        return await _on_own_thread(call)


async def on_connection(
    call: Callable[..., _T], given: object, open_store: Callable[[], None]
) -> _T:
    """Make `call(connection=…)` in whichever way the caller's kind of connection allows."""
    if given is None:
        return await off_the_loop(call)
    connection: Any = await awaited_driver_connection(given)
    if library_of(connection) == "aiosqlite":
        # Only its own thread may use the connection inside, and it has no public way to ask.
        inside = partial(copy_context().run, call, connection=connection._conn)
        queued: Awaitable[_T] = connection._execute(inside)
        return await _to_the_end(queued)
    bound = partial(call, connection=connection)
    if isinstance(connection, sqlite3.Connection) and await _is_bound_to_a_thread(connection):
        if not connection.in_transaction:
            await _on_own_thread(open_store)
        return await _once_unlocked(connection, bound)
    lock = getattr(connection, "lock", None)  # psycopg's, which keeps other tasks off the socket.
    async with lock if isinstance(lock, asyncio.Lock) else nullcontext():
        return await _on_own_thread(bound)


async def _is_bound_to_a_thread(connection: sqlite3.Connection) -> bool:
    """It is, unless it was opened with check_same_thread=False."""
    try:
        await _on_own_thread(lambda: connection.cursor().close())
    except sqlite3.ProgrammingError:
        return True
    return False


async def _once_unlocked(connection: sqlite3.Connection, call: Callable[[], _T]) -> _T:
    """The call has to run on the loop, so we do the connection's waiting for it."""
    cursor = connection.cursor()
    cursor.row_factory = None
    [(patience,)] = cursor.execute("PRAGMA busy_timeout")
    deadline = time.monotonic() + patience / 1000
    while True:
        cursor.execute("PRAGMA busy_timeout = 0").fetchall()
        try:
            return call()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                raise
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {patience:d}").fetchall()
        await asyncio.sleep(_SECONDS_BETWEEN_TRIES)


async def _on_own_thread(call: Callable[[], _T]) -> _T:
    """Not the loop's pool: calls that wait for the caller's locks could have filled it."""
    executor = ThreadPoolExecutor(1, "aio-duetime")
    done = asyncio.wrap_future(executor.submit(copy_context().run, call))
    executor.shutdown(wait=False)
    return await _to_the_end(done)


async def _to_the_end(work: Awaitable[_T]) -> _T:
    """A cancelled caller must not roll back while a thread is still using its connection."""
    done = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(done)
    except asyncio.CancelledError:
        ended = asyncio.gather(done, return_exceptions=True)
        while not ended.done():
            with suppress(asyncio.CancelledError):  # anyio cancels again at every await.
                await asyncio.shield(ended)
        raise
