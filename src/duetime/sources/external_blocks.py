"""From the keys of a command or a gateway to its work, finding every problem on the way."""

import os
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from duetime.cadence.words import shown
from duetime.errors import DefinitionError, Position, Problem
from duetime.model.keys import Reader, read_flag, read_keys, read_length, read_name, read_retry
from duetime.model.problems import place_of
from duetime.model.registry import Registry
from duetime.model.secrets import Env
from duetime.model.work import Work, WorkName
from duetime.work.celery import CeleryWork
from duetime.work.command import CommandWork
from duetime.work.http import (
    METHODS,
    PROXY_FORM,
    HttpWork,
    is_header_value,
    is_http_url,
    is_proxy_url,
)

_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_MAY_HOLD_A_SECRET = re.compile(r"[@?]|header|env\s*[={]", re.IGNORECASE)

# The keys of which a block has exactly one, and the keys that go only with some of those.
_ACTIONS = {"command": ("argv", "shell"), "gateway": (*METHODS, "celery")}
_ONLY_WITH = {
    **dict.fromkeys(("header", "retry_statuses", "proxy"), METHODS),
    **dict.fromkeys(("broker", "queue"), ("celery",)),
}


def declare_block(
    registry: Registry,
    kind: str,
    name: str,
    values: Mapping[str, object],
    positions: Mapping[str, Position],
    *,
    is_sound: bool = True,
) -> None:
    """Add a command or a gateway, or else its problems. `positions[""]` is the name's place.

    No message quotes what the work is to do, since any of that may be a secret.
    """
    place = partial(place_of, positions)
    readers: dict[str, Reader] = {
        "run_as_sudo": read_flag,
        "timeout": read_length,
        "limit": partial(read_name, "limit"),
        "retry": lambda _, value: read_retry(value, positions),
    }
    if is_sound:
        readers = _READERS[kind] | readers
    else:  # After a syntax error only the policies are judged: the rest may be cut short.
        values = {key: value for key, value in values.items() if key in readers}
    read, problems = read_keys(values, readers, place)
    if is_sound and values.keys() <= readers.keys():
        misfits = _misfits(kind, name, values)
        problems += (Problem(cause, fix, place(key)) for key, cause, fix in misfits)
    if problems or not is_sound:
        registry.spoil(WorkName(kind, name))
        for problem in problems:
            registry.add_problem(problem._replace(position=_discreet(problem.position)))
        return
    work = _command(name, read) if kind == "command" else _gateway(name, read)
    work.position = _discreet(place(""))
    work.run_as_sudo = read.get("run_as_sudo", False)
    work.retry, work.limit = read.get("retry"), read.get("limit")
    work.timeout = read.get("timeout", work.timeout)
    registry.add_work(work)


def _discreet(position: Position | None) -> Position | None:
    """Without the line that an error would quote, if that may hold a secret."""
    if position and _MAY_HOLD_A_SECRET.search(position.text):
        return position.without_text()
    return position


def _misfits(kind: str, name: str, values: Mapping[str, object]) -> list[tuple[str, str, str]]:
    """Each as the key to point at, the cause and the fix."""
    actions = [key for key in values if key in _ACTIONS[kind]]
    one_of = f"Give exactly one of {', '.join(_ACTIONS[kind])}."
    if not actions:
        return [("", f"{kind} {name} does not say what to do", one_of)]
    if len(actions) > 1:
        return [(actions[1], f"{actions[1]} cannot be combined with {actions[0]}", one_of)]
    if actions == ["celery"] and "broker" not in values:
        fix = 'Add broker env "BROKER_URL" in a file, or broker=Env("BROKER_URL") in Python.'
        return [("celery", f"gateway {name} has no broker", fix)]
    return [
        (key, f"{key} cannot be combined with {actions[0]}", "Remove it.")
        for key in values
        if actions[0] not in _ONLY_WITH.get(key, actions)
    ]


def _command(name: str, read: dict[str, Any]) -> Work:
    options = {key: read.get(key) for key in ("cwd", "env", "stdin")}
    if "shell" in read:
        return CommandWork.in_shell(name, read["shell"], **options)
    return CommandWork(name, read["argv"], **options)


def _gateway(name: str, read: dict[str, Any]) -> Work:
    if "celery" in read:
        return CeleryWork(name, read["celery"], read["broker"], read.get("queue"))
    method = next(key for key in read if key in METHODS)
    options = {key: read[key] for key in ("retry_statuses", "proxy") if key in read}
    return HttpWork(name, method, read[method], read.get("header"), **options)


def _text(key: str, value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str):
        raise DefinitionError(f"{key} must be text, not {type(value).__name__}", "Quote it.")
    if re.search("[\0\ud800-\udfff]", text):
        raise DefinitionError(f"{key} holds a NUL or half of a surrogate pair", "Remove it.")
    return text


def _filled_text(key: str, value: object) -> str:
    if not (text := _text(key, value)).strip():
        raise DefinitionError(f"{key} is empty", "Give it a value.")
    return text


def _argv(key: str, value: object) -> list[str]:
    if not isinstance(value, list | tuple) or not value:
        raise DefinitionError(
            "argv must be a list of the program and its arguments",
            'Write it as ["pg_dump", "app"]. For a line of shell, use shell instead.',
        )
    return [_filled_text("the program", value[0]), *(_text("an argument", v) for v in value[1:])]


def _named_values(key: str, value: object) -> dict[str, str | Env]:
    if not isinstance(value, Mapping):
        raise DefinitionError(f"{key} must map names to values", 'Write it as { "NAME": "value" }.')
    return {
        _filled_text(f"a name in {key}", name): (
            item if isinstance(item, Env) else _text(f"a value in {key}", item)
        )
        for name, item in value.items()
    }


def _environment(key: str, value: object) -> dict[str, str | Env]:
    variables = _named_values(key, value)
    if any("=" in name for name in variables):
        raise DefinitionError('a name in env holds "="', "Give the name and its value apart.")
    return variables


def _headers(key: str, value: object) -> dict[str, str | Env]:
    headers = _named_values(key, value)
    for name, text in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            fix = 'Give the name alone, as in "Authorization", and its value apart.'
            raise DefinitionError("a header's name has a character that HTTP forbids", fix)
        if isinstance(text, str) and not is_header_value(text):
            fix = "Remove line breaks, and encode other characters."
            raise DefinitionError(f"the value of the header {name} is not one line of ASCII", fix)
    return headers


def _url(key: str, value: object) -> str | Env:
    if isinstance(value, Env):
        return value
    if not is_http_url(url := _text(key, value).strip()):
        fix = "Start it with http:// or https://, then a host."
        raise DefinitionError(f"{key} takes a URL, and this is not one", fix)
    return url


def _proxy(key: str, value: object) -> str | Env:
    if isinstance(value, Env):
        return value
    if not isinstance(value, str) or not is_proxy_url(url := _text(key, value).strip()):
        fix = f'{PROXY_FORM} To use a variable, write env "NAME", or Env("NAME") in Python.'
        raise DefinitionError("proxy takes a proxy's URL, and this is not one", fix)
    return url


def _statuses(key: str, value: object) -> list[int]:
    items = value if isinstance(value, list | tuple | set | frozenset | range) else [value]
    statuses = []
    for item in items:
        status = int(item) if isinstance(item, str) and re.fullmatch("[0-9]{3}", item) else item
        if not isinstance(status, int) or not 400 <= status <= 599:
            cause = f"{key} takes HTTP statuses from 400 to 599, not {shown(item)}"
            raise DefinitionError(cause, "List each one, as in [409, 423].")
        statuses.append(status)
    return statuses


def _broker(key: str, value: object) -> str | Env:
    return value if isinstance(value, Env) else _filled_text(key, value)


_READERS: dict[str, dict[str, Reader]] = {
    "command": {
        "argv": _argv,
        "shell": _filled_text,
        "cwd": _filled_text,
        "env": _environment,
        "stdin": _text,
    },
    "gateway": {
        **dict.fromkeys(METHODS, _url),
        "header": _headers,
        "retry_statuses": _statuses,
        "proxy": _proxy,
        "celery": _filled_text,
        "broker": _broker,
        "queue": _filled_text,
    },
}
