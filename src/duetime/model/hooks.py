"""The application's own code around a runner's life, and around each attempt."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Hook(NamedTuple):
    """A generator function, or one that returns a context manager."""

    function: Callable[..., Any]
    is_async: bool = False
    takes_fire: bool = False


class Hooks(NamedTuple):
    """Each in the order of its declaration, the outermost first."""

    lifespans: tuple[Hook, ...] = ()
    around_attempt: tuple[Hook, ...] = ()
