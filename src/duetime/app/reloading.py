"""Reading an app's files again. Either all of them are taken up, or none."""

import threading
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING

from duetime.app.retirer import Retirer
from duetime.engine.log import log, log_warning
from duetime.engine.runner import Runner, require_runnable, works_in_use
from duetime.errors import StoreUnavailable
from duetime.model.declared import Model
from duetime.model.registry import Registry
from duetime.plurals import counted, some_of

if TYPE_CHECKING:
    from duetime.app.facade import App

_one_at_a_time = threading.RLock()


def reload(app: "App") -> None:
    with _one_at_a_time:
        runner = app._context.runner
        if runner is None:
            _replace_files(app, None)
            return
        old = runner.context.model
        _replace_files(app, runner)
        new = app._context.model
        runner.redeclare(new)
        Retirer.of(runner).take_over(old, new)
        _log_outcome(old, new)
        if _has_python(app, new):
            log.info("Python sources are not reloaded: restart the runner to change them")


def _replace_files(app: "App", runner: Runner | None) -> None:
    """Tried on a copy first, so that no other thread ever sees declarations that are refused."""
    sources, files = list(app._files), Registry()
    for source in sources:
        source.read_into(files)
    lua_folders = [source.path for source in sources if source.has_lua]
    lua = app.lua._host if lua_folders or "lua" in vars(app) else None
    change = lua.read_again(lua_folders) if lua else None

    trial = app._registry.copy()
    trial.replace_sources(files)
    if lua and change:
        lua.declare_in(trial, change)
    model = trial.build()
    if runner:
        _require_acceptable(runner, model)

    with lua.lock if lua and change else nullcontext(), app._registry._lock:
        app._registry.replace_sources(files)
        if lua and change:
            lua.take_up(change)
    if lua and runner:
        app.lua._serve(runner)


def _require_acceptable(runner: Runner, model: Model) -> None:
    """What would keep a runner from starting must not stop one that has started."""
    require_runnable(works_in_use(model))
    if not runner.outage.error:
        with suppress(StoreUnavailable):  # The runner declares them when the database is back.
            runner.heartbeat.rehearse(model)


def _log_outcome(old: Model, new: Model) -> None:
    before, after = old.schedules, new.schedules
    kept = before.keys() & after.keys()
    changes = {
        "added": after.keys() - kept,
        "redefined": {n for n in kept if before[n].definition() != after[n].definition()},
        "removed": before.keys() - kept,
    }
    told = "".join(f"; {how} {some_of(sorted(names))}" for how, names in changes.items() if names)
    log.info("reloaded: %s%s", counted(len(after), "schedule"), told)
    for warning in new.warnings:
        if warning not in old.warnings:
            log_warning(warning)


def _has_python(app: "App", model: Model) -> bool:
    """Someone who has only a crontab need not hear of Python."""
    places = (schedule.position for schedule in model.schedules.values())
    return (
        any(name.kind in ("use_case", "bespoke") for name in model.works)
        or any(place and place.file.endswith(".py") for place in places)
        or any(source.python_files() for source in app._files)
    )
