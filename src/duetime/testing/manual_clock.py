"""A clock that moves only when a test moves it."""

from collections.abc import Callable
from threading import Lock

from duetime.durations import SECOND, Duration, parse_duration
from duetime.times import Time, format_time, parse_time


class ManualClock:
    """Counts whole microseconds, so that many small advances add up exactly."""

    def __init__(self, start: Time = "2026-01-01T00:00:00Z") -> None:
        self._wall = parse_time(start)
        self._elapsed = 0
        self._lock = Lock()
        self._listeners: list[Callable[[], None]] = []

    def time(self) -> float:
        """Unix seconds."""
        return self._wall / SECOND

    def monotonic(self) -> float:
        """The seconds advanced so far."""
        return self._elapsed / SECOND

    def advance(self, duration: Duration) -> None:
        """Let time pass, on both clocks."""
        micros = parse_duration(duration)
        with self._lock:
            self._wall += micros
            self._elapsed += micros
        self._announce()

    def set(self, time: Time) -> None:
        """Jump the wall clock, either way. No time passes."""
        wall = parse_time(time)
        with self._lock:
            self._wall = wall
        self._announce()

    def subscribe(self, listener: Callable[[], None]) -> None:
        """Call `listener` after each change, so that a sleeping loop need not poll."""
        self._listeners.append(listener)

    def unsubscribe(self, listener: Callable[[], None]) -> None:
        self._listeners.remove(listener)

    def _announce(self) -> None:
        for listener in self._listeners.copy():
            listener()

    def __repr__(self) -> str:
        return f"<ManualClock at {format_time(self._wall)}>"
