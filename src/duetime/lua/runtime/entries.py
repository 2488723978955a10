"""From a module's `schedules` array to schedules, finding every problem on the way."""

import re
from collections import defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

from duetime.durations import MINUTE
from duetime.errors import DefinitionError, Position, Problem, printable
from duetime.lua.runtime.dialect import read_cron, scatter_of
from duetime.lua.runtime.folders import OBJECT_LOGIC, LuaFile
from duetime.lua.runtime.interpreter import LuaValue, bytes_of, text_of
from duetime.model.keys import name_problem
from duetime.model.policies import ONCE_AND_DISCARD, read_duration
from duetime.model.problems import declared_twice
from duetime.model.schedule import Schedule
from duetime.model.work import WorkName

KEEP_KEYS = ("keep_completed", "keep_finished")
_MOST_ENTRIES = 10_000

_QUOTED = re.compile(r"""--.*|"([^"]*)"|'([^']*)'""")
_SHAPE = 'Write schedules = { { name = "tick", cron = "0 * * * *", handler = function(ctx) end } }.'


class Entry(NamedTuple):
    module: str
    name: bytes
    cron: bytes
    handler: LuaValue
    schedule: Schedule | None
    """None if its cron expression matches no date."""


def group_of(module: str) -> str:
    """The targets that an object module's schedules fan out to."""
    return f"object:{module.removeprefix(OBJECT_LOGIC)}"


class EntryReader:
    """One module's. Its problems are added to `problems`."""

    def __init__(
        self,
        module: str,
        file: LuaFile,
        type_of: Callable[[LuaValue], str],
        problems: list[Problem],
    ) -> None:
        self._module, self._type_of, self._problems = module, type_of, problems
        self._whole = Position(file.shown)
        self._firsts: dict[bytes, Position] = {}
        # Values do not remember their lines, so each is matched with the next literal like it.
        self._literals: dict[bytes, deque[Position]] = defaultdict(deque)
        for number, line in enumerate(file.text.split("\n"), 1):
            for match in _QUOTED.finditer(line):
                if match.lastindex:
                    place = Position(file.shown, number, match.start() + 1, len(match[0]), line)
                    self._literals[bytes_of(match[match.lastindex])].append(place)

    def read(self, kind: bytes, listed: LuaValue = None) -> list[Entry]:
        """Takes what the loader's `schedules_of` returns."""
        if kind != b"table":
            if kind != b"nil":
                self._refuse(f"schedules is a {text_of(kind)}, not an array", self._whole)
            return []
        if len(listed) > _MOST_ENTRIES:
            cause = f"a module has at most {_MOST_ENTRIES:,} schedules"
            self._problems.append(Problem(cause, "Split it into several.", self._whole))
            return []
        rows = [dict(row.items()) for row in listed.values()]
        numbered = {row[b"key"]: row for row in rows if type(row.get(b"key")) is int}
        if len(numbered) < len(rows):
            self._refuse("schedules has named keys, but must be an array of entries", self._whole)
        entries = (self._entry(number, numbered[number]) for number in sorted(numbered))
        return [entry for entry in entries if entry]

    def _entry(self, number: int, row: LuaValue) -> Entry | None:
        label = f"schedules[{number}]"
        if row[b"type"] != b"table":
            self._refuse(f"{label} is a {text_of(row[b'type'])}, not a table", self._whole)
            return None
        name, cron, handler = row.get(b"name"), row.get(b"cron"), row.get(b"handler")
        at_name, at_cron = self._place_of(name), self._place_of(cron)
        place = at_name or at_cron or self._whole
        known = len(self._problems)
        if self._expect(label, "name", name, "string", place):
            label = f"schedule {printable(text_of(name))[:100]}" if name else label
            self._check_name(label, name, place)
        rule = None
        if self._expect(label, "cron", cron, "string", place):
            try:
                rule, found = read_cron(text_of(cron))
            except DefinitionError as error:
                found = list(error.problems)
            self._problems += (
                each._replace(message=f"{label}: {each.message}", position=at_cron or place)
                for each in found
            )
        self._expect(label, "handler", handler, "function", place)
        keep = {key: self._retention(label, key, row.get(key.encode()), place) for key in KEEP_KEYS}
        if not all(problem.warning for problem in self._problems[known:]):
            return None
        module, full_name = self._module, f"{self._module}:{text_of(name)}"
        if rule is None:
            return Entry(module, name, cron, handler, None)
        schedule = Schedule(
            name=full_name,
            rule=rule,
            work=WorkName("lua", full_name),
            group=group_of(module) if module.startswith(OBJECT_LOGIC) else None,
            scatter=scatter_of(bytes_of(module.partition("/")[2]), name),
            deadline=MINUTE,
            on_misfire="skip",
            on_overlap="allow",
            on_crash="discard",
            retry=ONCE_AND_DISCARD,
            keep_completed=keep["keep_completed"],
            keep_finished=keep["keep_finished"],
            position=place,
        )
        return Entry(module, name, cron, handler, schedule)

    def _retention(self, label: str, key: str, value: LuaValue, place: Position) -> int | None:
        if value is None:
            return None
        try:
            is_plain = self._type_of(value) in ("number", "string")
            given = text_of(value) if isinstance(value, bytes) else value
            return read_duration(key, given if is_plain else f"a {self._type_of(value)}")
        except DefinitionError as error:
            cause, fix, *_ = error.problems[0]
            self._problems.append(Problem(f"{label}: {cause}", fix, self._place_of(value) or place))
            return None

    def _check_name(self, label: str, name: bytes, place: Position) -> None:
        if not name:
            self._problems.append(Problem(f"{label} has an empty name", "Give it one.", place))
        elif name in self._firsts:
            twice = declared_twice(label, self._firsts[name], place)
            self._problems.append(twice._replace(message=f"duplicate name: {twice.message}"))
        elif problem := name_problem("schedule", f"{self._module}:{text_of(name)}", place):
            self._problems.append(problem)
        self._firsts.setdefault(name, place)

    def _expect(self, label: str, key: str, value: LuaValue, kind: str, place: Position) -> bool:
        found = self._type_of(value)
        if found == "nil":
            self._refuse(f"{label} has no {key}", place)
        elif found != kind:
            self._refuse(f"{label}: its {key} is a {found}, not a {kind}", place)
        return found == kind

    def _place_of(self, value: LuaValue) -> Position | None:
        if not isinstance(value, bytes) or not (places := self._literals.get(value)):
            return None
        return places.popleft() if len(places) > 1 else places[0]

    def _refuse(self, message: str, place: Position) -> None:
        self._problems.append(Problem(message, _SHAPE, place))
