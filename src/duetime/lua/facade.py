"""`app.lua`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from duetime.durations import Duration
from duetime.engine.runner import Runner
from duetime.errors import UsageError
from duetime.lua import attachments, commands
from duetime.lua.host import LuaHost
from duetime.lua.runtime.entries import KEEP_KEYS
from duetime.lua.runtime.world import RunOn, World, object_number
from duetime.lua.services import serve
from duetime.model.policies import read_duration
from duetime.model.registry import Registry
from duetime.operations.context import AppContext


class HostingKeys(TypedDict, total=False):
    world: World
    run_on: RunOn | None
    slice: Duration
    pumped: bool
    keep_completed: Duration | None
    keep_finished: Duration | None
    max_memory: int
    max_instructions: int


class Lua:
    """Lua modules, and the objects that they are attached to. An object is 12, "12" or "#12"."""

    def __init__(self, context: AppContext, registry: Registry) -> None:
        self._host = LuaHost(context, registry)
        context.runner_hooks.append(self._serve)

    def configure(self, **keys: Unpack[HostingKeys]) -> None:
        """Set the world, where handlers run, retention or the limits. The rest stay as they are.

        Loaded modules start afresh, unless only `run_on`, `slice` or `pumped` is given.
        """
        host, given = self._host, dict[str, Any](keys)
        for key in given.keys() & {"slice", *KEEP_KEYS}:
            if key == "slice" or given[key] is not None:
                given[key] = read_duration(key, given[key])
        host.hosting = replace(host.hosting, **given)
        if keys.keys() - {"run_on", "slice", "pumped"}:
            host.load([])  # No new folder: those that it has, afresh.

    def pump(self, budget: Duration) -> int:
        """Run due handlers and tasks on this thread, for about that long. Returns how many ran.

        It returns sooner if none is left, and never waits for the database.
        """
        if not self._host.hosting.pumped:
            raise UsageError("to pump Lua, first call app.lua.configure(pumped=True)")
        return self._host.turns.pump(read_duration("budget", budget))

    def attach(self, object: int | str, path: str) -> None:
        """Give an object a module from object_logic/, in place of any that it had."""
        self.attach_many([object], path)

    def attach_many(self, objects: Iterable[int | str], path: str) -> None:
        """Attach them all, or none."""
        if isinstance(objects, str | int):
            raise UsageError("attach_many takes many objects. For one, use app.lua.attach.")
        commands.attach(self._host, list(map(object_number, objects)), path)

    def detach(self, object: int | str) -> bool:
        """Take away its module, and skip its unstarted firings. False if it had none."""
        return attachments.detach(self._host.context, self._host.departures, object_number(object))

    def destroy(self, object: int | str) -> bool:
        """Detach it, and cancel the durable timers of "object:ID". False if it had neither."""
        return attachments.destroy(self._host.context, self._host.departures, object_number(object))

    def reload(self) -> None:
        """Read the files again, here and in every runner.

        Raises DefinitionError if anything is wrong, and then the old modules stay.
        """
        commands.reload(self._host)

    def command(self, text: str, *, wizard: bool) -> str | None:
        """The reply to @lua/check, /schedule, /parent or /reload. None for any other text."""
        return commands.answer(self._host, text, wizard=wizard)

    def modules(self) -> list[str]:
        """The loaded modules' paths, such as "global_logic/cleanup.lua", in order."""
        return list(self._host.program.modules) if self._host.program else []

    def module(self, path: str) -> dict[Any, Any]:
        """A copy of the table that a module returned. Its functions can be called."""
        module, program = self._host.module_named(path), self._host.current()
        program.put_in_use()
        return program.exports(module)

    def module_of(self, object: int | str) -> str | None:
        """The path of the module that is attached to an object."""
        return attachments.module_of(self._host.context, object_number(object))

    def _load(self, folder: Path) -> None:
        self._host.load([folder])
        if runner := self._host.context.runner:
            self._serve(runner)

    def _absorb(self, other: Self) -> None:
        if other._host is not self._host:
            self._host.absorb(other._host)
            other._host = self._host

    def _serve(self, runner: Runner) -> None:
        serve(self._host, runner)
