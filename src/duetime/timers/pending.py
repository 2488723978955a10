"""The pending timers, indexed so that no operation looks at a timer it does not concern.

Nothing here locks or reads a clock: `Timers` does both.
"""

import math
from collections.abc import Hashable, Iterable, Mapping
from heapq import heapify, heappop, heappush, merge
from operator import attrgetter

from duetime.status import Status
from duetime.timers.handle import TimerHandle

# Half a microsecond absorbs float error: three advances of 0.1 reach a timer due in 0.1 + 0.2.
_ROUNDING = 0.5e-6
_STALE_ALLOWANCE = 64
_BY_IDENTITY = object()


class _Groups:
    """Timers by key, in order of creation.

    Most keys have one timer, which is stored bare: a dict for each would nearly double the memory.
    """

    def __init__(self) -> None:
        self.by_key: dict[Hashable, TimerHandle | dict[int, TimerHandle]] = {}

    def add(self, key: Hashable, timer: TimerHandle) -> bool:
        """True if the key is new."""
        group = self.by_key.setdefault(key, timer)
        if isinstance(group, dict):
            group[timer._id] = timer
        elif group is not timer:
            self.by_key[key] = {group._id: group, timer._id: timer}
        return group is timer

    def discard(self, key: Hashable, timer: TimerHandle) -> None:
        group = self.by_key.get(key)
        if isinstance(group, dict):
            group.pop(timer._id, None)
        if group is timer or group == {}:
            del self.by_key[key]

    def get(self, key: Hashable) -> Mapping[int, TimerHandle]:
        group = self.by_key.get(key, {})
        return group if isinstance(group, dict) else {group._id: group}


class _Timeline:
    """The timers of one clock.

    The heap holds due times, not timers, so a cancelled timer leaves only a number behind.
    """

    def __init__(self) -> None:
        self.groups = _Groups()
        self._heap: list[float] = []

    def add(self, timer: TimerHandle) -> bool:
        """True if it is now the first one due."""
        if not self.groups.add(timer._due, timer):
            return False
        heappush(self._heap, timer._due)
        return self._heap[0] == timer._due

    def remove(self, timer: TimerHandle) -> None:
        self.groups.discard(timer._due, timer)
        live = self.groups.by_key
        if len(self._heap) > 2 * len(live) + _STALE_ALLOWANCE:
            self._heap[:] = live  # type: ignore[assignment]
            heapify(self._heap)

    def take_due(self, now: float) -> list[TimerHandle]:
        due: list[TimerHandle] = []
        while self._heap and self._heap[0] <= now + _ROUNDING:
            group = self.groups.by_key.pop(heappop(self._heap), None)
            if isinstance(group, dict):
                due += group.values()
            elif group is not None:
                due.append(group)
        return due

    def peek_due(self, now: float) -> list[TimerHandle]:
        """What `take_due` would return."""
        times: dict[float, None] = {}
        while self._heap and self._heap[0] <= now + _ROUNDING:
            times[heappop(self._heap)] = None
        due: list[TimerHandle] = []
        for time in filter(self.groups.by_key.__contains__, times):
            heappush(self._heap, time)
            due += self.groups.get(time).values()
        return due

    def first_due(self) -> float:
        """May be early, if that timer was cancelled; never late."""
        return self._heap[0] if self._heap else math.inf


def _in_order(unix: list[TimerHandle], runtime: list[TimerHandle]) -> list[TimerHandle]:
    """Times on different clocks do not compare, so between clocks the older timer leads."""
    return [*merge(unix, runtime, key=attrgetter("_id"))] if unix and runtime else unix + runtime


def _target_key(target: object) -> Hashable:
    try:
        hash(target)
    except TypeError:
        # The id cannot be reused while it is a key: each pending timer holds its target.
        return _BY_IDENTITY, id(target)
    return target


class PendingTimers:
    def __init__(self) -> None:
        self.by_id: dict[int, TimerHandle] = {}
        self._by_target = _Groups()
        self._unix = _Timeline()
        self._runtime = _Timeline()
        self._timelines = {"unix": self._unix, "runtime": self._runtime}

    def add(self, timer: TimerHandle) -> bool:
        """True if it is now the first one due on its clock."""
        # First, since a target's own __hash__ or __eq__ may raise.
        if timer._target is not None:
            self._by_target.add(_target_key(timer._target), timer)
        self.by_id[timer._id] = timer
        return self._timelines[timer._clock_kind].add(timer)

    def cancel(self, timer: TimerHandle) -> bool:
        """True if it was pending here."""
        if self.by_id.get(timer._id) is not timer:
            return False
        self._leave(timer, Status.CANCELLED)
        self._timelines[timer._clock_kind].remove(timer)
        return True

    def take_due(self, unix_now: float, runtime_now: float) -> list[TimerHandle]:
        """Mark every due timer as running, and return them in the order to start them."""
        due = _in_order(self._unix.take_due(unix_now), self._runtime.take_due(runtime_now))
        for timer in due:
            self._leave(timer, Status.RUNNING)
        return due

    def peek_due(self, unix_now: float, runtime_now: float) -> list[TimerHandle]:
        """The same timers, which stay pending."""
        return _in_order(self._unix.peek_due(unix_now), self._runtime.peek_due(runtime_now))

    def seconds_to_next(self, unix_now: float, runtime_now: float) -> float:
        return min(self._unix.first_due() - unix_now, self._runtime.first_due() - runtime_now)

    def of_target(self, target: object) -> Mapping[int, TimerHandle]:
        return self._by_target.get(_target_key(target))

    def due_at(self, unix_time: float, target: object) -> Iterable[TimerHandle]:
        timers = self._unix.groups.get(unix_time)
        if target is None:
            return timers.values()
        return [timers[id_] for id_ in timers.keys() & self.of_target(target).keys()]

    def _leave(self, timer: TimerHandle, status: Status) -> None:
        timer._status = status
        self.by_id.pop(timer._id, None)
        if timer._target is not None:
            try:
                self._by_target.discard(_target_key(timer._target), timer)
            except Exception:
                return  # A target whose __hash__ has broken must not strand the other timers.
