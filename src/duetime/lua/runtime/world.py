"""What a host gives to Lua modules, and what it allows them."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from duetime.durations import MILLISECOND
from duetime.errors import DuetimeError, UsageError, printable

GOD = 1
_LARGEST_OBJECT = (1 << 63) - 1

RunOn = Callable[[Callable[[], None]], object]
"""Hands a function to the host's thread, as `loop.call_soon_threadsafe` or `queue.put` does."""

log = logging.getLogger("duetime.lua")


class World(Protocol):
    """The game, as its modules see it. Objects are numbers."""

    def is_live(self, object: int, /) -> bool:
        """False for an object that is destroyed, or marked for destruction."""

    def pemit(self, object: int, text: str, /) -> None:
        """Show `text` to an object."""

    def resolve(self, name: str, /) -> int | None:
        """The object that a wizard means by a name, if any."""
        return None

    def functions(self) -> Mapping[str, Callable[..., object]]:
        """Further functions to put under `mux`: "world.move" becomes `mux.world.move`."""
        return {}


class _LoggedWorld(World):
    """Stands in where there is no host."""

    def is_live(self, object: int, /) -> bool:
        return True

    def pemit(self, object: int, text: str, /) -> None:
        log.info("pemit #%d: %s", object, printable(text), extra={"target": str(object)})


class LuaError(DuetimeError):
    """Lua code raised an error, or passed a limit."""

    def __init__(self, cause: str, module: str = "", line: int = 0, traceback: str = "") -> None:
        place = f"{module}:{line}: " if line else ""
        super().__init__(f"{place}{cause}\n{traceback}".rstrip())
        self.cause, self.module, self.line = cause, module, line


@dataclass(frozen=True)
class Hosting:
    world: World = field(default_factory=_LoggedWorld)
    run_on: RunOn | None = None
    pumped: bool = False
    slice: int = 10 * MILLISECOND
    keep_completed: int | None = None
    keep_finished: int | None = None
    max_memory: int = 64 * 1024 * 1024
    max_instructions: int = 1_000_000

    def __post_init__(self) -> None:
        for method in ("is_live", "pemit"):
            if not callable(getattr(self.world, method, None)):
                raise UsageError(f"the world has no {method} method. See duetime.lua.World.")
        if self.run_on is not None and not callable(self.run_on):
            raise UsageError("run_on must be a function, such as loop.call_soon_threadsafe")
        if self.pumped and self.run_on:
            raise UsageError("Lua is either pumped or handed to run_on. Give run_on=None too.")
        for name, least in (("max_memory", 1024 * 1024), ("max_instructions", 1000)):
            value = getattr(self, name)
            if type(value) is not int or not least <= value < 1 << 62:
                raise UsageError(f"{name} must be a whole number from {least:,}, not {value!r}")
        for name, function in self.functions.items():
            if not all(map(str.isidentifier, str(name).split("."))) or not callable(function):
                raise UsageError(
                    f"the world's functions cannot hold {name!r}."
                    ' Give names such as "world.move", each with a function.'
                )
            if any(other.startswith(f"{name}.") for other in (*self.functions, "world.pemit")):
                raise UsageError(f"mux.{name} cannot be both a function and a table. Rename it.")

    @property
    def functions(self) -> Mapping[str, Callable[..., object]]:
        return self.world.functions() if hasattr(self.world, "functions") else {}


def for_log(text: str) -> str:
    """Later lines are indented, so that a module cannot pass one off as a record of its own."""
    return "\n    ".join(map(printable, text.split("\n")))


def object_number(value: object) -> int:
    """From 12, "12" or "#12"."""
    number = value
    if isinstance(value, str) and (match := re.fullmatch(r"#?([0-9]{1,19})", value.strip())):
        number = int(match[1])
    elif isinstance(value, float) and value.is_integer():
        number = int(value)
    if (
        isinstance(number, bool)
        or not isinstance(number, int)
        or not 0 <= number <= _LARGEST_OBJECT
    ):
        raise UsageError(f"{value!r:.100} is not an object. Give its number, as in 12 or #12.")
    return int(number)
