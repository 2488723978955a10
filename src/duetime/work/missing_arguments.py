"""Noticing that neither the input nor a decorator supplied a parameter."""

import inspect
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from duetime.work.signatures import layers

_MISSING = re.compile(r"(.+)\(\) missing \d+ required [\w-]+ arguments?: (.+)")


def call_explaining(
    call: Callable[[], object], function: object, explain: Callable[[set[str]], Exception | None]
) -> object:
    """If Python finds that `function` lacks arguments, raise what `explain` makes of them."""

    @contextmanager
    def explaining() -> Iterator[None]:
        try:
            yield
        except TypeError as error:
            if failure := explain(_names_in(error, function)):
                raise failure from None
            raise

    async def awaited(result: Awaitable[object]) -> object:
        with explaining():
            return await result

    with explaining():
        result = call()
    return awaited(result) if inspect.iscoroutine(result) else result


def _names_in(error: TypeError, function: object) -> set[str]:
    """Empty if the error is about some other call."""
    found = _MISSING.fullmatch(str(error))
    if found and any(found[1] == getattr(each, "__qualname__", "") for each in layers(function)):
        return set(re.findall(r"'(\w+)'", found[2]))
    return set()
