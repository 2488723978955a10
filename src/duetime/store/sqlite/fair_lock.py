"""A lock that is granted in the order it was asked for."""

import threading
from collections import deque


class FairLock:
    """With `threading.Lock`, a busy dispatcher could keep a heartbeat waiting for ever."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._line: deque[threading.Lock] = deque()

    def acquire(self, timeout: float) -> bool:
        turn = threading.Lock()
        with self._guard:
            self._line.append(turn)
            if len(self._line) == 1:
                return True
            turn.acquire()
        granted = False
        try:
            granted = turn.acquire(timeout=timeout)
        finally:
            if not granted:
                self._leave(turn)
        return granted

    def release(self) -> None:
        self._leave(self._line[0])

    def _leave(self, turn: threading.Lock) -> None:
        with self._guard:
            was_first = self._line[0] is turn
            self._line.remove(turn)
            if was_first and self._line:
                self._line[0].release()
