"""Carrying locks, threads and connections safely across `os.fork`.

What is registered here is held weakly: a method is forgotten when its object is.
"""

import os
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, NoReturn

_Registry = dict[object, tuple[weakref.ref[Any], str]]
"""Each entry is an object, and the name of its method."""

_holds: _Registry = {}
_last_holds: _Registry = {}
_resets: _Registry = {}
_registering = threading.RLock()
_forking = threading.local()
_inherited: list[ExitStack] = []


def hold_still(hold: Callable[[], AbstractContextManager[object]], *, last: bool = False) -> None:
    """Be inside `hold()` during every fork, so that the child inherits no half-made change.

    Only the parent leaves the block, so the child needs new locks: see `reset_in_child`.
    `last` is for a lock that a thread may ask for while it is in a database transaction.
    """
    _register(_last_holds if last else _holds, hold)


def reset_in_child(reset: Callable[[], object]) -> None:
    """Call `reset` in every forked child, which has none of the parent's other threads."""
    _register(_resets, reset)


def exit_child(error: BaseException | None) -> NoReturn:
    """End a forked child as if `error` had ended its program, but skip its parent's clean-up."""
    code = 1
    try:
        if error is None:
            code = 0
        elif not isinstance(error, SystemExit):
            sys.excepthook(type(error), error, error.__traceback__)
        elif isinstance(error.code, int | None):
            code = (error.code or 0) % 256
        else:
            print(error.code, file=sys.stderr)
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code)


def _register(registry: _Registry, function: Callable[[], object]) -> None:
    # Not weakref.WeakMethod, whose callback can print errors as the interpreter exits.
    owner, key = getattr(function, "__self__", function), object()
    name = "__call__" if owner is function else function.__name__
    with _registering:
        registry[key] = weakref.ref(owner, lambda _: registry.pop(key)), name


def _alive(registry: _Registry) -> list[Any]:
    """Oldest first, so that two threads that fork at once take the locks in the same order."""
    entries = [(reference(), name) for reference, name in registry.copy().values()]
    return [getattr(owner, name) for owner, name in entries if owner is not None]


def _before() -> None:
    held = _forking.held = ExitStack()
    for hold in _alive(_holds):
        held.enter_context(hold())
    # No earlier: a transaction that the loop above waits for may itself register something.
    held.enter_context(_registering)
    for hold in _alive(_last_holds):
        held.enter_context(hold())


def _in_parent() -> None:
    _forking.held.close()


def _in_child() -> None:
    global _registering
    _registering = threading.RLock()
    # Kept for ever, since leaving a block could wait for a thread that is not here.
    _inherited.append(_forking.held)
    with ExitStack() as resets:  # It calls them all, even if one raises.
        for reset in _alive(_resets):
            resets.callback(reset)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
