"""Every module of a snapshot, loaded into one new interpreter."""

import logging
import re
from collections.abc import Callable
from functools import partial
from threading import RLock
from typing import Any

from duetime.clock import Clock
from duetime.errors import Position, Problem, UsageError, printable
from duetime.lua.runtime.entries import Entry, EntryReader
from duetime.lua.runtime.folders import PACKAGES, Snapshot
from duetime.lua.runtime.interpreter import Interpreter, LuaValue, bytes_of, text_of
from duetime.lua.runtime.tasks import Tasks
from duetime.lua.runtime.values import to_lua, to_python
from duetime.lua.runtime.world import GOD, Hosting, LuaError, for_log, log, object_number
from duetime.plurals import counted
from duetime.sources.text import whole_line

_SYNTAX_ERROR = re.compile(r".*?:(\d+): (.*)", re.DOTALL)
_STRAY_BYTE = re.compile(r"near '<\\\d+>'$")
_STRAY_ADVICE = (
    "Outside strings and comments, Lua takes only plain ASCII."
    " Look for a no-break space, a curly quote or an accented letter."
)


class _RunClock:
    """Its seconds count from when the modules loaded, as Lua's `time()` does."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._origin = clock, clock.monotonic()

    def time(self) -> float:
        return self._clock.time()

    def monotonic(self) -> float:
        return self._clock.monotonic() - self._origin


class Program:
    """Loading has no effect outside it. Whatever is wrong is in `problems`."""

    def __init__(self, snapshot: Snapshot, hosting: Hosting, clock: Clock, lock: RLock) -> None:
        self.snapshot, self.clock = snapshot, clock
        self.problems = list(snapshot.problems)
        self.modules: dict[str, list[Entry]] = {}
        """Those that loaded, each with its valid entries."""
        self.is_in_use = False
        self._tables: dict[str, LuaValue] = {}
        self._lua = lua = Interpreter(hosting, lock)
        self.tasks = Tasks(lua, _RunClock(clock))
        with lock:
            names = to_lua(lua, self._expose(hosting))
            self._outbox = outbox = lua.run_script("outbox", lua.guard)
            threads = lua.run_script("threads", lua.guard, outbox)
            task = lua.run_script("task", lua.guard, threads)
            library = lua.run_script("library", lua.guard, outbox, threads, task, names)
            new_scheduler = lua.run_script("task_scheduler", lua.guard, outbox, threads)
            game = lua.run_script("game")
            self._loader = lua.run_script(
                "loader", lua.guard, threads, library, game, new_scheduler
            )
            self._run_handler = lua.run_script("handler", lua.guard, GOD)
            self._load()
        self.entries = {
            entry.schedule.name: entry
            for entries in self.modules.values()
            for entry in entries
            if entry.schedule
        }

    def summary(self) -> str:
        return f"{counted(len(self.modules), 'module')}, {counted(len(self.entries), 'schedule')}"

    def put_in_use(self) -> None:
        """Open the host's functions to the modules, and deliver what they said while loading."""
        with self._lua.lock:
            if self.is_in_use:
                return
            self.is_in_use = True
            self.tasks.open()
            for call in self._lua.enter(self._outbox[b"open"]).values():
                try:
                    self._lua.call(call)
                except LuaError as error:
                    log.error("a message from a loading module is lost: %s", printable(error.cause))

    def run(self, entry: Entry, object: int | None) -> None:
        """Call an entry's handler. Raises LuaError."""
        lua = self._lua
        with lua.lock:
            failed = lua.enter(self._run_handler, entry.handler, entry.name, entry.cron, object)
            if failed is not None:
                raise lua.failure(failed)

    def exports(self, module: str) -> dict[Any, Any]:
        """A copy of the table that a module returned."""
        with self._lua.lock:
            [table] = to_python(self._lua, self._tables[module])
        return table if isinstance(table, dict) else dict(enumerate(table, 1))

    def _expose(self, hosting: Hosting) -> list[str]:
        """Returns the names of the host's own functions."""
        lua, clock, functions = self._lua, self.tasks.clock, hosting.functions

        def number_of(object: LuaValue) -> int:
            if type(object) is int and object >= 0:
                return object
            if lua.type_of(object) not in ("number", "string"):
                raise UsageError(f"pemit takes an object's number, not {lua.type_of(object)}")
            return object_number(*to_python(lua, object))

        def pemit(object: LuaValue, text: bytes) -> None:
            hosting.world.pemit(number_of(object), text_of(text))

        def say(level: int, text: bytes) -> None:
            log.log(level, "Lua: %s", for_log(text_of(text)))

        def relay(function: Callable[..., object], *arguments: LuaValue) -> LuaValue:
            return to_lua(lua, function(*to_python(lua, *arguments)))

        lua.exposed |= {f"mux.{name}": partial(relay, each) for name, each in functions.items()}
        lua.exposed |= {
            "pemit": pemit,
            "print": partial(say, logging.INFO),
            "warn": partial(say, logging.WARNING),
            "unix_time": lambda: int(clock.time()),
            "run_time": clock.monotonic,
        }
        return sorted(functions)

    def _load(self) -> None:
        compiled = [path for path in self.snapshot.files if self._compile(path)]
        values = {}
        for module in (path for path in compiled if not path.startswith(PACKAGES)):
            if returned := self._ask_loader(module, b"value_of", bytes_of(module)):
                [values[module]] = returned
        for module, value in values.items():
            file = self.snapshot.files[module]
            if self._lua.type_of(value) == "table":
                if schedules := self._ask_loader(module, b"schedules_of", value):
                    reader = EntryReader(module, file, self._lua.type_of, self.problems)
                    self.modules[module], self._tables[module] = reader.read(*schedules), value
            elif not self._loader[b"needs_no_table"](bytes_of(module)):
                fix = "End it with return { schedules = { ... } }, or move it to packages/."
                cause = "the module does not return a table"
                self.problems.append(Problem(cause, fix, Position(file.shown)))

    def _compile(self, path: str) -> bool:
        text = self.snapshot.files[path].text
        # As Lua's own loader does, pass over a #! line.
        code = bytes_of(f"--{text}" if text.startswith("#") else text)
        returned = self._ask_loader(path, b"compile", bytes_of(path), code)
        if returned and returned[0] is not None:
            message = text_of(returned[0])
            match = _SYNTAX_ERROR.fullmatch(message)
            line, cause = (int(match[1]), match[2]) if match else (0, message)
            fix = _STRAY_ADVICE if _STRAY_BYTE.search(cause) else "Modules are Lua 5.4."
            self._complain(path, line, f"syntax error: {cause[:300]}", fix)
        return returned == [None]

    def _ask_loader(self, path: str, function: bytes, *arguments: LuaValue) -> list[LuaValue]:
        """Returns nothing if it fails."""
        try:
            return self._lua.call(self._loader[function], *arguments)
        except LuaError as error:
            culprit = error.module if error.module in self.snapshot.files else path
            line = error.line if culprit == error.module else 0
            self._complain(culprit, line, f"{path} failed to load: {error.cause}")
            return []

    def _complain(self, path: str, line: int, message: str, fix: str = "") -> None:
        file = self.snapshot.files[path]
        lines = file.text.split("\n")
        text = lines[line - 1] if 0 < line <= len(lines) else ""
        self.problems.append(Problem(printable(message), fix, whole_line(file.shown, line, text)))
