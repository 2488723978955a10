"""Telling another interpreter where a function is, and finding it there."""

import sys
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from duetime.work.signatures import without_bytecode

importing = False
"""True in a child while it imports the user's module, which must not start children of its own."""

_MAIN_IN_A_CHILD = "__duetime_main__"
_MOST_WRAPPERS = 20


class Unreachable(Exception):
    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


class Address(NamedTuple):
    module: str
    file: str
    package: str
    attributes: list[str]


def address_of(function: Callable[..., object]) -> Address:
    module = sys.modules.get(function.__module__)
    file = getattr(module, "__file__", None)
    if module is None or not file or file.startswith("<"):
        raise Unreachable(
            "its function is not in a file that a child could import", "Move it to a .py file."
        )
    attributes = getattr(function, "__qualname__", "").split(".")
    # A decorator above ours leaves its own wrapper under the function's name.
    for _ in range(_MOST_WRAPPERS):
        if _follow(module, attributes) == function:
            path = str(Path(file).absolute())
            return Address(function.__module__, path, module.__package__ or "", attributes)
        attributes.append("__wrapped__")
    raise Unreachable(
        "its function cannot be found by name in its module",
        "Define it with def at the top level of a module, under a name of its own.",
    )


def _follow(owner: object, attributes: list[str]) -> object:
    for name in attributes:
        owner = getattr(owner, name, None)
    return owner


def function_at(address: Address) -> Any:
    global importing
    importing = True
    try:
        with without_bytecode():
            module = import_module(address.module) if _importable(address) else _load_file(address)
    finally:
        importing = False
    return reduce(getattr, address.attributes, module)


def _importable(address: Address) -> bool:
    """Whether the module's name leads to its file."""
    if address.module == "__main__":
        return False
    try:
        spec = find_spec(address.module)
    except ModuleNotFoundError:
        return False
    return bool(spec and spec.origin and Path(spec.origin).absolute() == Path(address.file))


def _load_file(address: Address) -> ModuleType:
    # Under another name, a script's `if __name__ == "__main__"` block stays out of the child.
    name = _MAIN_IN_A_CHILD if address.module == "__main__" else address.module
    if name == _MAIN_IN_A_CHILD and address.package:
        name = f"{address.package}.{name}"
    if getattr(loaded := sys.modules.get(name), "__file__", None) == address.file:
        assert loaded is not None
        return loaded  # A hook shares the file with the work.
    loader = SourceFileLoader(name, address.file)
    spec = spec_from_loader(name, loader)
    assert spec
    module = sys.modules[name] = sys.modules[address.module] = module_from_spec(spec)
    loader.exec_module(module)
    return module
