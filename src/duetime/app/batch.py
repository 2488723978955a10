"""`app.batch()`."""

from functools import partial
from typing import Self, Unpack

from duetime.durations import Duration, parse_duration
from duetime.errors import UsageError
from duetime.model.identity import Origin
from duetime.operations.actions.timers import DurableHandle, DurableTimers, TimerKeys, UseCase
from duetime.store.tables.timers import NewTimer
from duetime.times import Time, parse_time


class TimerBatch:
    """Timers that are written together when the block ends, or not at all if it raises."""

    def __init__(self, timers: DurableTimers, connection: object) -> None:
        self._timers, self._connection = timers, connection
        self._drafts: list[NewTimer] = []
        self._handles: list[DurableHandle] = []
        self._is_open = False

    def schedule_at(
        self, when: Time, use_case: UseCase, **keys: Unpack[TimerKeys]
    ) -> DurableHandle:
        """The handle works once the block has ended."""
        return self._add(self._timers.draft(Origin.TIMER_AT, parse_time(when), use_case, **keys))

    def schedule_after(
        self, delay: Duration, use_case: UseCase, **keys: Unpack[TimerKeys]
    ) -> DurableHandle:
        """The delay counts from the end of the block."""
        wait = parse_duration(delay)
        return self._add(self._timers.draft(Origin.TIMER_AFTER, wait, use_case, **keys))

    def __enter__(self) -> Self:
        self._is_open = True
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        write = self._close()
        if kind is None:
            write(connection=self._connection)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        from duetime.engine.off_the_loop import on_connection

        write = self._close()
        if kind is None:
            await on_connection(write, self._connection, self._timers.open_store)

    def _add(self, draft: NewTimer) -> DurableHandle:
        if not self._is_open:
            raise UsageError(
                "a batch takes timers only inside its block: with app.batch() as batch"
            )
        self._drafts.append(draft)
        self._handles.append(handle := DurableHandle(self._timers, None))
        return handle

    def _close(self) -> partial[None]:
        """Returns the call that writes what the block gathered."""
        write = partial(self._timers.add_many, self._drafts, self._handles)
        self._drafts, self._handles, self._is_open = [], [], False
        return write
