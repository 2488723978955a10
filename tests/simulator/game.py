"""A game loop in each runner's process, which pumps a per-minute Lua schedule."""

from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from duetime.engine.planning import expander
from duetime.lua.work import LuaWork
from tests.simulator.model.history import SECOND
from tests.simulator.model.lua import OBJECTS, GameLog


class Game:
    def __init__(self, scheduler, random):
        self._scheduler, self._random = scheduler, random
        self.log = GameLog(Counter(), set())

    @contextmanager
    def watching(self):
        """A handler is not told its firing's id. With little room, a dozen objects are a crowd."""
        run = LuaWork.run

        def counted(work, fire, inputs):
            run(work, fire, inputs)
            self.log.calls[fire.id] += 1

        with patch.object(LuaWork, "run", counted), patch.object(expander, "TARGETS_AT_ONCE", 4):
            yield

    def load(self, app):
        app.lua.configure(pumped=True)
        app.load(Path(__file__).with_name("lua"))

    def populate(self, app):
        self.load(app)
        app.lua.attach_many(OBJECTS, "tick.lua")

    def loop(self, app):
        """Some frames run one handler, some all, and some are so long that claims go back."""
        while True:
            self._scheduler.sleep(self._random.choice([1, 2, 2, 9]) * SECOND)
            app.lua.pump(self._random.choice([0, "1h"]))
