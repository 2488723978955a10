"""Work that is a Python callable: a use case or a bespoke."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial, reduce
from operator import or_
from types import CodeType
from typing import Any

from duetime.errors import DefinitionError, Position, Problem, did_you_mean
from duetime.model.expressions import Unknown, UnknownText
from duetime.model.fire import LiveFire
from duetime.model.policies import Retry
from duetime.model.work import Work, WorkFailed, WorkName
from duetime.work.conversion import Converter, converter_for, may_take_text, union_members
from duetime.work.missing_arguments import call_explaining
from duetime.work.pydantic_models import could_hold
from duetime.work.signatures import Signature, layers, read_signature, resolve_annotation

_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_MOST_CONVERTERS = 1000
"""Timers may send **kwargs any number of names."""


class FunctionWork(Work):
    """Calls `function` with the Fire, if it has a parameter `fire`, and with converted inputs."""

    def __init__(
        self,
        name: WorkName,
        function: Callable[..., object],
        *,
        position: Position | None = None,
        run_as_sudo: bool = False,
        retry: Retry | None = None,
        timeout: int | None = None,
        limit: str | None = None,
        keep_completed: int | None = None,
        keep_finished: int | None = None,
        keep_result: bool = False,
        keep_logs: bool = False,
    ) -> None:
        """Durations are in microseconds. What cannot be work raises `DefinitionError`."""
        self.name = name
        self.function = function
        self.position = position
        self.run_as_sudo = run_as_sudo
        self.retry = retry
        self.timeout = timeout
        self.limit = limit
        self.keep_completed = keep_completed
        self.keep_finished = keep_finished
        self.keep_result, self.keep_logs = keep_result, keep_logs
        self._converters: dict[str, Converter] = {}
        if not callable(function):
            raise DefinitionError(f"{name} is not callable", "Give a function.", position)
        outermost, innermost, any_layer = _flags_of_layers(function)
        if (outermost | innermost) & _GENERATOR:
            fix = "Calling it would run none of its body. Remove the yield."
            raise DefinitionError(f"{name} is a generator function", fix, position)
        self.is_async = bool(any_layer & inspect.CO_COROUTINE)
        self._call = function
        if self.is_async and not outermost & inspect.CO_COROUTINE:
            self._call = partial(_through_sync_wrapper, function)

    def check_inputs(self, inputs: Mapping[str, object], *, is_whole: bool = True) -> list[Problem]:
        inputs = self._gathered(inputs)
        misfits = (self._misfit(name, value) for name, value in inputs.items())
        missing = self._signature.required - inputs.keys() if is_whole else ()
        return [*self._missing(missing), *filter(None, misfits)]

    @cached_property
    def _signature(self) -> Signature:
        return read_signature(self.function)

    def run(self, fire: LiveFire, inputs: Mapping[str, object]) -> object:
        signature = self._signature
        arguments = {}
        for name, value in self._gathered(inputs).items():
            try:
                arguments[name] = self._converter(name)(value)
            except ValueError as error:
                raise _failure([self._explained(name, error)]) from None
        if not signature.required <= arguments.keys():
            raise _failure(self._missing(signature.required - arguments.keys()))
        absent = signature.suppliable and signature.suppliable - arguments.keys()
        if signature.takes_fire:
            arguments["fire"] = fire
        leading = [
            arguments.pop(p.name, p.default) for p in signature.positional if p.name not in absent
        ]
        if not absent:
            return self._call(*leading, **arguments)

        def explain(names: set[str]) -> WorkFailed | None:
            return _failure(self._missing(names & absent)) if names & absent else None

        return call_explaining(partial(self._call, *leading, **arguments), self.function, explain)

    def _gathered(self, inputs: Mapping[str, object]) -> Mapping[str, object]:
        """A model that was given as the whole input, for the parameter that takes that model."""
        signature = self._signature
        if inputs.keys() <= signature.inputs.keys():
            return inputs
        # With **kwargs any inputs fit, so only a parameter that would go without is given them.
        for name in sorted(signature.required) if signature.others else signature.inputs:
            annotation = self._annotation(name)
            kinds = union_members(annotation) or [annotation]
            if name not in inputs and any(could_hold(kind, inputs) for kind in kinds):
                return {name: dict(inputs)}
        return inputs

    def _converter(self, name: str) -> Converter:
        if name in self._converters:
            return self._converters[name]
        converter = converter_for(self._annotation(name))
        if len(self._converters) < _MOST_CONVERTERS:
            self._converters[name] = converter
        return converter

    def _annotation(self, name: str) -> Any:
        signature = self._signature
        if name == "fire" and signature.takes_fire:
            raise DefinitionError(
                f"input fire clashes with the parameter that gives {self.name} its Fire",
                "Rename the input.",
            )
        parameter = signature.inputs.get(name, signature.others)
        if parameter is None:
            takes = f"It takes {', '.join(signature.inputs) or 'no inputs'}."
            raise DefinitionError(
                f"input {name} is not a parameter of {self.name}",
                did_you_mean(str(name), signature.inputs) or takes,
            )
        return resolve_annotation(self.function, parameter)

    def _missing(self, names: Collection[str]) -> list[Problem]:
        return [
            Problem(
                f"{self.name} needs the input {name}, which is missing",
                f"Add {name} to input, or give the parameter a default.",
            )
            for name in self._signature.inputs
            if name in names
        ]

    def _misfit(self, name: str, value: object) -> Problem | None:
        try:
            converter = self._converter(name)
            if type(value) is UnknownText:
                if not may_take_text(self._annotation(name)):
                    raise ValueError("an id is text")
            elif not _holds_unknown(value):
                converter(value)
        except ValueError as error:
            return self._explained(name, error)
        return None

    def _explained(self, name: str, error: ValueError) -> Problem:
        if isinstance(error, DefinitionError):
            return error.problems[0]
        wanted = self._annotation(name)
        shown = wanted.__name__ if isinstance(wanted, type) else wanted
        return Problem(
            f"input {name} does not fit {self.name}, which takes {shown}: {error}",
            "Change the input, or the parameter's annotation.",
        )


def _flags_of_layers(function: object) -> tuple[int, int, int]:
    """The code flags of the outermost layer, of the innermost, and of all together."""
    codes = (getattr(layer, "__code__", None) for layer in layers(function))
    flags = [code.co_flags for code in codes if type(code) is CodeType] or [0]
    return flags[0], flags[-1], reduce(or_, flags)


def _holds_unknown(value: object) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return any(map(_holds_unknown, value)) if type(value) is list else isinstance(value, Unknown)


def _failure(problems: list[Problem]) -> WorkFailed:
    return WorkFailed("\n".join(map(str, problems)), retryable=False)


async def _through_sync_wrapper(
    function: Callable[..., object], /, *args: Any, **kw: Any
) -> object:
    """A plain wrapper may hand back the coroutine, or may block while it runs it."""
    import asyncio

    result = await asyncio.to_thread(function, *args, **kw)
    return await result if inspect.isawaitable(result) else result
