"""A worker: one thread or task that goes through a batch, an attempt at a time."""

import os
from collections.abc import Callable, Iterator
from contextvars import Context, copy_context
from functools import partial
from typing import TYPE_CHECKING

from duetime import forks
from duetime.engine import orm_care
from duetime.engine.event_loop import TaskCancelled
from duetime.engine.running import tracing
from duetime.engine.running.attempt import Attempt
from duetime.engine.running.batch import Batch
from duetime.engine.running.calling import KEEP_LOGS, Caller
from duetime.engine.running.pace import TimeSpent
from duetime.engine.running.results import failed_to_describe, result_of
from duetime.model.hooks import Hook

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class Worker:
    """Each attempt has a `Context` of its own, so one tenant's variables never reach the next."""

    def __init__(self, batch: Batch, on_ended: Callable[[Attempt], None]) -> None:
        self.batch = batch
        self.attempt: Attempt | None = None
        """The one that it is running."""
        self.is_replaced = False
        """Its attempt is hung, so it no longer counts towards the pool's size."""
        self.loop: AbstractEventLoop | None = None
        """That of its task."""
        self.attempts_made = 0
        self.spent = TimeSpent()
        self._caller, self._on_ended = _caller_for(batch), on_ended
        self._pid = os.getpid()

    def run(self) -> None:
        for attempt in self._attempts():
            self._end(attempt, Context().run(self._call, attempt))

    def run_for_host(self, may_go_on: Callable[[], bool]) -> None:
        """The thread is the host's, so the work sees its variables, and Ctrl-C is its to handle."""
        try:
            for attempt in self._attempts():
                self._end(attempt, error := copy_context().run(self._call, attempt))
                if error and not isinstance(error, Exception):
                    raise error
                if not may_go_on():
                    return
        except BaseException as interruption:
            if self.attempt:
                self._end(self.attempt, interruption)
            raise

    async def run_async(self) -> None:
        import asyncio

        loop = asyncio.get_running_loop()
        for attempt in self._attempts():
            task = loop.create_task(self._await(attempt), context=Context())
            attempt.cancel_task = partial(loop.call_soon_threadsafe, task.cancel)
            if attempt.stopped:
                task.cancel()
            try:
                error = await task
            except asyncio.CancelledError as cancelled:  # The task had not begun.
                error = cancelled
            if task.cancelling() and isinstance(error, asyncio.CancelledError):
                attempt.stopped = attempt.stopped or "interrupted"  # A host is closing its loop.
            attempt.cancel_task = None
            self._end(attempt, error)

    def _call(self, attempt: Attempt) -> BaseException | None:
        try:
            self._caller.call(attempt, attempt.inputs)
        except TaskCancelled as cancelled:
            attempt.stopped = attempt.stopped or "interrupted"  # A host is closing its loop.
            return cancelled
        except BaseException as error:
            return self._returned(error)
        return self._returned(None)

    async def _await(self, attempt: Attempt) -> BaseException | None:
        """The error is returned, because a task that raises SystemExit stops the whole loop."""
        try:
            await self._caller.call_async(attempt, attempt.inputs)
        except BaseException as error:
            return self._returned(error)
        return self._returned(None)

    def _returned(self, error: BaseException | None) -> BaseException | None:
        """A child that the work forked must not go on to run its parent's other firings."""
        if os.getpid() != self._pid:
            forks.exit_child(error)
        return error

    def _attempts(self) -> Iterator[Attempt]:
        while not self.is_replaced:
            try:
                self.attempt = Attempt(self.batch.waiting.popleft(), self.batch, self.spent)
            except IndexError:
                return
            yield self.attempt

    def _end(self, attempt: Attempt, error: BaseException | None) -> None:
        self.attempt = None
        if attempt.is_abandoned:
            return
        try:
            attempt.result = result_of(attempt, error)
        except BaseException as second_error:
            attempt.result = failed_to_describe(attempt, second_error)
        attempt.duration = self.batch.context.clock.monotonic() - attempt.began
        self.attempts_made += 1
        self.spent.total += attempt.duration
        self._on_ended(attempt)


def _caller_for(batch: Batch) -> Caller:
    handler, context = batch.handler, batch.context
    hooks = [Hook(tracing.span, takes_fire=True)] if tracing.is_tracing() else []
    if not handler.work.is_isolated:
        hooks += orm_care.hooks_for(handler.work)
        hooks += [KEEP_LOGS] * handler.keep_logs + list(context.model.hooks.around_attempt)
    return Caller(handler.work, hooks, context.environment.loop)
