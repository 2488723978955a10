"""Telling a SIGHUP that asks for a reload from one that says that the terminal has closed."""

import os
import signal


class Hangups:
    """Make it before handling SIGHUP."""

    def __init__(self) -> None:
        is_under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        self._ends_with_terminal = not is_under_nohup and _has_terminal()

    def means_stop(self) -> bool:
        return self._ends_with_terminal and not _has_terminal()


def _has_terminal() -> bool:
    try:
        os.close(os.open(os.ctermid(), os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
