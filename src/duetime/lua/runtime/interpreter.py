"""One Lua state, and the calls that cross between it and Python."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Any

from duetime.errors import DuetimeError, needs_extra
from duetime.lua.runtime.world import Hosting, LuaError, log

LuaValue = Any
"""As lupa gives it: text is bytes. Touch a table only while holding the interpreter's lock."""

_OUR_FRAME = re.compile(r"(\n\t\[C\]: .*)?\n\tduetime:\d+: .*(\n\t\(\.+tail calls\.+\))?")
_OUR_PLACE = re.compile(r"^duetime:\d+: ")
_LONGEST_CAUSE = 4_000
_NO_MEMORY = "not enough memory"


class Interpreter:
    def __init__(self, hosting: Hosting, lock: RLock) -> None:
        with needs_extra("lua", "Loading Lua modules"):
            from lupa import lua54
        self.lock = lock
        self.exposed: dict[str, Callable[..., LuaValue]] = {}
        """What our own Lua code may call by name. Modules never hold one of these."""
        self._lupa: Any = lua54
        self._max_memory = hosting.max_memory
        self._runtime = runtime = self._lupa.LuaRuntime(
            encoding=None,
            register_eval=False,
            register_builtins=False,
            unpack_returned_tuples=True,
            attribute_filter=_deny,
            max_memory=0,
        )
        cap, lift = (partial(runtime.set_max_memory, size) for size in (hosting.max_memory, 0))
        self._mailbox = runtime.table(False)
        invokers = self._invoke, partial(self._invoke, by_mail=True)
        self.guard = self.run_script(
            "guard", hosting.max_instructions, cap, lift, *invokers, self._mailbox
        )
        self._run = self.guard[b"run"]
        self._address_of = self.guard[b"address_of"]

    def run_script(self, name: str, *arguments: LuaValue) -> LuaValue:
        """Run one of the files beside this one, with no limits."""
        script = Path(__file__).with_name(f"{name}.lua").read_bytes()
        return self._runtime.execute(script, *arguments, name="=duetime", mode="t")

    def call(self, function: LuaValue, *arguments: LuaValue) -> list[LuaValue]:
        """Call within the limits. Returns the results, or raises LuaError."""
        with self.lock:
            outcome = self.enter(self._run, function, *arguments)
            succeeded, *results = _unpacked(outcome)
            if succeeded:
                return results
            raise self.failure(outcome)

    def enter(self, function: LuaValue, *arguments: LuaValue) -> LuaValue:
        """Call a function of ours, which applies the limits itself. Hold the lock."""
        try:
            return _result(function(*arguments))
        except self._lupa.LuaError as error:
            self._runtime.set_max_memory(0)
            raise self.failure({b"cause": bytes_of(str(error) or _NO_MEMORY)}) from None

    def table(self, items: dict[LuaValue, LuaValue]) -> LuaValue:
        return self._runtime.table_from(items)

    def address_of(self, table: LuaValue) -> bytes:
        return bytes(_result(self._address_of(table)))

    def type_of(self, value: LuaValue) -> str:
        """As Lua's `type` would say."""
        plain = {type(None): "nil", bool: "boolean", int: "number", float: "number"}
        return str(self._lupa.lua_type(value) or plain.get(type(value), "string"))

    def failure(self, failed: LuaValue) -> LuaError:
        """From the outcome that the guard gives for a failure."""
        outcome = dict(failed.items())
        module, line = text_of(outcome.get(b"module", b"")), max(0, outcome.get(b"line", 0))
        cause = _OUR_PLACE.sub("", text_of(outcome[b"cause"][:_LONGEST_CAUSE]))
        if cause == _NO_MEMORY:
            self._runtime.gccollect()
            cause += f": Lua may use {self._max_memory / (1 << 20):g} MiB in all (max_memory)"
        traceback = _OUR_FRAME.sub("", text_of(outcome.get(b"traceback", b"")))
        cause = cause.removeprefix(f"{module}:{line}: ")
        return LuaError(cause, module, line, traceback.replace("\t", "  "))

    def _invoke(
        self, name: bytes, *arguments: LuaValue, by_mail: bool = False
    ) -> tuple[bool, LuaValue]:
        """Never raises: lupa would hand the exception itself to Lua."""
        try:
            self._runtime.set_max_memory(0)  # The guard puts the cap back.
            if by_mail:
                arguments = _unpacked(_result(self._mailbox[1]))
            return True, self.exposed[name.decode()](*arguments)
        except DuetimeError as error:
            return False, bytes_of(str(error))
        except Exception as error:
            log.exception("the host's %s failed", name.decode())
            return False, bytes_of(f"{name.decode()} failed: {type(error).__name__}: {error}")


def text_of(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


def bytes_of(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _result(returned: LuaValue) -> LuaValue:
    """While a coroutine is calling Python, lupa puts it in front of every result."""
    return returned[-1] if isinstance(returned, tuple) else returned


def _unpacked(packed: LuaValue) -> tuple[LuaValue, ...]:
    items = dict(packed.items())
    return tuple(map(items.get, range(1, items[b"n"] + 1)))


def _deny(*_: object) -> None:
    raise AttributeError("Python objects are closed to Lua")
