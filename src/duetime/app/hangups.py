"""Telling a SIGHUP that asks for a reload from one that says that the terminal has closed."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


class Hangups:
    """Make it before handling SIGHUP."""

    def __init__(self) -> None:
        is_under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        self._ends_with_terminal = not is_under_nohup and _has_terminal()

    def means_stop(self) -> bool:
        return self._ends_with_terminal and not _has_terminal()


class HangupHolder:
    """The handler until there is a runner to reload."""

    def __init__(self) -> None:
        self.hangups = Hangups()
        self.replaced = signal.getsignal(signal.SIGHUP)
        self._is_holding = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self._is_holding = True
        if self.hangups.means_stop():
            self.hand_over(signal.SIG_DFL)

    def hand_over(self, handler: Callable[[int, FrameType | None], None] | int) -> None:
        signal.signal(signal.SIGHUP, handler)
        if self._is_holding:
            signal.raise_signal(signal.SIGHUP)


@contextmanager
def holding_hangups() -> Iterator[None]:
    """Keep a SIGHUP for the runner that starts in the block. A program's own handler stays."""
    holder = HangupHolder()
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and holder.replaced in (signal.SIG_DFL, signal.SIG_IGN):
        # Not a signal mask, which a source's threads and child processes would inherit.
        signal.signal(signal.SIGHUP, holder)
    try:
        yield
    finally:
        if isinstance(signal.getsignal(signal.SIGHUP), HangupHolder):  # No runner took over.
            signal.signal(signal.SIGHUP, holder.replaced)


def _has_terminal() -> bool:
    try:
        os.close(os.open(os.ctermid(), os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
