"""Crossing between coroutines and code that blocks. asyncio is imported only when it is needed."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_T = TypeVar("_T")


CALLERS_LOOP: ContextVar["AbstractEventLoop | None"] = ContextVar("duetime.loop", default=None)
"""Set while a call under `app.aio` is made on a thread."""


async def on_own_thread(call: Callable[[], _T]) -> _T:
    """Make a blocking call, and see it finish even if the caller is cancelled.

    The loop's own pool will not do: calls that wait for a lock could fill it, and starve the
    holder. And a cancelled caller must not roll back while the thread still uses its connection.
    """
    import asyncio

    from duetime.engine.spare_threads import on_spare_thread

    context = copy_context()
    return await to_the_end(asyncio.wrap_future(on_spare_thread(lambda: context.run(call))))


async def to_the_end(awaitable: Awaitable[_T]) -> _T:
    """A cancellation is raised only once it has finished."""
    import asyncio

    done = asyncio.ensure_future(awaitable)
    try:
        return await asyncio.shield(done)
    except asyncio.CancelledError:
        ended = asyncio.gather(done, return_exceptions=True)
        while not ended.done():
            with suppress(asyncio.CancelledError):  # anyio cancels again at every await.
                await asyncio.shield(ended)
        raise
