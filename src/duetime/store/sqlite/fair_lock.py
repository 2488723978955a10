"""A lock that is granted in the order it was asked for."""

from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue


class Turn(SimpleQueue[None]):
    """A place in the line. Something is put in it when it comes first."""

    thread: int | None = None
    """Set if the lock is taken and released by one block, on this thread."""


class FairLock:
    """With `threading.Lock`, a busy dispatcher could keep a heartbeat waiting for ever.

    Ctrl-C can strike between any two lines. So the caller makes its turn before it asks, and may
    release it at any time and more than once; and there is no inner lock that could be left held.
    """

    def __init__(self) -> None:
        self._line: deque[Turn] = deque()

    @property
    def holder(self) -> Turn | None:
        try:
            return self._line[0]
        except IndexError:
            return None

    def turns(self) -> list[Turn]:
        return list(self._line)

    def acquire(self, turn: Turn, timeout: float) -> bool:
        """Whatever this returns or raises, the turn must be released."""
        self._line.append(turn)
        if self.holder is not turn:
            with suppress(Empty):
                turn.get(timeout=timeout)
        return self.holder is turn

    def release(self, turn: Turn) -> None:
        if turn in self._line:
            self._line.remove(turn)
        if holder := self.holder:
            holder.put(None)
