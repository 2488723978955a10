"""Working out a schedule's inputs: for a real firing, and for a sample one ahead of time."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from duetime.durations import DAY
from duetime.errors import DefinitionError, Position, Problem, did_you_mean
from duetime.model import expression_syntax as syntax
from duetime.model.fire import Fire
from duetime.model.schedule import Schedule
from duetime.model.target import TENANTS, Target
from duetime.model.work import Work, WorkFailed

_Evaluator = Callable[[Any], Any]

_SAMPLE_INSTANT = datetime(2026, 1, 1, tzinfo=UTC)
# No runner will meet the first instant of a cadence that was already firing in 1980.
_LONG_AGO = 3650 * DAY


class Unknown(str):
    """In a sample firing, a value of any type that only a real firing can tell."""


class UnknownText(Unknown):
    """Text that only a real firing can tell, such as an id that may spell a number."""


def evaluate_inputs(inputs: tuple[tuple[str, str], ...], fire: Fire) -> dict[str, object]:
    """Each input's value. One that has none fails the firing for good: a retry sees the same."""
    values = {}
    for name, expression in inputs:
        try:
            values[name] = _evaluator(expression)(fire)
        except DefinitionError as error:
            raise WorkFailed(f"input {name} ({expression}): {error}", retryable=False) from None
    return values


def input_problems(
    schedule: Schedule, work: Work | None, positions: Mapping[str, Position] | None = None
) -> list[Problem]:
    """What is wrong with the inputs. With no work, only the expressions are judged.

    A problem is placed at "input.NAME" in `positions`, at "input", or else at the schedule.
    """
    if not schedule.inputs and not (work and work.check_inputs({})):
        return []

    def in_schedule(problem: Problem, name: str = "") -> Problem:
        places = positions or {}
        position = places.get(f"input.{name}") or places.get("input") or schedule.position
        return problem._replace(message=f"{schedule.name}: {problem.message}", position=position)

    problems = []
    values: dict[str, object] = {}
    for name, expression in schedule.inputs:
        try:
            values[name] = _evaluator(expression)(_sample(schedule))
        except DefinitionError as error:
            message, fix, *_ = error.problems[0]
            problems.append(in_schedule(Problem(f"input {name}: {message}", fix), name))
            values[name] = Unknown(name)
    if work is None:
        return problems
    misfits = work.check_inputs(values, is_whole=not schedule.is_per_recurrence)
    for misfit in misfits:
        named = (name for name in values if misfit.message.startswith(f"input {name} "))
        problems.append(in_schedule(misfit, next(named, "")))
    if values and not misfits and not schedule.is_per_recurrence:
        problems += (
            in_schedule(*found) for found in _first_firing_warnings(schedule, work, values)
        )
    return problems


def sample_inputs(schedule: Schedule) -> dict[str, object]:
    """Those of a valid schedule, as far as they are known before a firing."""
    return {name: _evaluator(text)(_sample(schedule)) for name, text in schedule.inputs}


def _first_firing_warnings(
    schedule: Schedule, work: Work, values: dict[str, object]
) -> list[tuple[Problem, str]]:
    names = [name for name, expression in schedule.inputs if "fire.previous_at" in expression]
    if not names or schedule.rule.before(_LONG_AGO, schedule.zone_for(None)) is not None:
        return []
    fix = "Its first instant has none before it. Annotate the parameter as datetime | None."
    return [
        (Problem(f"input {name} is null at the first firing", fix, warning=True), name)
        for name in names
        if isinstance(values[name], datetime) and work.check_inputs({**values, name: None})
    ]


def _sample(schedule: Schedule) -> SimpleNamespace:
    target = UnknownText("1") if schedule.group else None
    tenant = Target(target, data=Unknown("data")) if target and schedule.group == TENANTS else None
    return SimpleNamespace(
        id=f"{schedule.name}@{_SAMPLE_INSTANT:%FT%TZ}",
        at=_SAMPLE_INSTANT,
        local=_SAMPLE_INSTANT,
        previous_at=_SAMPLE_INSTANT - timedelta(days=1),
        schedule=schedule.name,
        target=target,
        tenant=tenant,
        owner=UnknownText("1") if schedule.is_per_recurrence else None,
        attempt=1,
        manual=False,
        elevated=schedule.run_as_sudo,
    )


@lru_cache(maxsize=1 << 16)
def _evaluator(expression: str) -> _Evaluator:
    return _compile(syntax.parse_expression(expression))


def _compile(node: syntax.Node) -> _Evaluator:
    match node:
        case syntax.Constant(value):
            return lambda fire: value
        case syntax.Variable("fire", field):
            return attrgetter(field)
        case syntax.Variable(_, field):
            return lambda fire: getattr(_tenant(fire), field)
        case syntax.Lookup():
            subject, key = _compile(node.subject), _compile(node.key)
            return lambda fire: _look_up(subject(fire), key(fire))
        case syntax.Arithmetic(_, operator, _):
            left, right = _compile(node.left), _compile(node.right)
            return lambda fire: _calculate(left(fire), operator, right(fire))
        case syntax.ListOf():
            items = [_compile(item) for item in node.items]
            return lambda fire: [item(fire) for item in items]
        case _:
            entries = {name: _compile(entry) for name, entry in node.entries.items()}
            return lambda fire: {name: entry(fire) for name, entry in entries.items()}


def _tenant(fire: Fire) -> Target:
    tenant = fire.tenant
    if tenant is None:
        raise DefinitionError("there is no tenant", "Only scope per_tenant has tenant.* inputs.")
    return tenant


def _look_up(subject: object, key: object) -> object:
    if type(subject) is Unknown or isinstance(key, Unknown):
        return Unknown(key)
    if isinstance(subject, dict) and isinstance(key, str):
        if key not in subject:
            raise DefinitionError(f"there is no key {key!r}. {did_you_mean(key, subject)}".rstrip())
        return subject[key]
    if isinstance(subject, list) and type(key) is int:
        if not 0 <= key < len(subject):
            raise DefinitionError(f"a list of {len(subject)} has no item {key}")
        return subject[key]
    raise DefinitionError(f"{_kind(subject)} has no {key!r}")


def _calculate(left: Any, operator: str, right: Any) -> object:
    try:
        if isinstance(left, timedelta) and operator == "+":
            left, right = right, left
        if isinstance(left, datetime):
            # In UTC: Python would move a local time's face, and 24h is not always a day.
            utc = left.astimezone(UTC)
            if isinstance(right, timedelta):
                return (utc + right if operator == "+" else utc - right).astimezone(left.tzinfo)
            left = utc
        if Unknown in (type(left), type(right)):
            return Unknown(operator)
        if _is_missing_time(left, right) or _is_missing_time(right, left):
            return None
        if bool not in (type(left), type(right)):
            result = left + right if operator == "+" else left - right
            unknown = UnknownText in (type(left), type(right))
            return UnknownText(result) if unknown else result
    except TypeError:
        pass
    except ArithmeticError:
        raise DefinitionError("the result is out of range") from None
    raise DefinitionError(
        f"cannot work out {_kind(left)} {operator} {_kind(right)}",
        "To move a time, write fire.at - duration('24h').",
    )


def _is_missing_time(value: object, other: object) -> bool:
    """`fire.previous_at` is null at a first instant, and so is whatever is counted from it."""
    return value is None and isinstance(other, datetime | timedelta)


def _kind(value: object) -> str:
    if isinstance(value, str):
        return "text"
    names = {"datetime": "a time", "timedelta": "a duration", "NoneType": "null", "int": "an int"}
    return names.get(type(value).__name__, f"a {type(value).__name__}")
