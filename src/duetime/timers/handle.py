"""One timer, as its owner sees it."""

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from duetime.status import Status

if TYPE_CHECKING:
    from duetime.timers.scheduler import Timers

Callback = Callable[[], object]
ClockKind = Literal["unix", "runtime"]


class _ReleasedTarget(weakref.ref[Any]):
    """Its own type, because a target may itself be a weak reference."""

    __slots__ = ()


def _released() -> None:
    """Takes the place of a callback that is no longer needed."""


class TimerHandle:
    """Inspects or cancels one timer. `Timers` makes these; dropping one cancels nothing."""

    # The handle is the timer's only record, so the rest of this package reads these directly.
    __slots__ = (
        "_callback",
        "_clock_kind",
        "_due",
        "_id",
        "_metadata",
        "_name",
        "_owner",
        "_status",
        "_target",
    )

    def __init__(
        self,
        owner: "Timers",
        id: int,
        clock_kind: ClockKind,
        due: float,
        callback: Callback,
        target: object,
        name: str | None,
        metadata: object,
    ) -> None:
        self._owner = owner
        self._id = id
        self._clock_kind = clock_kind
        self._due = due
        self._callback = callback
        self._target = target
        self._name = name
        self._metadata = metadata
        self._status = Status.PENDING

    def cancel(self) -> bool:
        """True only if the timer was pending, in which case its callback will never run."""
        return self._owner.cancel(self)

    def is_pending(self) -> bool:
        """Whether the timer can still be cancelled."""
        return self._status is Status.PENDING

    @property
    def id(self) -> int:
        """Counts from 1 within each `Timers`, in order of creation."""
        return self._id

    @property
    def status(self) -> Status:
        return self._status

    @property
    def scheduled_time(self) -> float:
        """When it is due, in seconds on the clock that `clock_kind` names."""
        return self._due

    @property
    def clock_kind(self) -> ClockKind:
        return self._clock_kind

    @property
    def target(self) -> Any:
        """Once cancelled, a timer no longer keeps its target alive, so this may become None."""
        target = self._target
        return target() if type(target) is _ReleasedTarget else target

    @property
    def name(self) -> str | None:
        return self._name

    @property
    def metadata(self) -> Any:
        return self._metadata

    def __repr__(self) -> str:
        name = "" if self._name is None else f" {self._name!r}"
        return f"<Timer {self._id}{name} {self._status}, due at {self._clock_kind} {self._due}>"

    def _finish(self, status: Status) -> None:
        self._status = status
        self._callback = _released

    def _release(self) -> None:
        """Let go of what a cancelled timer holds. This may run the user's finalizers."""
        self._callback = _released
        if type(self._target).__weakrefoffset__:  # Text, numbers and dicts take no weak reference.
            self._target = _ReleasedTarget(self._target)
