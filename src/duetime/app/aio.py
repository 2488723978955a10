"""`app.aio`: an awaitable twin of every call that touches the database."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable
from contextvars import copy_context
from functools import cached_property, partial, wraps
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

from duetime.engine.coroutines import CALLERS_LOOP
from duetime.engine.off_the_loop import off_the_loop, on_connection
from duetime.engine.spare_threads import on_spare_thread
from duetime.operations.actions.tenants import Tenants
from duetime.operations.names import ScheduleOrFunction
from duetime.operations.recurrence import Recurrence
from duetime.store.store import USER_TRANSACTION

if TYPE_CHECKING:
    from duetime.app.facade import App
    from duetime.lua.facade import Lua

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _awaitable(call: Callable[_P, _T]) -> Callable[_P, Coroutine[Any, Any, _T]]:
    @wraps(call)
    async def twin(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await off_the_loop(partial(call, *args, **kwargs))

    return twin


def _running_users_code(call: Callable[_P, _T]) -> Callable[_P, Coroutine[Any, Any, _T]]:
    """That code's coroutines get this loop. They may need its thread pool, so this takes none."""

    @wraps(call)
    async def twin(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        bound = partial(call, *args, **kwargs)
        if USER_TRANSACTION.get():
            return await off_the_loop(bound)
        context = copy_context()
        context.run(CALLERS_LOOP.set, asyncio.get_running_loop())
        return await asyncio.wrap_future(on_spare_thread(lambda: context.run(bound)))

    return twin


def _taking_connection(app: "App", call: Callable[_P, _T]) -> Callable[_P, Coroutine[Any, Any, _T]]:
    @wraps(call)
    async def twin(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        bound, given = partial(call, *args, **kwargs), kwargs.get("connection")
        return await on_connection(bound, given, app._timers.open_store)

    return twin


class Listing(Generic[_T]):
    """Await it for a list, or use `async for`."""

    def __init__(self, read: Callable[[], Iterable[_T]]) -> None:
        self._read = read

    def __await__(self) -> Generator[Any, None, list[_T]]:
        return off_the_loop(lambda: list(self._read())).__await__()

    async def __aiter__(self) -> AsyncIterator[_T]:
        for item in await self:
            yield item


def _listing(call: Callable[_P, Iterable[_T]]) -> Callable[_P, Listing[_T]]:
    return lambda *args, **kwargs: Listing(lambda: call(*args, **kwargs))


class AsyncTenants:
    def __init__(self, tenants: Tenants) -> None:
        self.add = _awaitable(tenants.add)
        self.add_many = _awaitable(tenants.add_many)
        self.remove = _awaitable(tenants.remove)
        self.list = _listing(tenants.list)


class AsyncRecurrences:
    def __init__(self, app: "App") -> None:
        recurrences = app.recurrences
        self.check = _awaitable(recurrences.check)
        self.put = _taking_connection(app, recurrences.put)
        self.get = _awaitable(recurrences.get)
        self.list = _listing(recurrences.list)
        self.pause = _taking_connection(app, recurrences.pause)
        self.resume = _taking_connection(app, recurrences.resume)
        self.remove = _taking_connection(app, recurrences.remove)
        self.remove_owner = _taking_connection(app, recurrences.remove_owner)
        self._put_many = _taking_connection(app, recurrences.put_many)

    async def put_many(
        self,
        schedule: ScheduleOrFunction,
        recurrences: Iterable[Recurrence],
        *,
        connection: object = None,
    ) -> int:
        if connection is not None:  # On SQLite the call may be made again, once a lock is free.
            recurrences = await off_the_loop(partial(tuple, recurrences))
        return await self._put_many(schedule, recurrences, connection=connection)


class AsyncLua:
    def __init__(self, lua: "Lua") -> None:
        self.attach = _awaitable(lua.attach)
        self.attach_many = _awaitable(lua.attach_many)
        self.module_of = _awaitable(lua.module_of)
        self.detach = _awaitable(lua.detach)
        self.destroy = _awaitable(lua.destroy)
        self.reload = _awaitable(lua.reload)
        self.command = _awaitable(lua.command)


class AsyncApp:
    def __init__(self, app: "App") -> None:
        self._app = app
        self.start = _running_users_code(app.start)
        self.stop = _running_users_code(app.stop)
        self.reload = _running_users_code(app.reload)
        self.fire = _running_users_code(app.fire)
        self.pause = _awaitable(app.pause)
        self.resume = _awaitable(app.resume)
        self.backfill = _running_users_code(app.backfill)
        self.retry = _awaitable(app.retry)
        self.retry_dead = _awaitable(app.retry_dead)
        self.cancel_firing = _awaitable(app.cancel_firing)
        self.retire = _awaitable(app.retire)
        self.rewind = _awaitable(app.rewind)
        self.migrate = _awaitable(app.migrate)
        self.schedules = _listing(app.schedules)
        self.next = _listing(app.next)
        self.why = _awaitable(app.why)
        self.overview = _awaitable(app.overview)
        self.report = _awaitable(app.report)
        self.simulate = _awaitable(app.simulate)
        self.firing = _awaitable(app.firing)
        self.attempts = _listing(app.attempts)
        self.firings = _listing(app.firings)
        self.ledger = _listing(app.ledger)
        self.tenants = AsyncTenants(app.tenants)
        self.schedule_at = _taking_connection(app, app.schedule_at)
        self.schedule_after = _taking_connection(app, app.schedule_after)
        self.batch = app.batch
        self.status = _awaitable(app.status)
        self.reschedule = _taking_connection(app, app.reschedule)
        self.cancel = _taking_connection(app, app.cancel)
        self.cancel_target = _taking_connection(app, app.cancel_target)
        self.cancel_at = _taking_connection(app, app.cancel_at)
        self.pending_count = _awaitable(app.pending_count)

    @cached_property
    def lua(self) -> AsyncLua:
        return AsyncLua(self._app.lua)

    @cached_property
    def recurrences(self) -> AsyncRecurrences:
        return AsyncRecurrences(self._app)
