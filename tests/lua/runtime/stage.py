"""One module in a real interpreter on a manual clock, with no engine and no database."""

from threading import RLock

from duetime.lua.runtime.folders import read_folders
from duetime.lua.runtime.program import Program
from duetime.lua.runtime.world import Hosting
from duetime.testing import ManualClock
from tests.support.lua import RecordingWorld, write

MAIN = "global_logic/main.lua"


class Stage:
    def __init__(self, root, text="", files=None, *, in_use=True, **limits):
        """`text` is the module's top level, from line 1."""
        main = f"{text}\nreturn {{ run = function(code) return assert(load(code))() end }}"
        self.world, self.clock = RecordingWorld(), ManualClock()
        snapshot = read_folders([write(root, {MAIN: main, **(files or {})})])
        self.program = Program(snapshot, Hosting(self.world, **limits), self.clock, RLock())
        self.tasks, self.records = self.program.tasks, self.world.records
        if in_use:
            assert self.program.problems == []
            self.program.put_in_use()

    def run(self, code):
        """As a function that the host calls, with the module's globals."""
        return self.program.exports(MAIN)["run"](code)

    def advance(self, seconds):
        """Leap from one task to the next, as a Simulation does."""
        end = self.clock.monotonic() + seconds
        self.tasks.run_due()
        while (left := round(end - self.clock.monotonic(), 6)) > 0:
            self.clock.advance(min(self.tasks.seconds_to_next() or left, left))
            self.tasks.run_due()
