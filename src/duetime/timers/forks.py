"""Carrying objects that own a lock and threads safely across `os.fork`."""

import os
import threading
import weakref
from typing import Protocol


class Threaded(Protocol):
    _lock: threading.RLock

    def _reset_in_child(self) -> None:
        """Forget the threads, which a child does not inherit."""


_watched: weakref.WeakSet[Threaded] = weakref.WeakSet()
_watched_lock = threading.RLock()
_held: list[Threaded] = []


def watch(owner: Threaded) -> None:
    with _watched_lock:
        _watched.add(owner)


def _hold_all() -> None:
    """A child must not inherit a change that another thread has half made."""
    _watched_lock.acquire()
    for owner in list(_watched):
        owner._lock.acquire()
        _held.append(owner)


def _release_all() -> None:
    while _held:
        _held.pop()._lock.release()
    _watched_lock.release()


def _reset_all() -> None:
    owners = _held.copy()
    _release_all()
    for owner in owners:
        owner._reset_in_child()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_reset_all)
