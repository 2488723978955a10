"""A Lua handler as a schedule's work."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from duetime.lua.runtime.entries import group_of
from duetime.lua.runtime.world import LuaError
from duetime.model.fire import LiveFire
from duetime.model.schedule import Schedule
from duetime.model.target import removal_reason
from duetime.model.work import Work, WorkFailed, WorkSkipped

if TYPE_CHECKING:
    from duetime.lua.host import LuaHost


class LuaWork(Work):
    def __init__(self, lua: "LuaHost", schedule: Schedule) -> None:
        self.name, self.position, self.host = schedule.work, schedule.position, lua.turns
        self._lua = lua

    def run(self, fire: LiveFire, inputs: Mapping[str, object]) -> None:
        """Within a slice. Anything may have happened since the claim, so all is looked up now."""
        lua, program = self._lua, self._lua.program
        if not program or (entry := program.entries.get(self.name.name)) is None:
            raise WorkSkipped("a reload removed its entry")
        object = None if fire.target is None else int(fire.target)
        if object is not None:
            if not lua.hosting.world.is_live(object):
                raise WorkSkipped("its object is destroyed, or marked for destruction")
            if lua.departures.covers(entry.module, object, fire):
                raise WorkSkipped(removal_reason(group_of(entry.module)))
        program.put_in_use()
        try:
            program.run(entry, object)
        except LuaError as error:
            whose = "" if object is None else f" for #{object}"
            raise WorkFailed(f"{self.name.name}{whose}: {error}") from None
