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
        self.guard = self.run_script(
            "guard", hosting.max_instructions, cap, lift, self._invoke, self._mailbox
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
            try:
                outcome = dict(_result(self._run(function, *arguments)).items())
            except self._lupa.LuaError as error:
                self._runtime.set_max_memory(0)
                outcome = {1: False, 2: (str(error) or _NO_MEMORY).encode(errors="replace")}
            if outcome[1]:
                return _unpacked(outcome)[1:]
            raise self._failure(outcome)

    def table(self, items: dict[LuaValue, LuaValue]) -> LuaValue:
        return self._runtime.table_from(items)

    def address_of(self, table: LuaValue) -> bytes:
        return bytes(_result(self._address_of(table)))

    def type_of(self, value: LuaValue) -> str:
        """As Lua's `type` would say."""
        plain = {type(None): "nil", bool: "boolean", int: "number", float: "number"}
        return str(self._lupa.lua_type(value) or plain.get(type(value), "string"))

    def _failure(self, outcome: dict[LuaValue, LuaValue]) -> LuaError:
        module, line = text_of(outcome.get(b"module", b"")), max(0, outcome.get(b"line", 0))
        cause = _OUR_PLACE.sub("", text_of(outcome[2][:_LONGEST_CAUSE]))
        if cause == _NO_MEMORY:
            self._runtime.gccollect()
            cause += f": Lua may use {self._max_memory / (1 << 20):g} MiB in all (max_memory)"
        traceback = _OUR_FRAME.sub("", text_of(outcome.get(b"traceback", b"")))
        cause = cause.removeprefix(f"{module}:{line}: ")
        return LuaError(cause, module, line, traceback.replace("\t", "  "))

    def _invoke(self, name: bytes) -> tuple[bool, LuaValue]:
        """Never raises: lupa would hand the exception itself to Lua."""
        try:
            arguments = _unpacked(dict(_result(self._mailbox[1]).items()))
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


def _unpacked(packed: dict[LuaValue, LuaValue]) -> list[LuaValue]:
    return [packed.get(index + 1) for index in range(packed[b"n"])]


def _deny(*_: object) -> None:
    raise AttributeError("Python objects are closed to Lua")
