"""`app.aio`: an awaitable twin of every call that touches the database."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

from duetime.operations.tenants import Tenants
from duetime.store.foreign import awaited_driver_connection

if TYPE_CHECKING:
    from duetime.app.facade import App
    from duetime.app.lua import Lua

_P = ParamSpec("_P")
_T = TypeVar("_T")


async def off_the_loop(call: Callable[..., _T], /, *args: Any, **kwargs: Any) -> _T:
    if (connection := kwargs.get("connection")) is not None:
        kwargs["connection"] = connection = await awaited_driver_connection(connection)
        if not await asyncio.to_thread(_may_change_threads, connection):
            return call(*args, **kwargs)
        # A cancelled caller must not roll back while the thread is still using its connection.
        done = asyncio.ensure_future(asyncio.to_thread(call, *args, **kwargs))
        try:
            return await asyncio.shield(done)
        finally:
            await asyncio.gather(done, return_exceptions=True)
    return await asyncio.to_thread(call, *args, **kwargs)


def _may_change_threads(connection: object) -> bool:
    """sqlite3 binds a connection to its thread, unless it has check_same_thread=False."""
    try:
        if isinstance(connection, sqlite3.Connection):
            connection.cursor()
    except sqlite3.ProgrammingError:
        return False
    return True


def awaitable(call: Callable[_P, _T]) -> Callable[_P, Coroutine[Any, Any, _T]]:
    @wraps(call)
    async def twin(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await off_the_loop(call, *args, **kwargs)

    return twin


class Listing(Generic[_T]):
    """Await it for a list, or use `async for`."""

    def __init__(self, read: Callable[[], Iterable[_T]]) -> None:
        self._read = read

    def __await__(self) -> Generator[Any, None, list[_T]]:
        return asyncio.to_thread(lambda: list(self._read())).__await__()

    async def __aiter__(self) -> AsyncIterator[_T]:
        for item in await self:
            yield item


def _listing(call: Callable[_P, Iterable[_T]]) -> Callable[_P, Listing[_T]]:
    return lambda *args, **kwargs: Listing(lambda: call(*args, **kwargs))


class AsyncTenants:
    def __init__(self, tenants: Tenants) -> None:
        self.add = awaitable(tenants.add)
        self.add_many = awaitable(tenants.add_many)
        self.remove = awaitable(tenants.remove)
        self.list = _listing(tenants.list)


class AsyncLua:
    def __init__(self, lua: "Lua") -> None:
        self.attach = awaitable(lua.attach)
        self.detach = awaitable(lua.detach)
        self.destroy = awaitable(lua.destroy)
        self.reload = awaitable(lua.reload)
        self.command = awaitable(lua.command)


class AsyncApp:
    @cached_property
    def lua(self) -> AsyncLua:
        return AsyncLua(self._app.lua)

    def __init__(self, app: "App") -> None:
        self._app = app
        self.start = awaitable(app.start)
        self.stop = awaitable(app.stop)
        self.fire = awaitable(app.fire)
        self.pause = awaitable(app.pause)
        self.resume = awaitable(app.resume)
        self.backfill = awaitable(app.backfill)
        self.retry = awaitable(app.retry)
        self.firings = _listing(app.firings)
        self.ledger = _listing(app.ledger)
        self.tenants = AsyncTenants(app.tenants)
        self.schedule_at = awaitable(app.schedule_at)
        self.schedule_after = awaitable(app.schedule_after)
        self.batch = app.batch
        self.status = awaitable(app.status)
        self.reschedule = awaitable(app.reschedule)
        self.cancel = awaitable(app.cancel)
        self.cancel_target = awaitable(app.cancel_target)
        self.cancel_at = awaitable(app.cancel_at)
        self.pending_count = awaitable(app.pending_count)
