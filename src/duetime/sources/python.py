"""The front door for Python: the decorators."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, Unpack, overload

import msgspec

from duetime.cadence import split_cadence_text
from duetime.errors import DefinitionError, Position, Problem, UsageError
from duetime.model import keys
from duetime.model.drafts import OwnWork
from duetime.model.expression_syntax import literal
from duetime.model.hooks import Hooks
from duetime.model.limits import LimitDraft
from duetime.model.registry import Registry
from duetime.model.work import Work, WorkName
from duetime.sources.bespoke import declare_bespoke
from duetime.sources.call_sites import CallSite
from duetime.sources.python_keys import USE_CASE_READERS, ScheduleKeys, UseCaseKeys
from duetime.work.function import FunctionWork
from duetime.work.hooks import read_hook
from duetime.work.payloads import encode_payload
from duetime.work.pydantic_models import is_model
from duetime.work.signatures import layers

_F = TypeVar("_F", bound=Callable[..., object])


class Declarations:
    """What an app declares. Mistakes are kept, so that they are all reported together."""

    def __init__(self) -> None:
        self._registry = Registry()

    @overload
    def use_case(
        self, function: _F, /, *, name: str | None = None, **options: Unpack[UseCaseKeys]
    ) -> _F: ...

    @overload
    def use_case(
        self, /, name: str | None = None, **options: Unpack[UseCaseKeys]
    ) -> Callable[[_F], _F]: ...

    def use_case(self, function: Any = None, /, name: str | None = None, **options: Any) -> Any:  # type: ignore[misc]
        """Declare a function as work that schedules and timers can name."""
        site = CallSite()
        if isinstance(function, str) and name is None:
            function, name = None, function

        def declare(function: _F) -> _F:
            self._declare_use_case(function, name, options, site)
            return function

        return declare if function is None else declare(function)

    def schedule(
        self, cadence: str | None = None, *, name: str | None = None, **given: Unpack[ScheduleKeys]
    ) -> Callable[[_F], _F]:
        """Declare a schedule: of the decorated function, or at once of the work that it names.

        `cadence` is cron text or words such as "every day at 02:30".
        """
        site, registry = CallSite(), self._registry
        if callable(bare := cadence):
            fix = 'Give it one, as in @app.schedule("every day at 02:30").'
            registry.add_problem(Problem("@app.schedule has no cadence", fix, site[""]))
            return bare
        values = self._schedule_values(cadence, given, site)
        work = next((values[key] for key in keys.WORK_KEYS if key in values), None)
        if work is None:
            fix = "Put it above a function, or give it use_case, command, gateway or bespoke."
            pending = Problem("this schedule names no work", fix, site[""])
            registry.add_problem(pending)
        else:
            default = work if isinstance(work, str) else _name_of(work) or ""
            registry.declare_schedule(default if name is None else name, values, site)
            if isinstance(reference := values.get("bespoke"), str):
                declare_bespoke(registry, reference, Path(site.filename).absolute().parent, site)

        def declare(function: _F) -> _F:
            if work is not None:
                fix = "Remove the keyword that names work, or call app.schedule without the @."
                registry.add_problem(Problem("this schedule has more than one work", fix, site[""]))
                return function
            registry.withdraw(pending)
            own = OwnWork(function, _name_of(function), _own_use_case)
            if (chosen := own.name if name is None else name) is None:
                registry.add_problem(_nameless(site))
            else:
                registry.declare_schedule(chosen, values, site, own)
            return function

        return declare

    def limit(
        self, name: str, *, rate: str | None = None, max_concurrency: int | None = None
    ) -> None:
        """Declare a limit, which work on all runners shares by naming it in `limit=`.

        `rate` bounds starts, as in "50/s", "100/m" or "5/10s".
        """
        given = {"rate": rate, "max_concurrency": max_concurrency}
        values = {key: value for key, value in given.items() if value is not None}
        self._registry.declare_limit(LimitDraft(name, values, CallSite()))

    def lifespan(self, function: _F) -> _F:
        """Declare a generator that opens resources before any work runs, and closes them after.

        What it yields, if anything, is a dict that work finds in `fire.state`.
        """
        try:
            hook = read_hook(function, "lifespan", may_take_fire=False)
            self._registry.add_hooks(Hooks(lifespans=(hook,)))
        except DefinitionError as error:
            self._registry.add_problems(error.problems, CallSite()[""])
        return function

    def around_attempt(self, function: _F) -> _F:
        """Declare a generator that takes the `Fire`. Each attempt's work runs at its yield."""
        try:
            hook = read_hook(function, "around_attempt", may_take_fire=True)
            self._registry.add_hooks(Hooks(around_attempt=(hook,)))
        except DefinitionError as error:
            self._registry.add_problems(error.problems, CallSite()[""])
        return function

    def _declare_use_case(
        self, function: Any, name: str | None, options: dict[str, Any], site: CallSite
    ) -> None:
        # None is the same as leaving a key out, but an unknown key is reported all the same.
        given = {k: v for k, v in options.items() if v is not None or k not in USE_CASE_READERS}
        settings, problems = keys.read_keys(given, USE_CASE_READERS, site.get)
        self._registry.add_problems(problems)
        name = _name_of(function) if name is None else name
        if name is None:
            self._registry.add_problem(_nameless(site))
            return
        if problem := keys.name_problem("use case", name, site[""]):
            self._registry.add_problem(problem)
            return
        work_name = WorkName("use_case", name)
        is_isolated = settings.pop("isolation", False)
        formerly = settings.pop("formerly", ())
        try:
            work = FunctionWork(work_name, function, position=site[""], **settings)
            declared = _isolated(work) if is_isolated else work
            declared.formerly = formerly
            self._registry.add_work(declared, function=function)
        except DefinitionError as error:
            self._registry.add_problems(error.problems, site[""])
            self._registry.spoil(work_name)

    def _schedule_values(
        self, cadence: str | None, given: Mapping[str, object], site: CallSite
    ) -> dict[str, Any]:
        values: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
        try:
            spelt = {} if cadence is None else split_cadence_text(cadence)
        except DefinitionError as error:
            self._registry.add_problems(error.problems, site["cron"])
            spelt = {"cron": keys.UNREADABLE}
        for key, value in spelt.items():
            if key in values and values[key] != value:
                cause = f"{key} is given twice: in the cadence text, and as a keyword"
                self._registry.add_problem(Problem(cause, "Keep one of them.", site[key]))
            values[key] = value
        if isinstance(inputs := values.get("input"), Mapping):
            read = {key: self._expression(key, inputs[key], site) for key in inputs}
            sound = {key: text for key, text in read.items() if text is not keys.UNREADABLE}
            values["input"] = read if len(sound) == len(read) else keys.PartlyRead(sound)
        elif is_model(type(inputs)):
            values["input"] = self._fields_of(inputs, site)
        return values

    def _fields_of(self, model: object, site: CallSite) -> object:
        """Each stands for itself, even if it is text."""
        try:
            data = _as_data(model, "input")
        except UsageError as error:
            self._registry.add_problem(Problem(str(error), "", site["input"]))
            return keys.UNREADABLE
        return {key: literal(data[key]) for key in data} if type(data) is dict else data

    def _expression(self, name: str, value: object, site: CallSite) -> object:
        """Text is an expression already. Anything else stands for itself."""
        if type(value) is str:
            return value
        try:
            return literal(_as_data(value, f"input {name}"))
        except UsageError as error:
            self._registry.add_problem(Problem(str(error), "", site[f"input.{name}"]))
            return keys.UNREADABLE


def _as_data(value: object, what: str) -> Any:
    """The tagged JSON data of its payload."""
    return msgspec.json.decode(encode_payload(value, what, secrets="refuse"))


def _name_of(function: object) -> str | None:
    name = getattr(function, "__name__", None)
    if name is None:
        names = (getattr(layer, "__name__", None) for layer in layers(function))
        name = next(filter(None, names), "__call__")
    if name == "__call__":
        return type(function).__name__
    return None if name == "<lambda>" else str(name)


def _nameless(site: CallSite) -> Problem:
    return Problem("a lambda has no name to go by", "Give one with name=.", site[""])


def _own_use_case(function: Any, name: WorkName, elevated: bool, position: Position | None) -> Work:
    return FunctionWork(name, function, position=position, run_as_sudo=elevated)


def _isolated(work: FunctionWork) -> Work:
    from duetime.work.isolated import IsolatedWork

    return IsolatedWork(work)
