"""Reading a function as a hook, and opening one."""

import inspect
from collections.abc import Callable
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from duetime.errors import DefinitionError
from duetime.model.hooks import Hook
from duetime.work.signatures import layers


def read_hook(function: Callable[..., Any], decorator: str, *, may_take_fire: bool) -> Hook:
    name = getattr(function, "__name__", repr(function))
    found = layers(function) if callable(function) else []
    is_async = any(map(inspect.isasyncgenfunction, found))
    if not is_async and not any(map(inspect.isgeneratorfunction, found)):
        fix = "Write what comes before, then yield once, then what comes after."
        raise DefinitionError(f"{name} is under @app.{decorator}, but has no yield", fix)
    takes_fire = may_take_fire and _can_be_called(function, None)
    if not takes_fire and not _can_be_called(function):
        fix = "Give it one, fire." if may_take_fire else "Give it none."
        raise DefinitionError(f"@app.{decorator} cannot supply the parameters of {name}", fix)
    return Hook(function, is_async, takes_fire)


def opened(hook: Hook, fire: object = None) -> Any:
    """A context manager, which is asynchronous if the hook is."""
    made = hook.function(fire) if hook.takes_fire else hook.function()
    if inspect.isgenerator(made):
        return contextmanager(lambda: made)()
    return asynccontextmanager(lambda: made)() if inspect.isasyncgen(made) else made


def explain_no_yield(error: BaseException) -> None:
    """contextlib's own words name no hook."""
    if type(error) is RuntimeError and error.args == ("generator didn't yield",):
        error.add_note("A hook may have returned before its yield. To run no work, raise Skip.")


def _can_be_called(function: Callable[..., Any], *arguments: object) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    return True
