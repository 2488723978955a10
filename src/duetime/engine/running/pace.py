"""How long attempts and claims have lately taken, and so how much to claim at once."""

from collections import deque
from dataclasses import dataclass

_CLAIMS_AHEAD = 8
"""Workers are given work for as long as this many claims take, so that they seldom wait for one."""
_LEAST_AHEAD, _MOST_AHEAD = 0.04, 1.0


@dataclass
class TimeSpent:
    """In seconds. The write lock is SQLite's, which `fire.transaction()` takes."""

    total: float = 0.0
    holding_write_lock: float = 0.0
    waiting_for_write_lock: float = 0.0


class Pace:
    def __init__(self) -> None:
        self._claims: deque[float] = deque(maxlen=5)
        self._attempts: dict[str, float] = {}
        self._serial: set[str] = set()

    @property
    def seconds_ahead(self) -> float:
        """A worker is given as many firings as it is expected to start within this time."""
        return min(max(_CLAIMS_AHEAD * min(self._claims, default=0), _LEAST_AHEAD), _MOST_AHEAD)

    def firings_per_worker(self, queue: str, within: float | None = None) -> int:
        """`within` is the most seconds ahead that this queue allows."""
        ahead = min(self.seconds_ahead, within or _MOST_AHEAD)
        return max(1, int(ahead / max(self._attempts.get(queue, ahead), 1e-6)))

    def is_serial(self, queue: str) -> bool:
        """Whether its work mostly holds the write lock, so that more workers would only queue."""
        return queue in self._serial

    def note_claim(self, seconds: float) -> None:
        self._claims.append(seconds)

    def note_attempts(self, queue: str, count: int, spent: TimeSpent) -> None:
        seconds = spent.total
        if spent.holding_write_lock > (spent.total - spent.waiting_for_write_lock) / 2:
            self._serial.add(queue)
            seconds -= spent.waiting_for_write_lock
        else:
            self._serial.discard(queue)
        mean = seconds / count
        self._attempts[queue] = (mean + self._attempts.get(queue, mean)) / 2

    def forget(self, queue: str) -> None:
        """Its work has been slower than expected."""
        self._attempts.pop(queue, None)
        self._serial.discard(queue)
