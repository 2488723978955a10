"""What a callable takes, seen through partials, decorators and postponed annotations."""

import ast
import inspect
import linecache
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import takewhile
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any, NamedTuple, get_type_hints

_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_MOST_LAYERS = 100
_MOST_MISSING_NAMES = 20


class Signature(NamedTuple):
    takes_fire: bool
    inputs: dict[str, inspect.Parameter]
    required: frozenset[str] = frozenset()
    others: inspect.Parameter | None = None
    """Its **kwargs."""
    positional: tuple[inspect.Parameter, ...] = ()
    """Those that cannot be passed by name."""
    suppliable: frozenset[str] = frozenset()
    """Those with no default that a decorator may supply. Only a call can tell whether it does."""


def layers(function: Any) -> list[Any]:
    """The callable, then each one that it stands in front of."""
    found = [function]
    while len(found) < _MOST_LAYERS:
        if isinstance(function, partial):
            function = function.func
        elif isinstance(function, MethodType):
            function = function.__func__
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif type(function) is not FunctionType and isinstance(
            call := type(function).__call__, FunctionType
        ):
            function = call
        else:
            break
        found.append(function)
    return found


def read_signature(function: Callable[..., object]) -> Signature:
    try:
        parameters = _parameters(function)
    except (TypeError, ValueError):
        return Signature(False, {}, others=inspect.Parameter("_", inspect.Parameter.VAR_KEYWORD))
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    wrappers = list(_open_wrappers(function))
    for wrapper in wrappers:
        named |= {p.name: p for p in _own_keywords(wrapper) if p.name not in named}
    takes_fire = named.pop("fire", None) is not None
    needed = frozenset(name for name, p in named.items() if p.default is p.empty)
    return Signature(
        takes_fire=takes_fire,
        inputs=named,
        required=frozenset() if wrappers else needed,
        suppliable=needed if wrappers else frozenset(),
        others=next((p for p in parameters if p.kind is p.VAR_KEYWORD), None),
        positional=tuple(p for p in parameters if p.kind is p.POSITIONAL_ONLY),
    )


def _is_explicit(function: object) -> bool:
    """A wrapper that spells out all its parameters hides those of the function behind it."""
    return type(function) is FunctionType and not function.__code__.co_flags & _VARIADIC


def _open_wrappers(function: object) -> Iterator[Any]:
    """The decorators that pass on whatever they are given, and may add to it."""
    for layer in takewhile(lambda layer: not _is_explicit(layer), layers(function)):
        # A bound method only repeats the attributes of its function.
        if hasattr(layer, "__wrapped__") and not isinstance(layer, MethodType | partial):
            yield layer


def _own_keywords(wrapper: Any) -> list[inspect.Parameter]:
    """What a wrapper asks for by name, beside its *args and **kwargs."""
    own = _read(wrapper, follow_wrapped=False) if type(wrapper) is FunctionType else []
    # A leading one may only be another name for what the function behind it takes.
    leading = [p for p in own if p.kind is p.POSITIONAL_OR_KEYWORD]
    return [p for p in own if p.kind is p.KEYWORD_ONLY] + [p.replace(default=None) for p in leading]


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    def is_last(layer: object) -> bool:
        is_passing_on = type(layer) is FunctionType and not _is_explicit(layer)
        return not is_passing_on or hasattr(layer, "__signature__")

    function = inspect.unwrap(function, stop=is_last)
    return _read(function, follow_wrapped=not _is_explicit(function))


def _read(function: Callable[..., object], **options: Any) -> list[inspect.Parameter]:
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        options["annotation_format"] = Format.FORWARDREF
    return list(inspect.signature(function, **options).parameters.values())


def resolve_annotation(function: object, parameter: inspect.Parameter) -> Any:
    """The parameter's type. A name that cannot be found stands for Any."""
    if parameter.annotation is parameter.empty:
        return Any
    innermost = layers(function)[-1]
    module = sys.modules.get(getattr(innermost, "__module__", ""))
    namespace = getattr(innermost, "__globals__", None) or getattr(module, "__dict__", {})
    holder = SimpleNamespace(__annotations__={"value": parameter.annotation})
    missing: dict[str, object] = {}
    for _ in range(_MOST_MISSING_NAMES):
        try:
            return get_type_hints(holder, namespace, missing, include_extras=True)["value"]
        except NameError as error:
            name = error.name or ""
            missing[name] = _imported_for_type_checkers(name, namespace)
        except Exception:
            break
    return Any


def _imported_for_type_checkers(name: str, namespace: dict[str, Any]) -> object:
    """Carry out the import, under `if TYPE_CHECKING` or in a function, that binds `name`."""
    filename = namespace.get("__file__", "")
    for node in ast.walk(ast.parse("".join(linecache.getlines(filename, namespace)))):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        node.names = [a for a in node.names if (a.asname or a.name.partition(".")[0]) == name]
        if node.names:
            bound: dict[str, object] = {}
            with suppress(Exception), without_bytecode():
                exec(compile(ast.Module([node], []), filename, "exec"), namespace, bound)
                return bound[name]
    return Any


@contextmanager
def without_bytecode() -> Iterator[None]:
    """Imports in the block leave no __pycache__: looking at declarations writes nothing."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before
