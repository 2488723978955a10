"""The public face of in-memory timers."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from duetime import forks
from duetime.durations import Duration
from duetime.errors import DuetimeError, UsageError
from duetime.timers.arguments import WrongType, not_callable, seconds_in, unix_seconds
from duetime.timers.dispatcher import Dispatcher, ErrorHandler, seconds_left
from duetime.timers.handle import Callback, ClockKind, TimerHandle
from duetime.timers.pending import PendingTimers
from duetime.timers.ticker import Ticker
from duetime.times import Time

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from duetime.clock import Clock


class WrongState(DuetimeError, RuntimeError):
    """The call is sound, but cannot be made now or from here."""


@runtime_checkable
class _AnnouncesChanges(Protocol):
    """A clock that moves only when told to, and says so."""

    def subscribe(self, listener: Callable[[], None]) -> None: ...

    def unsubscribe(self, listener: Callable[[], None]) -> None: ...


class Timers:
    """One-shot callbacks at a Unix time or after a delay, kept in memory.

    Every method is safe from any thread, and all but `wait_idle` from inside a callback.

    Args:
        poll_interval: How late, at most, a jump of the wall clock is noticed.
        auto_start: Call `start` at once.
        on_error: Gets a failed timer's handle and its traceback, instead of the log.
        clock: The source of time; by default the system's.
        max_threads: The most callbacks that run at once. Any more wait their turn.
        loop: The event loop for coroutines; by default a private one on its own thread.
    """

    def __init__(
        self,
        poll_interval: Duration = 0.1,
        auto_start: bool = False,
        on_error: ErrorHandler | None = None,
        clock: "Clock | None" = None,
        *,
        max_threads: int = 256,
        loop: "AbstractEventLoop | None" = None,
    ) -> None:
        self._poll_interval = min(seconds_in(poll_interval, "poll_interval"), threading.TIMEOUT_MAX)
        if not self._poll_interval:
            raise UsageError("poll_interval must be more than zero")
        _check_options(on_error, clock, max_threads, loop)
        self._clock: Clock = time if clock is None else clock
        self._announcer = clock if isinstance(clock, _AnnouncesChanges) else None
        # Reentrant, because a finalizer or a signal handler may call in at any moment.
        self._lock = threading.RLock()
        self._pending = PendingTimers()
        self._ids = itertools.count(1)
        self._dispatched = 0
        self._destroyed = False
        self._dispatcher = Dispatcher(on_error, max_threads, loop)
        self._ticker = Ticker(self._lock, self._tick, retry=self._poll_interval)
        forks.hold_still(self._hold_still, last=True)
        forks.reset_in_child(self._reset_in_child)
        if auto_start:
            self.start()

    def start(self) -> bool:
        """Dispatch timers in the background as they fall due. False if already running."""
        with self._lock:
            self._require_alive()
            if self._ticker.running:
                return False
            self._ticker.start()
            self._ticker.wake()
            if self._announcer:
                self._announcer.subscribe(self._wake)
            return True

    def stop(self) -> bool:
        """Stop dispatching, but keep the pending timers. False if not running."""
        with self._lock:
            if not self._ticker.running:
                return False
            self._ticker.stop()
            if self._announcer:
                self._announcer.unsubscribe(self._wake)
            return True

    def is_running(self) -> bool:
        return self._ticker.running

    def step(self) -> int:
        """Dispatch every due timer and return how many. Does not wait for their callbacks."""
        with self._lock:
            self._require_alive()
            due = self._pending.take_due(self._clock.time(), self._clock.monotonic())
            self._dispatched += len(due)
            self._dispatcher.dispatch(due)
            return len(due)

    def wait_idle(self, timeout: Duration | None = None) -> bool:
        """Wait for dispatched callbacks and, while running, for every timer already due.

        False if `timeout`, which is in real time, passes first.
        """
        if self._dispatcher.would_wait_for_itself():
            raise WrongState(
                "wait_idle() would block the callbacks it waits for. Call it from another thread."
            )
        deadline = None if timeout is None else time.monotonic() + seconds_in(timeout, "timeout")
        dispatched = self._catch_up()
        while self._dispatcher.wait_idle(deadline):
            before, dispatched = dispatched, self._catch_up()
            if dispatched == before:
                return True
            if seconds_left(deadline) == 0:
                break
        return False

    def schedule_at(
        self,
        when: Time,
        callback: Callback,
        *,
        target: object = None,
        name: str | None = None,
        metadata: object = None,
    ) -> TimerHandle:
        """Call `callback` when the wall clock reaches `when`; at the next step if it has."""
        return self._schedule("unix", unix_seconds(when), callback, target, name, metadata)

    def schedule_after(
        self,
        delay: Duration,
        callback: Callback,
        *,
        target: object = None,
        name: str | None = None,
        metadata: object = None,
    ) -> TimerHandle:
        """Call `callback` once `delay` has passed, whatever the wall clock does meanwhile."""
        due = seconds_in(delay, "delay") + self._clock.monotonic()
        return self._schedule("runtime", due, callback, target, name, metadata)

    def cancel(self, handle_or_id: TimerHandle | int) -> bool:
        """True only if the timer was pending here, in which case its callback will never run."""
        if isinstance(handle_or_id, TimerHandle):
            timer: TimerHandle | None = handle_or_id
        elif isinstance(handle_or_id, int) and not isinstance(handle_or_id, bool):
            timer = self._pending.by_id.get(handle_or_id)
        else:
            raise WrongType.of("the timer to cancel", handle_or_id, "a handle or its id")
        with self._lock:
            if timer is None or not self._pending.cancel(timer):
                return False
        timer._release()
        return True

    def cancel_target(self, target: object) -> int:
        """Cancel every pending timer of `target`, and return how many."""
        if target is None:
            raise WrongType("None is not a target. To cancel every timer, call clear().")
        return self._cancel_all(lambda: self._pending.of_target(target).values())

    def cancel_at(self, when: Time, target: object = None) -> int:
        """Cancel the `schedule_at` timers due exactly at `when`, or only those of `target`."""
        unix_time = unix_seconds(when)
        return self._cancel_all(lambda: self._pending.due_at(unix_time, target))

    def clear(self) -> int:
        """Cancel every pending timer, and return how many. Running callbacks carry on."""
        return self._cancel_all(self._pending.by_id.values)

    def pending_count(self, target: object = None) -> int:
        with self._lock:
            return len(self._pending.by_id if target is None else self._pending.of_target(target))

    def destroy(self) -> None:
        """Stop, cancel every pending timer and refuse new ones. Safe to repeat."""
        with self._lock:
            self._destroyed = True
            self.stop()
        self.clear()
        self._dispatcher.close()

    def add_task(self, target: object, when: Time, callback: Callback) -> TimerHandle:
        """Another spelling of `schedule_at`."""
        return self.schedule_at(when, callback, target=target)

    def remove_task(self, target: object, when: Time) -> int:
        """Another spelling of `cancel_at`."""
        return self.cancel_at(when, target)

    def remove_tasks_by_target(self, target: object) -> int:
        """Another spelling of `cancel_target`."""
        return self.cancel_target(target)

    def _schedule(
        self,
        clock_kind: ClockKind,
        due: float,
        callback: Callback,
        target: object,
        name: str | None,
        metadata: object,
    ) -> TimerHandle:
        if not callable(callback):
            raise not_callable("callback", callback)
        if name is not None and not isinstance(name, str):
            raise WrongType.of("name", name, "text")
        with self._lock:
            self._require_alive()
            id_ = next(self._ids)
            timer = TimerHandle(self, id_, clock_kind, due, callback, target, name, metadata)
            if self._pending.add(timer) and self._ticker.running:
                self._ticker.wake()
        return timer

    def _require_alive(self) -> None:
        if self._destroyed:
            raise WrongState("this Timers has been destroyed. Create a new one.")

    def _cancel_all(self, select: Callable[[], Iterable[TimerHandle]]) -> int:
        with self._lock:
            cancelled = list(filter(self._pending.cancel, list(select())))
        for timer in cancelled:
            timer._release()  # Outside the lock, since it may run finalizers.
        return len(cancelled)

    def _tick(self) -> float:
        """Step, and return the seconds to sleep."""
        self.step()
        if self._announcer:
            return math.inf
        pause = self._pending.seconds_to_next(self._clock.time(), self._clock.monotonic())
        return min(max(pause, 0), self._poll_interval)

    def _catch_up(self) -> int:
        """Do now what the loop is about to, and return how many timers were ever dispatched."""
        with self._lock:
            if self._ticker.running:
                self.step()
            return self._dispatched

    def _wake(self) -> None:
        self._ticker.wake()

    def _hold_still(self) -> threading.RLock:
        return self._lock

    def _reset_in_child(self) -> None:
        self._lock = threading.RLock()
        # Stopped, or each pending timer would fire in both processes.
        self.stop()
        self._ticker = Ticker(self._lock, self._tick, retry=self._poll_interval)
        self._dispatcher = self._dispatcher.successor_after_fork()


def _check_options(on_error: object, clock: object, max_threads: object, loop: object) -> None:
    if on_error is not None and not callable(on_error):
        raise not_callable("on_error", on_error)
    if clock is not None and not (hasattr(clock, "time") and hasattr(clock, "monotonic")):
        raise WrongType.of("clock", clock, "an object with time() and monotonic()")
    if isinstance(max_threads, bool) or not isinstance(max_threads, int):
        raise WrongType.of("max_threads", max_threads, "a whole number")
    if max_threads < 1:
        raise UsageError(f"max_threads must be at least 1, not {max_threads}")
    if loop is not None and not hasattr(loop, "call_soon_threadsafe"):
        raise WrongType.of("loop", loop, "an asyncio event loop")
