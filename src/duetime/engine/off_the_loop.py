"""Making a blocking call for a coroutine, perhaps inside a transaction that the coroutine holds."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from duetime.engine.coroutines import on_own_thread
from duetime.store.foreign import (
    AWAITED,
    Driver,
    DriverConnection,
    WouldBlock,
    awaited_driver_connection,
    driver_connection,
    run_sync_of,
)
from duetime.store.store import USER_TRANSACTION
from duetime.work.orm import loaded_orm

_T = TypeVar("_T")
_SECONDS_BETWEEN_TRIES = 0.002
_TURNS: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
"""By the id of what is shared, for as long as a call is using it."""


async def off_the_loop(call: Callable[[], _T]) -> _T:
    """For a call on duetime's own connections, or on that of `fire.transaction()`."""
    if transaction := USER_TRANSACTION.get():
        return await _in_turn(transaction, call)
    if (orm := loaded_orm()) and orm.is_installed():
        return await orm.on_orms_thread(call)  # Where it finds any atomic() that is open.
    return await asyncio.to_thread(call)


async def on_connection(
    call: Callable[..., _T], given: object, open_store: Callable[[], None]
) -> _T:
    """Make `call(connection=…)` in whichever way the caller's kind of connection allows.

    The call is plain code, so it runs on a thread. An awaited driver's statements come back from
    there, one by one, to the loop that owns the connection.
    """
    if given is None:
        return await off_the_loop(call)
    connection: Any = await awaited_driver_connection(given)
    if (driver := Driver.of(connection)) in AWAITED:
        loop = asyncio.get_running_loop()
        awaited = DriverConnection(
            driver,
            connection,
            lambda statement: asyncio.run_coroutine_threadsafe(statement, loop).result(),
        )
        return await _in_turn(connection, partial(call, connection=awaited))
    bound = partial(call, connection=connection)
    if driver is Driver.SQLITE3 and await _is_bound_to_a_thread(connection):
        if not connection.in_transaction:
            await on_own_thread(open_store)
        return await _once_unlocked(connection, bound)
    return await _in_turn(connection, bound)


async def briefly_on_connection(call: Callable[..., _T], given: object) -> _T:
    """For a call that is one short statement. SQLAlchemy's asyncio can make it with no thread."""
    if run_sync := run_sync_of(given):
        with suppress(WouldBlock):
            result: _T = await run_sync(
                lambda plain: call(connection=driver_connection(plain)._replace(may_block=False))
            )
            return result
    return await on_connection(call, given, open_store=lambda: None)


async def _in_turn(shared: object, call: Callable[[], _T]) -> _T:
    """Tasks may share a connection, and each call's statements must stay together."""
    async with _TURNS.setdefault(id(shared), asyncio.Lock()):
        return await on_own_thread(call)


async def _is_bound_to_a_thread(connection: sqlite3.Connection) -> bool:
    """It is, unless it was opened with check_same_thread=False."""
    try:
        await on_own_thread(lambda: connection.cursor().close())
    except sqlite3.ProgrammingError:
        return True
    return False


async def _once_unlocked(connection: sqlite3.Connection, call: Callable[[], _T]) -> _T:
    """The call has to run on the loop, so we do the connection's waiting for it."""
    cursor = connection.cursor()
    cursor.row_factory = None
    [(timeout,)] = cursor.execute("PRAGMA busy_timeout")
    deadline = time.monotonic() + timeout / 1000
    while True:
        cursor.execute("PRAGMA busy_timeout = 0").fetchall()
        try:
            return call()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                raise
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {timeout:d}").fetchall()
        await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
