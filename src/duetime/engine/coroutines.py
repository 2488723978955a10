"""Crossing between coroutines and code that blocks. asyncio is imported only when it is needed."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

_T = TypeVar("_T")


def finish(coroutine: Coroutine[Any, Any, _T]) -> _T:
    """Run it on a thread of its own, since a simulation may be running inside an async test."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as executor:
        return executor.submit(asyncio.run, coroutine).result()


async def on_own_thread(call: Callable[[], _T]) -> _T:
    """Make a blocking call, and see it finish even if the caller is cancelled.

    The loop's own pool will not do: calls that wait for a lock could fill it, and starve the
    holder. And a cancelled caller must not roll back while the thread still uses its connection.
    """
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    executor = ThreadPoolExecutor(1, "aio-duetime")
    done = asyncio.wrap_future(executor.submit(copy_context().run, call))
    executor.shutdown(wait=False)
    try:
        return await asyncio.shield(done)
    except asyncio.CancelledError:
        ended = asyncio.gather(done, return_exceptions=True)
        while not ended.done():
            with suppress(asyncio.CancelledError):  # anyio cancels again at every await.
                await asyncio.shield(ended)
        raise
