"""A scheduler that accounts for every instant.

The public modules are this one, `django`, `errors`, `lua`, `testing` and `web`, each as far as its
`__all__`. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duetime.app import App as App
    from duetime.app.logs import FiringFilter as FiringFilter
    from duetime.cadence import Cadence as Cadence
    from duetime.cadence.business.holidays import Holidays as Holidays
    from duetime.errors import AlreadyClaimed as AlreadyClaimed
    from duetime.errors import DefinitionError as DefinitionError
    from duetime.errors import DuetimeError as DuetimeError
    from duetime.model.fire import Fire as Fire
    from duetime.model.policies import Retry as Retry
    from duetime.model.secrets import Env as Env
    from duetime.model.target import Target as Target
    from duetime.model.verdicts import Fail as Fail
    from duetime.model.verdicts import Skip as Skip
    from duetime.model.verdicts import Snooze as Snooze
    from duetime.operations.records import Firing as Firing
    from duetime.operations.recurrence import Recurrence as Recurrence
    from duetime.status import Status as Status
    from duetime.timers import Timers as Timers

# Names load on first use, so that `Timers` alone brings in no database, parser or Lua.
_HOMES = {
    "AlreadyClaimed": "errors",
    "App": "app",
    "Cadence": "cadence",
    "DefinitionError": "errors",
    "DuetimeError": "errors",
    "Env": "model.secrets",
    "Fail": "model.verdicts",
    "Fire": "model.fire",
    "Firing": "operations.records",
    "FiringFilter": "app.logs",
    "Holidays": "cadence.business.holidays",
    "Recurrence": "operations.recurrence",
    "Retry": "model.policies",
    "Skip": "model.verdicts",
    "Snooze": "model.verdicts",
    "Status": "status",
    "Target": "model.target",
    "Timers": "timers",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'duetime' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"duetime.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
