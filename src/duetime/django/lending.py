"""In tests, lending the test's own connections to duetime and to work, one user at a time.

A TestCase never commits, and a database in memory belongs to one connection. So only the test's
connections see its rows, and only what is written through them is undone with it.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import connections

from duetime.django.settings import Database
from duetime.errors import UsageError

has_own_runner = False
"""Whether a real runner is up in a test, on connections of its own."""

_of_the_test: dict[str, Any] = {}
_lock = threading.Lock()
_DEPTHS: ContextVar[dict[Any, int] | None] = ContextVar("duetime.django.lending", default=None)
"""Set for whoever holds the lock: how deep in atomic() each connection was when it was taken."""


def note_connection(connection: Any, **_: object) -> None:
    if threading.current_thread() is threading.main_thread() and connection.alias in connections:
        _of_the_test[connection.alias] = connections[connection.alias]


def connection_of_the_test(alias: str) -> Any:
    return _of_the_test.get(alias) or connections[alias]


def is_private(database: Database) -> bool:
    """Whether no other connection can see what the test has written."""
    return database.is_in_memory or connection_of_the_test(database.alias).in_atomic_block


def is_borrowed(connection: Any) -> bool:
    return connection in _lent()


def is_lending() -> bool:
    return bool(_lent())


def _lent() -> list[Any]:
    if has_own_runner:
        return []
    return [c for c in _of_the_test.values() if Database(c.alias, c.settings_dict).is_throwaway]


def take_turn() -> bool:
    """May wait. False if the caller, or whoever it was started by, has the turn already."""
    return _DEPTHS.get() is None and _lock.acquire()


@contextmanager
def turn(is_taken: bool) -> Iterator[None]:
    """Takes what `take_turn` returned, which a coroutine must call on a thread."""
    if not is_taken:
        yield
        return
    token = _DEPTHS.set(_depths())
    try:
        yield
    finally:
        _DEPTHS.reset(token)
        _lock.release()


def is_in_own_transaction(connection: Any) -> bool:
    """Whether whoever has the turn has since entered an atomic() on it."""
    depths = _DEPTHS.get() or {}
    return len(connection.atomic_blocks) > depths.get(connection, math.inf)


def give_up_turn() -> bool:
    """For work that is about to sleep in a simulation. If True, `resume_turn` must follow."""
    if _DEPTHS.get() is None:
        return False
    if any(map(is_in_own_transaction, _of_the_test.values())):
        raise UsageError(
            "sim.sleep cannot hold a transaction on the test's connection: sleep first"
        )
    _lock.release()
    return True


def resume_turn() -> None:
    _lock.acquire()


def adopt() -> ExitStack:
    """Make the test's connections this thread's, until the stack is closed."""
    stack = ExitStack()
    for connection in _lent():
        if (own := connections[connection.alias]) is not connection:
            connection.inc_thread_sharing()
            stack.callback(connection.dec_thread_sharing)
            connections[connection.alias] = connection
            stack.callback(connections.__setitem__, connection.alias, own)
    return stack


def _depths() -> dict[Any, int]:
    return {connection: len(connection.atomic_blocks) for connection in _of_the_test.values()}
