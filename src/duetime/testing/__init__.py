"""Fake time for your tests. The modules beneath are internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from duetime.testing.manual_clock import ManualClock

_HOMES = {"Simulation": "simulation", "make_fire": "fires"}

if TYPE_CHECKING:
    from duetime.testing.fires import make_fire
    from duetime.testing.simulation import Simulation
else:

    def __getattr__(name: str) -> Any:
        # Tests of in-memory timers should not have to load the engine.
        if name not in _HOMES:
            raise AttributeError(f"module 'duetime.testing' has no attribute {name!r}")
        return getattr(import_module(f"duetime.testing.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = ["ManualClock", "Simulation", "make_fire"]
