"""The keys of a schedule, and reading each one's value as a file or a Python caller gives it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC
from functools import partial
from typing import Any, get_args

from duetime.cadence import CADENCE_KEYS, load_zone
from duetime.errors import DefinitionError, Position, Problem, closest
from duetime.model import policies
from duetime.model.identity import TIMER_QUEUE, is_timer_queue
from duetime.model.policies import Retry, read_duration, require_choice
from duetime.model.problems import placed
from duetime.model.schedule import TARGET_ZONE

WORK_KEYS = ("use_case", "command", "gateway", "bespoke")

Reader = Callable[[str, Any], Any]
"""Takes a key and its value as given. Returns the value to use, or raises `DefinitionError`."""

UNREADABLE = object()
"""Stands for a value whose problem is already reported, so that no second one follows from it."""


class PartlyRead(dict[str, object]):
    """The sound entries of a table whose other entries have problems that are already reported."""


_LONGEST_NAME = 200
# What other schedulers call our keys.
_SYNONYMS = {
    "timezone": "tz",
    "time_zone": "tz",
    "zone": "tz",
    "on": "day_of_week",
    "interval": "every",
    "retries": "retry",
    "jitter": "stagger",
    "description": "doc",
    "sudo": "run_as_sudo",
    "misfire_grace_time": "grace",
    "max_instances": "max_concurrency",
    "kwargs": "input",
    "country": "code",
    "calendar": "holidays",
    "depends_on": "after",
    "upstream": "after",
    "rate_limit": "limit",
    "concurrency": "max_concurrency",
}


def meant_key(key: str, known: Collection[str]) -> str | None:
    """The known key that an unknown one probably stands for."""
    if (synonym := _SYNONYMS.get(key)) in known:
        return synonym
    return closest(key, known)


def unknown_key(key: str, known: Collection[str], position: Position | None) -> Problem:
    if key in RETRY_READERS and "retry" in known:
        fix = f"It belongs inside retry, as in retry {{ {key} ... }}."
    elif key == "isolation" and "use_case" in known:
        fix = 'It belongs to the use case: put @app.use_case(isolation="process") on the function.'
    elif meant := meant_key(key, known):
        fix = f"Did you mean {meant}?"
    else:
        fix = f"The keys are {', '.join(known)}."
    return Problem(f"unknown key {key[:100]!r}", fix, position)


def name_problem(what: str, name: object, position: Position | None) -> Problem | None:
    if not isinstance(name, str):
        message = f"the name of a {what} must be text, not {type(name).__name__}"
    elif not 0 < len(name) <= _LONGEST_NAME:
        message = f"the name of a {what} must have 1 to {_LONGEST_NAME} characters, not {len(name)}"
    elif not name.isprintable() or name != name.strip():
        message = f"the name {name!r} has an unprintable character, or a space at one end"
    elif what == "schedule" and is_timer_queue(name):
        message = f'the name {name} starts with "{TIMER_QUEUE}", which is kept for timers'
    else:
        return None
    return Problem(message, "Give it another name.", position)


def read_keys(
    values: Mapping[str, object],
    readers: Mapping[str, Reader],
    place_of: Callable[[str], Position | None],
) -> tuple[dict[str, Any], list[Problem]]:
    """The values that can be read, and the problems of the others."""
    read, problems = {}, []
    for key, value in values.items():
        if key not in readers:
            problems.append(unknown_key(str(key), readers, place_of(key)))
        elif value is not UNREADABLE:
            try:
                read[key] = readers[key](key, value)
            except DefinitionError as error:
                problems += placed(error.problems, place_of(key))
    return read, problems


def read_flag(key: str, value: object) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    raise DefinitionError(f"{key} cannot be {value!r}", "Give true or false.")


def read_length(key: str, value: Any) -> int:
    """A duration that must leave some time."""
    if length := read_duration(key, value):
        return length
    raise DefinitionError(f"{key} cannot be zero", "Leave it out to set no limit.")


def read_retry(value: object, positions: Mapping[str, Position]) -> Retry:
    """Each problem is placed at "retry.KEY" in `positions`, where there is one."""
    if isinstance(value, Retry):
        return value
    if not isinstance(value, Mapping):
        raise DefinitionError(
            f"retry cannot be {value!r}",
            "Write retry { max_attempts 3 } in a file, or Retry(max_attempts=3) in Python.",
        )
    settings, problems = read_keys(value, RETRY_READERS, lambda key: positions.get(f"retry.{key}"))
    if problems:
        raise DefinitionError.of(problems)
    return Retry(**settings)


def _read_delay(key: str, value: Any) -> object:
    """Checked, but kept as given: `Retry` would take microseconds for seconds."""
    read_duration(key, value)
    return value


def _read_choice(choices: tuple[str, ...], key: str, value: object) -> object:
    word = value.lower() if isinstance(value, str) else value
    require_choice(key, word, choices)
    return word


def read_count(key: str, value: object) -> int:
    if isinstance(value, str) and value.isdecimal() and len(value) < 20:
        value = int(value)
    if type(value) is not int or not 1 <= value <= 1_000_000:
        raise DefinitionError(
            f"{key} cannot be {value!r}", "Give a whole number from 1 to 1,000,000."
        )
    return value


def _read_text(key: str, value: object) -> str:
    if not isinstance(value, str):
        raise DefinitionError(f"{key} must be text, not {type(value).__name__}", "Quote it.")
    if not value.isascii() and any("\ud800" <= char <= "\udfff" for char in value):
        raise DefinitionError(f"{key} holds half of a surrogate pair", "Remove it.")
    # Joining makes plain text of a subclass, where str() would give an enum member's name.
    return "".join(value) if type(value) is not str else value


def _read_zone(key: str, value: Any) -> str:
    name = "UTC" if value is UTC else getattr(value, "key", value)
    if isinstance(name, str) and name.lower() == TARGET_ZONE:
        return TARGET_ZONE
    return load_zone(name).name


def read_name(what: str, key: str, value: object) -> str:
    if problem := name_problem(what, value, None):
        raise DefinitionError(f"{key}: {problem.message}", f"Give the name of one {what}.")
    return _read_text(key, value)


def read_names(what: str, key: str, value: object) -> tuple[str, ...]:
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    names: Any = value if isinstance(value, list | tuple) else [value]
    _require_names(what, names)
    return tuple(names)


def _require_names(what: str, names: Iterable[object]) -> None:
    for name in names:
        if problem := name_problem(what, name, None):
            raise DefinitionError.of([problem])


def _read_inputs(key: str, value: object) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, Mapping):
        raise DefinitionError(
            "input must map names to expressions", 'Write it as { "as_of": "fire.at" }.'
        )
    _require_names("parameter", value)
    return tuple((name, _read_text(f"input {name}", value[name])) for name in value)


RETRY_READERS: dict[str, Reader] = {
    "max_attempts": read_count,
    "backoff": partial(_read_choice, get_args(policies.Backoff)),
    "delay": _read_delay,
    "max_delay": _read_delay,
    "on_failure": partial(_read_choice, get_args(policies.OnFailure)),
}

READERS: dict[str, Reader] = {
    "tz": _read_zone,
    "scope": partial(_read_choice, ("global", "per_tenant", "per_recurrence")),
    "after": partial(read_name, "schedule"),
    "after_outcome": partial(_read_choice, get_args(policies.AfterOutcome)),
    "min_interval": read_duration,
    "stagger": read_duration,
    "grace": read_duration,
    "start_within": read_length,
    "timeout": read_length,
    "on_misfire": partial(_read_choice, get_args(policies.OnMisfire)),
    "on_overlap": partial(_read_choice, get_args(policies.OnOverlap)),
    "on_crash": partial(_read_choice, get_args(policies.OnCrash)),
    "max_concurrency": read_count,
    "limit": partial(read_name, "limit"),
    "keep_completed": read_duration,
    "keep_finished": read_duration,
    "keep_result": read_flag,
    "keep_logs": read_flag,
    "input": _read_inputs,
    "run_as_sudo": read_flag,
    "enabled": read_flag,
    "formerly": partial(read_names, "schedule"),
    "systems": partial(read_names, "system"),
    "doc": _read_text,
}

SCHEDULE_KEYS = dict.fromkeys([*CADENCE_KEYS, *READERS, "retry", *WORK_KEYS]).keys()
