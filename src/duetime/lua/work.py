"""A Lua handler as a schedule's work."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from duetime.lua import attachments
from duetime.lua.runtime.turns import take_turn
from duetime.lua.runtime.world import LuaError
from duetime.model.fire import LiveFire
from duetime.model.schedule import Schedule
from duetime.model.work import Work, WorkFailed, WorkSkipped

if TYPE_CHECKING:
    from duetime.lua.host import LuaHost

_MINUTE = 60
_TIMEOUT_WHEN_STOPPING = 2
"""Seconds. The host's thread may be the very one that is waiting for the runner to stop."""


class LuaWork(Work):
    mutex = "lua"

    def __init__(self, host: "LuaHost", schedule: Schedule) -> None:
        self.name, self.position = schedule.work, schedule.position
        self._host = host

    def run(self, fire: LiveFire, inputs: Mapping[str, object]) -> None:
        host, began = self._host, time.monotonic()
        clock, runner = host.current().clock, host.context.runner
        ends = fire.at.timestamp() + _MINUTE
        # One that is claimed after its minute was asked for: by hand, or as a replay.
        has_deadline = not fire.manual and clock.time() < ends

        def reason_to_give_up() -> str | None:
            waited = time.monotonic() - began
            is_stopping = runner and runner.should_stop.is_set()
            if fire.cancelled or (is_stopping and waited > _TIMEOUT_WHEN_STOPPING):
                return "it was stopped while it waited for its turn in Lua"
            if waited > _MINUTE or (has_deadline and clock.time() >= ends):
                return "its minute ended while it waited for its turn in Lua"
            return None

        object = None if fire.target is None else int(fire.target)
        take_turn(lambda: self._call(object), host.lock, host.hosting.run_on, reason_to_give_up)

    def _call(self, object: int | None) -> None:
        """Anything may have happened during the wait, so all is looked up now."""
        host = self._host
        program = host.current()
        if (entry := program.entries.get(self.name.name)) is None:
            raise WorkSkipped("a reload removed its entry")
        if object is not None:
            if not host.hosting.world.is_live(object):
                raise WorkSkipped("its object is destroyed, or marked for destruction")
            if not attachments.is_attached(host.context, object, entry.module):
                raise WorkSkipped("its object was removed")
        program.put_in_use()
        try:
            program.run(entry, object)
        except LuaError as error:
            whose = "" if object is None else f" for #{object}"
            raise WorkFailed(f"{self.name.name}{whose}: {error}") from None
