"""Internal: timers in memory, on the standard library alone. Import `Timers` from `duetime`."""

from duetime.timers.handle import TimerHandle
from duetime.timers.scheduler import Timers

__all__ = ["TimerHandle", "Timers"]
