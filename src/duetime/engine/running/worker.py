"""One slot: a thread or a task that works through a batch, an attempt at a time."""

from collections.abc import Callable, Coroutine, Generator, Iterator
from contextvars import Context
from types import coroutine
from typing import Any

from duetime.engine.running import tracing
from duetime.engine.running.attempt import Attempt, Batch, StopReason
from duetime.engine.running.results import ending_of


class Slot:
    def __init__(self, batch: Batch, report: Callable[[Attempt], None]) -> None:
        self.batch = batch
        self.attempt: Attempt | None = None
        self.attempts_made = 0
        self.time_worked = 0.0
        self._report = report
        self._cancel_task: Callable[[Attempt], object] | None = None
        is_async = batch.job.work.is_async
        self._run = tracing.traced(is_async=is_async) if tracing.is_tracing() else Attempt.run

    def work(self) -> None:
        run = self._run
        for attempt in self._attempts():
            try:
                # Each in a context of its own, so that one tenant's variables never reach the next.
                Context().run(run, attempt)
            except BaseException as error:
                attempt.ending = ending_of(attempt, error)

    async def work_async(self) -> None:
        import asyncio

        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None

        def cancel(attempt: Attempt) -> None:
            if self.attempt is attempt:
                task.cancel()

        self._cancel_task = lambda attempt: loop.call_soon_threadsafe(cancel, attempt)
        for attempt in self._attempts():
            try:
                await _within(Context(), self._run, attempt)
            except BaseException as error:
                if task.cancelling() and not attempt.stopped:
                    attempt.stopped = "interrupted"  # By a host that is closing its loop.
                attempt.ending = ending_of(attempt, error)
            while task.cancelling():
                task.uncancel()

    def stop(self, attempt: Attempt, reason: StopReason) -> bool:
        """False if it had been asked already."""
        is_news = attempt.stop(reason)
        if is_news and self._cancel_task:
            self._cancel_task(attempt)
        return is_news

    def _attempts(self) -> Iterator[Attempt]:
        """Each is reported when the loop comes back for the next."""
        batch, report = self.batch, self._report
        waiting, monotonic = batch.waiting, batch.member.clock.monotonic
        began = first_began = monotonic()
        while True:
            try:
                attempt = self.attempt = Attempt(waiting.popleft(), batch, began)
            except IndexError:
                self.time_worked = began - first_began
                return
            yield attempt
            self.attempt = None
            if (attempt.stopped or attempt.output) and not attempt.ending:
                attempt.ending = ending_of(attempt, None)
            began = monotonic()
            attempt.duration = began - attempt.began
            self.attempts_made += 1
            report(attempt)


@coroutine
def _within(
    context: Context, run: Callable[[Attempt], Any], attempt: Attempt
) -> Generator[Any, Any, None]:
    """Await `run(attempt)` in `context`. A task of its own would do, at ten times the cost."""
    awaitable = context.run(run, attempt)
    steps: Coroutine[Any, Any, Any] = awaitable if hasattr(awaitable, "send") else _await(awaitable)
    resume: Callable[[Any], Any] = steps.send
    value: Any = None
    while True:
        try:
            signal = context.run(resume, value)
        except StopIteration:
            return
        try:
            resume, value = steps.send, (yield signal)
        except BaseException as error:
            resume, value = steps.throw, error


async def _await(awaitable: Any) -> None:
    await awaitable
