"""Work that a schedule names as "module:function", with no declaration of its own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from duetime.errors import Position
from duetime.model.registry import Registry
from duetime.model.work import Work, WorkName
from duetime.sources.modules import import_reference
from duetime.work.function import FunctionWork


def declare_bespoke(
    registry: Registry, reference: str, folder: Path, positions: Mapping[str, Position]
) -> None:
    """The import waits for `build`: the module may be the one that is loading this source."""
    name = WorkName("bespoke", reference)

    def make() -> Work:
        position = positions["bespoke"]
        function: Any = import_reference(reference, folder, position)
        return FunctionWork(name, function, position=position)

    registry.defer_work(name, make)
