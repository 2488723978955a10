"""Objects that this process has just taken from a module.

Their firings may be claimed already, and the host's thread must not have to ask the database.
"""

import threading
from collections import OrderedDict
from collections.abc import Iterable

from duetime.durations import MINUTE
from duetime.model.fire import Fire
from duetime.times import to_datetime

_KEPT = 2 * MINUTE


class Departures:
    def __init__(self) -> None:
        self._times: OrderedDict[tuple[str, int], int] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, module: str, objects: Iterable[int], now: int) -> None:
        with self._lock:
            while self._times and next(iter(self._times.values())) < now - _KEPT:
                self._times.popitem(last=False)
            for object in objects:
                self._times[module, object] = now
                self._times.move_to_end((module, object))

    def withdraw(self, module: str, objects: Iterable[int]) -> None:
        with self._lock:
            for object in objects if self._times else ():
                self._times.pop((module, object), None)

    def covers(self, module: str, object: int, fire: Fire) -> bool:
        time = self._times.get((module, object))
        return time is not None and fire.at <= to_datetime(time)
