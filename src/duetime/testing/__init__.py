"""Fake time for your tests. The modules beneath are internal."""

from typing import TYPE_CHECKING, Any

from duetime.testing.manual_clock import ManualClock

if TYPE_CHECKING:
    from duetime.testing.simulation import Simulation
else:

    def __getattr__(name: str) -> Any:
        # Tests of in-memory timers should not have to load the engine.
        if name != "Simulation":
            raise AttributeError(f"module 'duetime.testing' has no attribute {name!r}")
        from duetime.testing.simulation import Simulation

        return Simulation

    def __dir__() -> list[str]:
        return __all__


__all__ = ["ManualClock", "Simulation"]
