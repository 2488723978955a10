"""The declaring half of an app, with no database behind it."""

from pathlib import Path

import pytest

from duetime.errors import DefinitionError
from duetime.sources.loading import LoadingDeclarations
from duetime.sources.sched import declare_sched


class Declared(LoadingDeclarations):
    def __init__(self):
        super().__init__()
        self.lua_folders = []

    def _load_lua(self, folder):
        self.lua_folders.append(folder)

    def read(self, text):
        declare_sched(self._registry, text, Path("jobs.sched"))
        return self

    def build(self):
        return self._registry.build()

    def problems(self):
        with pytest.raises(DefinitionError) as caught:
            self.build()
        return [problem for problem in caught.value.problems if not problem.warning]

    def problem(self):
        [problem] = self.problems()
        return problem
