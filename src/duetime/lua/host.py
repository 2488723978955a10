"""The Lua program that a process runs: declaring its schedules, and replacing it."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from threading import RLock
from typing import NamedTuple

from msgspec.structs import replace

from duetime.clock import SYSTEM_CLOCK, Clock
from duetime.errors import DefinitionError, Position, Problem, UsageError, did_you_mean
from duetime.lua import attachments
from duetime.lua.departures import Departures
from duetime.lua.runtime.entries import KEEP_KEYS
from duetime.lua.runtime.folders import GLOBAL_LOGIC, OBJECT_LOGIC, Snapshot, read_folders
from duetime.lua.runtime.program import Program
from duetime.lua.runtime.world import Hosting, log, object_number
from duetime.lua.turns import Turns
from duetime.lua.work import LuaWork
from duetime.model.registry import Registry
from duetime.model.schedule import Schedule
from duetime.model.work import WorkName
from duetime.operations.context import AppContext
from duetime.plurals import counted

RELOAD_REQUEST = "lua reload"

_NO_HOST = Hosting()


class Change(NamedTuple):
    """Files that have been read, and are not yet in use."""

    folders: list[Path]
    program: Program


class LuaHost:
    def __init__(self, context: AppContext, registry: Registry) -> None:
        self.context, self._registry = context, registry
        self.hosting = _NO_HOST
        self.folders: list[Path] = []
        self.program: Program | None = None
        self.lock = RLock()
        """Held while any Lua runs, and while the program is replaced."""
        self.turns, self.departures = Turns(self), Departures()
        self.known_reloads: set[str] = set()
        """The requests that this process has made or answered."""
        self.on_new_tasks: Callable[[], None] | None = None

    def load(self, folders: list[Path]) -> None:
        """Problems are kept in the registry, with those of every other source."""
        with self.lock:
            if folders := self._folders_with(folders):
                clock = self.program.clock if self.program else SYSTEM_CLOCK
                self._adopt(self._build(read_folders(folders), clock))
                self.folders = folders

    def absorb(self, other: "LuaHost") -> None:
        """`other`'s declarations are already in this registry, and are declared afresh."""
        self._declare(self._registry, other.program, None)
        if self.hosting is _NO_HOST:
            self.hosting = other.hosting
        self.load(other.folders)

    def current(self) -> Program:
        """The program, on the store's clock: each simulation starts its modules afresh."""
        program, clock = self._loaded(), self._clock()
        if program.clock is not clock:
            with self.lock:
                if (program := self._loaded()).clock is not clock:
                    self._adopt(program := self._build(program.snapshot, clock))
        return program

    def check(self) -> tuple[Program, list[Problem]]:
        """The files as they are now, in an interpreter that is not put to use."""
        self._loaded()
        program = self._build(read_folders(self.folders), self._clock())
        problems = [*program.problems, *self.missing_modules(program)]
        return program, sorted(problems, key=lambda problem: problem.position or Position(""))

    def checked(self) -> tuple[Program, list[Problem]]:
        """As `check`, but raises DefinitionError with every problem, unless all are warnings."""
        program, problems = self.check()
        if not all(problem.warning for problem in problems):
            raise DefinitionError.of(problems)
        return program, problems

    def missing_modules(self, program: Program) -> list[Problem]:
        return [
            Problem(
                f"the module is missing, but is attached to {counted(count, 'object')}",
                f"Put it back, or detach them: `lua schedule {module}` lists them.",
                Position(module),
            )
            for module, count in attachments.attachment_counts(self.context).items()
            if module not in program.snapshot.files
        ]

    def reload(self) -> str:
        """In this process only. Says what it did, or raises DefinitionError and changes nothing."""
        with self.lock:
            program, _ = self.checked()
            said = self.take_up(Change(self.folders, program))
        return "\n\n".join([*map(str, program.problems), said])

    def read_again(self, folders: list[Path]) -> Change | None:
        """With these folders too. None if no file has changed, so that variables and tasks stay."""
        folders = self._folders_with(folders)
        snapshot = read_folders(folders)
        if not folders or (self.program and self.program.snapshot == snapshot):
            return None
        program = self._build(snapshot, self._clock())
        if missing := self.missing_modules(program):
            raise DefinitionError.of([*program.problems, *missing])
        return Change(folders, program)

    def declare_in(self, trial: Registry, change: Change) -> None:
        """Make a copy of the registry what `take_up` would make the registry itself."""
        self._declare(trial, self.program, change.program)

    def take_up(self, change: Change) -> str:
        """The caller holds the lock. Says what it did."""
        dropped = self._adopt(change.program, must_build=True)
        self.folders = change.folders
        said = f"Lua reloaded: {change.program.summary()}."
        if dropped:
            said += f" Dropped {counted(dropped, 'pending task')}."
        if dropped or self.context.runner:
            log.log(logging.WARNING if dropped else logging.INFO, "%s", said)
        return said

    def ask_runners_to_reload(self) -> None:
        request = os.urandom(8).hex()
        self.known_reloads.add(request)
        with self.context.store.transaction() as tx:
            tx.metadata.set(RELOAD_REQUEST, request)

    def find_object(self, text: str) -> int | None:
        """By its number, or else by a name that the world knows."""
        if (name := text.strip()).removeprefix("#").isdigit():
            return object_number(name)
        resolve = getattr(self.hosting.world, "resolve", None)
        found = resolve(name) if resolve and name else None
        return None if found is None else object_number(found)

    def module_named(self, path: str) -> str:
        """The loaded module that `path` names: from the source folder, or from object_logic/."""
        program, module = self._loaded(), full_path(path)
        if module in program.modules:
            return module
        if module in program.snapshot.files:
            advice = "It did not load as a module: `lua check` says why."
        elif module in read_folders(self.folders).files:
            advice = "Its file is new: reload first."
        else:
            advice = did_you_mean(module, program.modules) or "Check the path."
        raise UsageError(f"there is no Lua module {module[:200]!r}. {advice}")

    def _folders_with(self, folders: list[Path]) -> list[Path]:
        known = {folder.resolve() for folder in self.folders}
        new = {f.resolve(): f.absolute() for f in folders if f.resolve() not in known}
        return [*self.folders, *new.values()]

    def _loaded(self) -> Program:
        if self.program is None:
            raise UsageError(
                "no Lua modules are loaded."
                " Name a folder with global_logic/ or object_logic/ as a source."
            )
        return self.program

    def _clock(self) -> Clock:
        return self.context.store.clock or SYSTEM_CLOCK

    def _build(self, snapshot: Snapshot, clock: Clock) -> Program:
        return Program(snapshot, self.hosting, clock, self.lock)

    def _adopt(self, program: Program, *, must_build: bool = False) -> int:
        """Returns how many of the old program's tasks are dropped."""
        old, runner = self.program, self.context.runner
        self._declare(self._registry, old, program)
        if must_build or runner:
            try:
                model = self.context.model
            except DefinitionError:
                self._declare(self._registry, program, old)
                raise
        self.program, program.tasks.on_change = program, self._announce_tasks
        dropped = old.tasks.close() if old else 0
        if runner:
            runner.redeclare(model)
        self._announce_tasks()
        return dropped

    def _announce_tasks(self) -> None:
        if self.on_new_tasks:
            self.on_new_tasks()

    def _declare(self, registry: Registry, old: Program | None, new: Program | None) -> None:
        with registry._lock:  # No one may build a model with neither.
            if old:
                registry.remove(old.entries, [WorkName("lua", name) for name in old.entries])
                for problem in old.problems:
                    registry.withdraw(problem)
            if new:
                for problem in new.problems:
                    registry.add_problem(problem)
                for entry in new.entries.values():
                    assert entry.schedule is not None
                    registry.add_work(LuaWork(self, entry.schedule))
                    registry.add_schedule(self._with_retention(entry.schedule))

    def _with_retention(self, schedule: Schedule) -> Schedule:
        """An entry's own comes before the host's."""
        unset = (key for key in KEEP_KEYS if getattr(schedule, key) is None)
        return replace(schedule, **{key: getattr(self.hosting, key) for key in unset})


def full_path(path: str) -> str:
    if not isinstance(path, str):
        raise UsageError(f'a module\'s path is text such as "clock.lua", not {path!r:.100}')
    path = path.strip().replace("\\", "/").removeprefix("./")
    return path if path.startswith((GLOBAL_LOGIC, OBJECT_LOGIC)) else OBJECT_LOGIC + path
