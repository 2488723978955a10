"""One-shot timers in memory, built on the standard library alone."""

from duetime.timers.handle import TimerHandle
from duetime.timers.scheduler import Timers

__all__ = ["TimerHandle", "Timers"]
