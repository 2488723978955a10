"""Warning of a runner that lacks its declarations, which would otherwise idle in silence."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from duetime.app.inspecting import Inspecting
from duetime.engine.log import log
from duetime.errors import Advice, DefinitionError
from duetime.plurals import some_of

_LIKELY_CAUSE = Advice(
    "The modules that declare its work may not have been imported yet, or may declare on another"
    " App.",
    cli="Check -s. A Python source must keep its App in a variable at its top level, and import"
    " the modules that declare on it.",
)


def warn_of_stray_declarations(app: Inspecting, *, may_be_idle: bool) -> None:
    ours = _declared(app)
    lack = "" if ours else "this runner has nothing declared, so nothing will run"
    for module, twin in _twins_of(app):
        if stray := sorted(_declared(twin) - ours):
            log.warning(
                "%s. %s was run as __main__ and imported again as %s, which made a second App, and"
                " that one has %s. Make the App in a module that is not run as the script, and"
                " import it from there.",
                lack or "this runner lacks some declarations",
                *(Path(vars(module)["__file__"]).name, module.__name__, some_of(stray)),
            )
            return
    if lack and not may_be_idle:
        log.warning("%s. %s", lack, _LIKELY_CAUSE)


def _declared(app: Inspecting) -> set[str]:
    with suppress(DefinitionError):  # An app that never runs may have mistakes that nobody sees.
        model = app._context.root.model
        return {*model.schedules, *(work.name for work in model.works)}
    return set()


def _twins_of(app: Inspecting) -> Iterator[tuple[ModuleType, Inspecting]]:
    """Each second import of the script that ran as __main__, with the other copy of `app`."""
    # Not getattr, which would wake lazy modules.
    modules = [each for each in list(sys.modules.values()) if type(each) is ModuleType]
    main = sys.modules.get("__main__")
    if main is None or not (script := vars(main).get("__file__")):
        return
    script = Path(script)
    for module in modules:
        file = vars(module).get("__file__") or ""
        if module is main or not file.endswith(script.name):
            continue
        if Path(file).resolve() == script.resolve():
            for here, there in ((main, module), (module, main)):
                twins = (vars(there).get(name) for name, v in vars(here).items() if v is app)
                yield from ((module, twin) for twin in twins if isinstance(twin, Inspecting))
