"""Awaiting what callbacks return. Imported on first use, since asyncio is slow to load."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress

OnDone = Callable[[BaseException | None], None]


class CoroutineRunner:
    """Runs awaitables on the given event loop, or else on one with a thread of its own."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None) -> None:
        self._owns_loop = loop is None
        self.loop = loop or asyncio.new_event_loop()
        self._tasks: set[asyncio.Task[BaseException | None]] = set()  # A loop's hold is weak.
        self._closed = False
        if self._owns_loop:
            threading.Thread(target=self._serve, name="duetime-timers-asyncio", daemon=True).start()

    def submit(self, awaitable: Awaitable[object], then: OnDone) -> None:
        """Call `then` on the loop, with what the awaitable raised or with None."""
        self.loop.call_soon_threadsafe(self._start, awaitable, then)

    def close(self) -> None:
        if self._owns_loop:
            self.loop.call_soon_threadsafe(self._stop)

    def _stop(self) -> None:
        self._closed = True
        self.loop.stop()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop):
            # A callback may stop the loop, or leave behind a task that raises SystemExit.
            while not self._closed:
                with suppress(SystemExit, KeyboardInterrupt):
                    self.loop.run_forever()

    def _start(self, awaitable: Awaitable[object], then: OnDone) -> None:
        def finish(task: asyncio.Task[BaseException | None]) -> None:
            self._tasks.discard(task)
            if task.cancelled():
                discard(awaitable)
                then(asyncio.CancelledError())
            else:
                then(task.result())

        task = self.loop.create_task(_error_of(awaitable))
        self._tasks.add(task)
        task.add_done_callback(finish)


def is_current(loop: asyncio.AbstractEventLoop) -> bool:
    try:
        return asyncio.get_running_loop() is loop
    except RuntimeError:
        return False


def discard(awaitable: Awaitable[object]) -> None:
    """Spare the user a "never awaited" warning on top of the real error."""
    if isinstance(awaitable, Coroutine):
        awaitable.close()


async def _error_of(awaitable: Awaitable[object]) -> BaseException | None:
    try:
        await awaitable
    except GeneratorExit:
        raise
    except BaseException as error:  # Left to a task, SystemExit would stop the whole loop.
        return error
    return None
