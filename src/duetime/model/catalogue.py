"""The declared works, and finding the one that a schedule means."""

from collections import Counter
from collections.abc import Hashable, Iterable

from duetime.errors import DefinitionError, Problem, did_you_mean
from duetime.model.drafts import DeclaredWork, OwnWork, ScheduleDraft, function_key
from duetime.model.keys import name_problem
from duetime.model.problems import declared_twice
from duetime.model.work import Work, WorkName

# Each suggestion compares against every name, which a wholly broken source makes quadratic.
_MOST_SUGGESTIONS = 50

_HOW_TO_DECLARE = {
    "use_case": "Declare it with @app.use_case, in a Python file that is among the sources.",
    "command": "Declare it in a command block, or with app.command().",
    "gateway": "Declare it in a gateway block, or with app.gateway().",
}


class Catalogue:
    """Whatever is wrong with the works that it is given is added to `problems`."""

    def __init__(self, problems: list[Problem]) -> None:
        self.works: dict[WorkName, Work] = {}
        self.spoiled: set[WorkName] = set()
        """Names whose declarations have a problem that is already reported."""
        self._by_function: dict[Hashable, Work | None] = {}
        self._problems = problems
        self._suggestions = 0

    def add(self, declared: DeclaredWork) -> None:
        work, function = declared
        if function is not None:
            self._by_function.setdefault(function_key(function), work)
        if problem := name_problem(kind_of(work.name), work.name.name, work.position):
            self._problems.append(problem)
        elif (first := self.works.setdefault(work.name, work)) is not work:
            what = f"{kind_of(work.name)} {work.name.name}"
            self._problems.append(declared_twice(what, first.position, work.position))

    def add_own_works(self, drafts: Iterable[ScheduleDraft]) -> None:
        """Make a use case of each scheduled function that is not one yet.

        It takes the function's name. Where functions share one, as closures from one factory
        do, each takes its schedule's instead.
        """
        firsts: dict[Hashable, tuple[ScheduleDraft, OwnWork]] = {}
        elevated = set()
        for draft in drafts:
            own = draft.own_work
            if own and (key := function_key(own.function)) not in self._by_function:
                firsts.setdefault(key, (draft, own))
                if draft.values.get("run_as_sudo") in (True, "true"):
                    elevated.add(key)
        uses = Counter(own.name for _, own in firsts.values())
        uses.update(name for kind, name in self.works if kind == "use_case")
        for key, (draft, own) in firsts.items():
            unique = own.name if uses[own.name] == 1 else None
            name = WorkName("use_case", unique or draft.name)
            position = draft.positions.get("")
            try:
                work = own.make(own.function, name, key in elevated, position)
            except DefinitionError as error:
                self._problems += error.problems
                self._by_function[key] = None
            else:
                self.add(DeclaredWork(work, own.function))

    def for_function(self, function: object) -> Work | None:
        key = function_key(function)
        if key not in self._by_function:
            raise DefinitionError(
                f"{getattr(function, '__name__', function)} is not a use case",
                "Decorate it with @app.use_case.",
            )
        return self._by_function[key]

    def named(self, name: WorkName) -> Work | None:
        """None for a spoiled name."""
        if name in self.works or name in self.spoiled:
            return self.works.get(name)
        raise DefinitionError(
            f"there is no {kind_of(name)} named {name.name[:200]!r}", self._advice(name)
        )

    def _advice(self, name: WorkName) -> str:
        self._suggestions += 1
        if self._suggestions <= _MOST_SUGGESTIONS:
            if other := next((known for known in self.works if known.name == name.name), None):
                return f"Did you mean {other}?"
            same_kind = (known.name for known in self.works if known.kind == name.kind)
            if hint := did_you_mean(name.name, same_kind):
                return hint
        return _HOW_TO_DECLARE.get(name.kind, "")


def kind_of(name: WorkName) -> str:
    return name.kind.replace("_", " ")
