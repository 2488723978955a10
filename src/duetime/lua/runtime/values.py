"""Copying values between a host and its modules. No Python object ever reaches Lua."""

from collections.abc import Mapping
from typing import Any

from duetime.errors import UsageError
from duetime.lua.runtime.interpreter import Interpreter, LuaValue, bytes_of, text_of

_DEEPEST = 100
_INTEGERS = range(-(1 << 63), 1 << 63)


class LuaFunction:
    """A module's function. It runs on the caller's thread, in turn with handlers, within limits."""

    def __init__(self, interpreter: Interpreter, function: LuaValue) -> None:
        self.interpreter, self.function = interpreter, function

    def __call__(self, *arguments: object) -> Any:
        """Returns None, the one result, or a tuple of several. Raises LuaError."""
        interpreter = self.interpreter
        with interpreter.lock:
            given = [to_lua(interpreter, argument) for argument in arguments]
            results = to_python(interpreter, *interpreter.call(self.function, *given))
        return tuple(results) if len(results) > 1 else next(iter(results), None)


def to_lua(interpreter: Interpreter, value: object, depth: int = 0) -> LuaValue:
    if depth > _DEEPEST:
        raise _too_deep()
    match value:
        case None | bool():
            return value
        case int() if int(value) in _INTEGERS:
            return int(value)
        case float():
            return float(value)
        case str():
            return bytes_of(value)
        case bytes():
            return bytes(value)
        case LuaFunction() if value.interpreter is interpreter:
            return value.function
        case list() | tuple():
            return to_lua(interpreter, dict(enumerate(value, 1)), depth)
        case Mapping() if all(isinstance(k, str | bytes | int | float) and k == k for k in value):
            return interpreter.table(
                {
                    to_lua(interpreter, key): to_lua(interpreter, item, depth + 1)
                    for key, item in value.items()
                }
            )
    raise UsageError(
        f"this {type(value).__name__} cannot be given to Lua."
        " Give None, booleans, 64-bit numbers, text, and lists and dicts of those."
    )


def to_python(interpreter: Interpreter, *values: LuaValue) -> list[Any]:
    """A table whose keys are 1 to n becomes a list, and any other, an empty one too, a dict."""
    copies: dict[bytes, Any] = {}

    def copy(value: LuaValue, depth: int) -> Any:
        match interpreter.type_of(value):
            case "string":
                return text_of(value)
            case "function":
                return LuaFunction(interpreter, value)
            case "table":
                return copy_table(value, depth)
            case "thread" | "userdata":
                return None
        return value

    def copy_table(table: LuaValue, depth: int) -> Any:
        if (address := interpreter.address_of(table)) in copies:
            return copies[address]
        if depth > _DEEPEST:
            raise _too_deep()
        items = {key: item for key, item in table.items() if isinstance(key, bytes | int | float)}
        indexes = range(1, len(items) + 1)
        # Noted before it is filled, since a table may hold itself.
        if items and all(index in items for index in indexes):
            copies[address] = []
            copies[address] += [copy(items[index], depth + 1) for index in indexes]
        else:
            copies[address] = {}
            copies[address] |= {copy(k, depth): copy(v, depth + 1) for k, v in items.items()}
        return copies[address]

    return [copy(value, 0) for value in values]


def _too_deep() -> UsageError:
    return UsageError(f"a value that passes to or from Lua nests at most {_DEEPEST} deep")
